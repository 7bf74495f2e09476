// Comparing a result with its reference, element by element.
#pragma once

#include <tests/reference/host_tensor.cuh>

#include <algorithm>
#include <sstream>
#include <string>

namespace kittens::test {

/// A true value, and how far a correct kernel's rounding can take it.
struct expectation {
    double value = 0, bound = 0;
};

class comparison {
public:
    void add(const char* name, std::initializer_list<int64_t> index, double actual, expectation expected) {
        ++compared_;
        const double error = actual == expected.value ? 0 : std::abs(actual - expected.value);
        if (error > 0) worst_share_ = std::max(worst_share_, error / expected.bound);
        if (error <= expected.bound || ++wrong_ > 4) return;
        std::ostringstream text;
        text.precision(9);
        text << "; " << name;
        for (const int64_t position : index) text << '[' << position << ']';
        text << " is " << actual << ", not " << expected.value << " +- " << expected.bound;
        examples_ += text.str();
    }

    /// The same for an element that counts towards `relative_error`.
    void add_output(const char* name, std::initializer_list<int64_t> index, double actual, expectation expected) {
        add(name, index, actual, expected);
        squared_error_ += (actual - expected.value) * (actual - expected.value);
        squared_norm_ += expected.value * expected.value;
    }

    /// Outputs start as NaN, so this finds unwritten elements even where a sample does not look.
    void forbid_nan(const char* name, const host_tensor& actual) {
        const auto count = std::count_if(actual.values.begin(), actual.values.end(), [](float x) { return x != x; });
        if (count > 0) examples_ += "; " + std::to_string(count) + " elements of " + name + " are NaN";
    }

    bool ok() const { return examples_.empty(); }
    int64_t compared() const { return compared_; }
    /// The largest error, as a share of its element's bound.
    double worst_share() const { return worst_share_; }
    /// The root-mean-square error over the root-mean-square value.
    double relative_error() const { return std::sqrt(squared_error_ / squared_norm_); }
    std::string failure() const {
        return std::to_string(wrong_) + " of " + std::to_string(compared_) + " compared elements are wrong" + examples_;
    }

private:
    int64_t compared_ = 0, wrong_ = 0;
    double worst_share_ = 0, squared_error_ = 0, squared_norm_ = 0;
    std::string examples_;
};

/// Calls `visit(index)` for all indices below `count` or, if that is more than `limit`, for the first, the last and one
/// at random from each of about `limit` equal runs.
template <class Visit>
void for_sample(int64_t count, double limit, Visit&& visit) {
    const auto run = static_cast<int64_t>(std::ceil(static_cast<double>(count) / std::max(limit, 1.0)));
    random_stream random(count);
    for (int64_t first = 0; first < count; first += run) {
        visit(first + static_cast<int64_t>(random.bits() % std::min(run, count - first)));
    }
    if (run > 1) {
        visit(0);
        visit(count - 1);
    }
}

}  // namespace kittens::test

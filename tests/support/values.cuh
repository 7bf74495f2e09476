// Seeded inputs, which are the same on every platform and back end.
#pragma once

#include <kittens/base/types.cuh>

#include <cmath>
#include <vector>

namespace kittens::test {

/// SplitMix64.
class random_stream {
public:
    explicit random_stream(uint64_t seed) : state_(seed) {}

    uint64_t bits() {
        uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
        return mixed ^ mixed >> 31;
    }
    /// From `low` to `high`, both included.
    int integer(int low, int high) { return low + static_cast<int>(bits() % (int64_t{high} - low + 1)); }
    /// Above 0, and at most 1.
    double uniform() { return static_cast<double>((bits() >> 11) + 1) * 0x1p-53; }
    double normal() {
        const double radius = std::sqrt(-2 * std::log(uniform()));
        return radius * std::cos(2 * M_PI * uniform());
    }

private:
    uint64_t state_;
};

/// Each value rounded to the nearest To.
template <class To, class From>
std::vector<To> converted(const std::vector<From>& values) {
    std::vector<To> result(values.size());
    for (size_t index = 0; index < values.size(); ++index) result[index] = To(static_cast<float>(values[index]));
    return result;
}

/// Integers from -limit to limit. Every element type holds those up to 8 exactly.
template <class T = float>
std::vector<T> random_integers(size_t count, uint64_t seed, int limit = 8) {
    random_stream random(seed);
    std::vector<T> values(count);
    for (T& value : values) value = T(static_cast<float>(random.integer(-limit, limit)));
    return values;
}

template <class T = float>
std::vector<T> random_normal(size_t count, uint64_t seed, double mean = 0, double deviation = 1) {
    random_stream random(seed);
    std::vector<T> values(count);
    for (T& value : values) value = T(static_cast<float>(mean + deviation * random.normal()));
    return values;
}

}  // namespace kittens::test

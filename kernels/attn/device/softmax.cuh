// Softmax over scores that arrive block by block.
#pragma once

#include <kittens/kittens.cuh>

namespace kittens::kernels {

inline constexpr float log2_e = 1.44269504f, ln_2 = 0.693147181f;

/// What is known of rows once all their scores have been seen.
struct softmax_totals {
    /// What turns the sum of weighted values into the output, and log2 of the sum of exponentials.
    col_vector<64> factor, log2_sum;

    /// Adds a key whose value is 0. `log2_weight` is its score times log2(e).
    KITTENS_DEVICE void add_sink(const col_vector<64>& log2_weight) {
        const auto log2_of_both = [](float a, float b) {
            const float high = maximum{}(a, b);
            return high == -infinity ? high : high + fast::log2(1 + fast::exp2(minimum{}(a, b) - high));
        };
        col_vector<64> both;
        map(both, log2_of_both, log2_sum, log2_weight);
        const auto diluted = [](float by, float before, float after) {
            return before == -infinity ? 0 : by * fast::exp2(before - after);
        };
        map(factor, diluted, factor, log2_sum, both);
        log2_sum = both;
    }
};

/// Weights are exp2(score * scale - base) for a `base` near each row's maximum. It need not be the maximum itself, so
/// it moves, and earlier results are rescaled, only when a weight would grow too large for its type.
template <class Weight>
class online_softmax {
public:
    using rows = col_vector<64>;

    /// Begins new rows. `peaks` is partial_rows(scores, maximum{}) of their first block. `scale` multiplies the scores,
    /// and includes the factor log2(e).
    KITTENS_DEVICE void start(warpgroup wg, const rows& peaks, float scale) {
        scale_ = scale;
        fill(base_, lowest_base);
        base_ = raised_base(wg, peaks);
        fill(sum_, 0);
    }

    /// Makes room for a later block's peaks. If that takes a new base, `rescale` must follow.
    KITTENS_DEVICE bool admit(warpgroup wg, const rows& peaks) {
        const auto too_high = [&](float peak, float base) { return peak * scale_ - base > ceiling; };
        if (!any_row(wg, too_high, peaks, base_)) return false;
        const rows before = base_;
        base_ = raised_base(wg, peaks);
        shrink_ = shrink_since(before);
        map(sum_, times{}, sum_, shrink_);
        return true;
    }

    template <class Output>
    KITTENS_DEVICE void rescale(Output& output) const {
        map(output, times{}, output, shrink_);
    }

    KITTENS_DEVICE const rows& base() const { return base_; }

    /// What brings a sum that was made under an earlier `base()` up to date.
    KITTENS_DEVICE rows shrink_since(rows earlier) const {
        map(
            earlier, [](float before, float after) { return fast::exp2(before - after); }, earlier, base_);
        return earlier;
    }

    /// Turns admitted scores into weights.
    template <class Scores>
    KITTENS_DEVICE void weigh(Scores& scores) {
        map(
            scores, [&](float score, float base) { return fast::exp2(score * scale_ - base); }, scores, base_);
        map(sum_, plus{}, sum_, partial_rows(scores, plus{}));
    }

    KITTENS_DEVICE softmax_totals finish(warpgroup wg) const {
        const rows total = finish_rows(wg, sum_, plus{});
        softmax_totals result;
        map(
            result.factor, [](float sum) { return sum == 0 ? 0 : fast::reciprocal(sum); }, total);
        map(
            result.log2_sum, [](float sum, float base) { return base + fast::log2(sum); }, total, base_);
        return result;
    }

private:
    // Log2 of a new maximum's weight, and of the largest allowed. FP8 ends at 448, and needs its range for small ones.
    static constexpr float peak_weight = sizeof(Weight) == 1 ? 7 : 0, ceiling = sizeof(Weight) == 1 ? 8.8f : 8;
    static constexpr float lowest_base = -3e38f;  // finite, so that a row with no key yet gives weights of 0, not NaN

    KITTENS_DEVICE rows raised_base(warpgroup wg, const rows& peaks) const {
        const auto raise = [&](float peak, float base) { return maximum{}(peak * scale_ - peak_weight, base); };
        rows raised = finish_rows(wg, peaks, maximum{});
        map(raised, raise, raised, base_);
        return raised;
    }

    float scale_;
    rows base_, shrink_, sum_;  // each thread sums only its own share of a row until the end
};

}  // namespace kittens::kernels

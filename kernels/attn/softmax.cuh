// Softmax over scores that arrive block by block.
#pragma once

#include <kittens/kittens.cuh>

namespace kittens::detail {

/// Weights are exp2(score * scale - base) for a `base` near each row's maximum. It need not be the maximum itself, so
/// it moves, and earlier results are rescaled, only when a weight would pass 2^8.
class online_softmax {
public:
    using rows = col_vector<64>;

    /// `scale` multiplies the scores, and includes the factor log2(e).
    KITTENS_DEVICE explicit online_softmax(float scale) : scale_(scale) {}

    /// Begins new rows. `peaks` is partial_rows(scores, maximum{}) of their first block.
    KITTENS_DEVICE void start(warpgroup wg, const rows& peaks) {
        fill(base_, lowest_base);
        base_ = raised_base(wg, peaks);
        fill(sum_, 0);
    }

    /// Makes room for a later block's peaks. If that takes a new base, `rescale` must follow.
    KITTENS_DEVICE bool admit(warpgroup wg, const rows& peaks) {
        const auto too_high = [&](float peak, float base) { return peak * scale_ - base > headroom; };
        if (!any_row(wg, too_high, peaks, base_)) return false;
        const rows raised = raised_base(wg, peaks);
        map(
            shrink_, [](float before, float after) { return fast::exp2(before - after); }, base_, raised);
        map(sum_, times{}, sum_, shrink_);
        base_ = raised;
        return true;
    }

    template <class Output>
    KITTENS_DEVICE void rescale(Output& output) const {
        map(output, times{}, output, shrink_);
    }

    /// Turns admitted scores into weights.
    template <class Scores>
    KITTENS_DEVICE void weigh(Scores& scores) {
        map(
            scores, [&](float score, float base) { return fast::exp2(score * scale_ - base); }, scores, base_);
        map(sum_, plus{}, sum_, partial_rows(scores, plus{}));
    }

    /// Divides `output` by the sum of its weights, and returns the natural log of the sum of exponentials.
    template <class Output>
    KITTENS_DEVICE rows finish(warpgroup wg, Output& output) const {
        const rows total = finish_rows(wg, sum_, plus{});
        rows inverse, lse;
        map(
            inverse, [](float sum) { return sum == 0 ? 0 : fast::reciprocal(sum); }, total);
        map(output, times{}, output, inverse);
        map(
            lse, [](float sum, float base) { return (base + fast::log2(sum)) * ln2; }, total, base_);
        return lse;
    }

private:
    static constexpr float headroom = 8;
    static constexpr float lowest_base = -3e38f;  // finite, so that a row with no key yet gives weights of 0, not NaN
    static constexpr float ln2 = 0.693147181f;

    KITTENS_DEVICE rows raised_base(warpgroup wg, const rows& peaks) const {
        rows raised = finish_rows(wg, peaks, maximum{});
        map(
            raised, [&](float peak, float base) { return maximum{}(peak * scale_, base); }, raised, base_);
        return raised;
    }

    float scale_;
    rows base_, shrink_, sum_;  // each thread sums only its own share of a row until the end
};

}  // namespace kittens::detail

// Softmax over scores that arrive block by block, and the combining of results over different keys.
#pragma once

#include <kittens/ops/convert.cuh>
#include <kittens/ops/mma.cuh>
#include <kittens/ops/reduce.cuh>

namespace kittens {

/// A sum of exponentials, as sum * exp(peak). Unlike its logarithm, the LSE, it loses no precision to a large peak.
struct alignas(8) softmax_sum {
    float peak = -infinity, sum = 0;

    /// An LSE of either infinity stands for no key at all.
    static KITTENS_DEVICE softmax_sum of_lse(float lse) {
        return fabsf(lse) == infinity ? softmax_sum{} : softmax_sum{lse, 1};
    }
    KITTENS_DEVICE float lse() const { return peak + ln_2 * fast::log2(sum); }

    /// `sum` under a peak that is no lower.
    KITTENS_DEVICE float under(float higher) const {
        return peak == -infinity ? 0 : sum * fast::exp2((peak - higher) * log2_e);
    }
    friend KITTENS_DEVICE softmax_sum operator+(softmax_sum a, softmax_sum b) {
        const float higher = maximum{}(a.peak, b.peak);
        return {higher, a.under(higher) + b.under(higher)};
    }
};

/// What is known of rows once all their scores have been seen.
template <class Vector = col_vector<64>>
struct softmax_totals {
    /// What turns the sum of weighted values into the output.
    Vector factor;
    /// Each row's `softmax_sum`.
    Vector peak, sum;

    /// Adds a key whose value is 0.
    KITTENS_DEVICE void add_sink(const Vector& scores) {
        detail::for_each_run<Vector>([&](detail::run_index run) {
            const auto in = [&](auto& vector) -> auto& { return vector.words[run.slab][run.half]; };
            const softmax_sum keys{in(peak), in(sum)}, all = keys + softmax_sum::of_lse(in(scores));
            in(factor) *= all.sum == 0 ? 0 : keys.under(all.peak) * fast::reciprocal(all.sum);
            in(peak) = all.peak, in(sum) = all.sum;
        });
    }

    KITTENS_DEVICE Vector lse() const {
        const auto lse_of = [](float row_peak, float row_sum) { return softmax_sum{row_peak, row_sum}.lse(); };
        Vector result;
        map(result, lse_of, peak, sum);
        return result;
    }
};

namespace detail {
struct do_nothing {
    KITTENS_DEVICE void operator()() const {}
};
}  // namespace detail

/// Each row's probabilities are exp(scale * (score - base)) times a constant, for a base near its maximum. The base
/// moves, and earlier results are rescaled, only when a probability would leave the range of P, the type that it will
/// be rounded to. Each row decides that alone, so its bits depend on no other. Scale is a float, or a Vector of them.
template <element P, class Scale = float, class Vector = col_vector<64>>
class online_softmax {
    using scope = typename Vector::scope;

public:
    /// Begins new rows with their first block, which it may change and which then goes to `exponentiate`. `scale` is
    /// positive.
    template <class Scores>
    KITTENS_DEVICE void start(scope all, Scores& scores, const Scale& scale) {
        const Vector peaks = reduce_rows(all, scores, maximum{});
        scale_ = scale;
        map(base_, maximum{}, peaks, +lowest);
        fill(sum_, 0);
        center(all, scores, peaks);
    }

    /// FP8 probabilities are in the order of `convert_interleaved`.
    template <class Probabilities, class Scores>
    KITTENS_DEVICE void exponentiate(scope all, Probabilities& probabilities, const Scores& scores) {
        sum_ += exponentials(all, probabilities, scores, [](auto&... /*first_half*/) { return true; });
    }

    /// Takes a later block, which it may change, and exponentiates it. If this is true, multiply the output by
    /// `correction()`. With `restarts`, which is for FP8 and the same in all warps, every base moves to this block's
    /// maximum. `before_writing` is called once, as late as it can be, to wait for a product that still reads the last
    /// probabilities.
    template <bool Guesses = true, class Probabilities, class Scores, class Wait = detail::do_nothing>
    KITTENS_DEVICE bool update(scope all, Probabilities& probabilities, Scores& scores, bool restarts = false,
                               Wait before_writing = {}) {
        map(offset_, offset_of, base_, scale_), fill(correction_, 1);
        // Guessing that no base must move saves waiting for the maxima. A wrong guess costs time, but changes no bit.
        // Each warp guesses or not by itself, but all must wait for a product at the same instruction.
        constexpr bool waits = !std::is_same_v<Wait, detail::do_nothing>;
        if (Guesses && (waits || guesses_) && !restarts) {
            const auto between_halves = [&]([[maybe_unused]] auto& first_half, [[maybe_unused]] Vector& its_sums) {
                if constexpr (waits) {  // without the fence, ptxas would put the wait first
                    map(
                        its_sums, [](float sum) { return detail::ptx::pin(sum), sum; }, its_sums);
                    schedule_fence(first_half), before_writing();
                }
                return falls || guesses_;  // FP8 hardly ever stops guessing, and the branch would cost it more
            };
            const Vector sums = exponentials(all, probabilities, scores, between_halves);
            if (falls || guesses_) {
                detail::pin(probabilities);
                if (was_in_range(all, scores, sums)) return sum_ += sums, false;
            }
        } else if (Guesses) {
            before_writing();
        }
        const bool has_moved = move_bases(all, scores, restarts);
        if (!Guesses) before_writing();
        exponentiate(all, probabilities, scores);
        return has_moved;
    }

    KITTENS_DEVICE const Vector& correction() const { return correction_; }

    KITTENS_DEVICE softmax_totals<Vector> finish(scope all) const {
        const auto factor = [](float sum) { return sum == 0 ? 0 : fast::reciprocal(sum); };
        const auto peak = [](float sum, float base, float scale) { return sum == 0 ? -infinity : base * scale; };
        const auto under_peak = [](float sum, float base, float scale) {
            return sum * fast::exp2(-log2_of(base, base, scale));
        };
        const Vector sums = finish_rows(all, sum_, plus{});
        softmax_totals<Vector> totals;
        map(totals.factor, factor, sums);
        map(totals.peak, peak, sums, base_, scale_);
        map(totals.sum, under_peak, sums, base_, scale_);
        return totals;
    }

private:
    /// FP8 has so little range that a base must also come down after a loud key, or the quiet ones would underflow.
    static constexpr bool falls = sizeof(P) == 1;
    /// Log2 of the probability at the base, of the largest allowed, and of the least that a block's maximum may have.
    /// In FP8 a new base knows only one block, so with less room above it some row would move in most steps.
    static constexpr float at_base = std::is_same_v<P, bf16> ? 0 : falls ? 5 : 7;
    static constexpr float most = falls ? 8.8f : 15, least = -1;
    /// Log2 of the sum that a base may fall to. Keys that are quieter still cannot matter, and could make it overflow.
    static constexpr float largest_sum = 44;
    /// The base of a row that has seen no key. It is finite, so that masked scores give 0 and not NaN.
    static constexpr float lowest = -3.40282347e38f;

    static KITTENS_DEVICE bool is_out_of_range(float log2_peak) {
        return log2_peak > most || (falls && log2_peak < least);
    }
    static KITTENS_DEVICE bool leaves_range(float peak, float offset, float scale) {
        return is_out_of_range(fmaf(peak, scale * log2_e, -offset));
    }
    static KITTENS_DEVICE float offset_of(float base, float scale) { return fmaf(base, scale * log2_e, -at_base); }

    /// One fused instruction scales a score and subtracts the offset. Past this size, the offset's rounding error would
    /// overflow the probabilities, so the base is subtracted first.
    static KITTENS_DEVICE bool is_huge(float offset) { return fabsf(offset) > 0x1p20f; }

    static KITTENS_DEVICE float log2_of(float score, float base, float scale) {
        const float offset = offset_of(base, scale);
        return is_huge(offset) ? fmaf(score - base, scale * log2_e, at_base) : fmaf(score, scale * log2_e, -offset);
    }

    /// Gives each thread's sums. The first half is worked out before any probability is written, and
    /// `between` then says whether to go on.
    template <class Probabilities, class Scores, class Between>
    KITTENS_DEVICE Vector exponentials([[maybe_unused]] scope all, Probabilities& probabilities, const Scores& scores,
                                       Between&& between) const {
        constexpr int cols = Scores::cols % 32 == 0 ? Scores::cols / 2 : Scores::cols;
        const auto probability = [](float score, float offset, float scale) {
            return fast::exp2(fmaf(score, scale * log2_e, -offset));
        };
        Vector sums;
        KITTENS_UNROLL
        for (int half = 0; half < Scores::cols / cols; ++half) {
            auto exact = columns<cols>(scores, half);
            map(exact, probability, exact, offset_, scale_);
            half == 0 ? sums = partial_rows(exact, plus{}) : sums += partial_rows(exact, plus{});
            reg_tile<P, Scores::rows, cols, scope> rounded;
            if constexpr (sizeof(P) == 1) rounded = convert_interleaved<P>(exact);
            if constexpr (sizeof(P) > 1) rounded = convert<P>(all, exact);
            if (half == 0 && !between(rounded, sums)) break;
            set_columns(probabilities, half, rounded);
        }
        return sums;
    }

    /// No probability is above its thread's sum, but in FP8 that bound is too loose.
    template <class Scores>
    KITTENS_DEVICE bool was_in_range(scope all, [[maybe_unused]] const Scores& scores,
                                     [[maybe_unused]] const Vector& sums) {
        if constexpr (falls) {
            return !any_row(all, leaves_range, partial_rows(scores, maximum{}), offset_, scale_) & guesses_;
        } else {
            const auto is_too_large = [](float sum) { return sum > 0.99f * (1 << static_cast<int>(most)); };
            guesses_ = !any_row(all, is_too_large, sums);
            return guesses_;
        }
    }

    template <class Scores>
    KITTENS_DEVICE bool move_bases(scope all, Scores& scores, bool restarts) {
        Vector peaks = partial_rows(scores, maximum{});
        const auto needs_care = [](float peak, float offset, float scale) {
            const bool is_out = leaves_range(peak, offset, scale);
            return is_huge(offset) || is_out;
        };
        if (!any_row(all, needs_care, peaks, offset_, scale_) && !restarts) return false;

        peaks = finish_rows(all, peaks, maximum{});
        const auto moved = [&](float base, float peak, float scale, float sum) {
            const float least_base = base - (largest_sum - fast::log2(sum)) * ln_2 * fast::reciprocal(scale);
            const float wanted = falls ? maximum{}(peak, least_base) : peak;
            return peak > -infinity && (restarts || is_out_of_range(log2_of(wanted, base, scale))) ? wanted : base;
        };
        const auto ratio = [](float before, float after, float scale) {
            return fast::exp2(log2_of(before, after, scale) - log2_of(before, before, scale));
        };
        const Vector before = base_;
        map(base_, moved, base_, peaks, scale_, falls ? finish_rows(all, sum_, plus{}) : sum_);
        map(correction_, ratio, before, base_, scale_);
        sum_ *= correction_;
        center(all, scores, peaks);
        return restarts || any_row(
                               all, [](float by) { return by != 1; }, correction_);
    }

    template <class Scores>
    KITTENS_DEVICE void center(scope all, Scores& scores, const Vector& peaks) {
        map(offset_, offset_of, base_, scale_);
        const auto has_huge_scores = [](float offset, float peak) { return is_huge(offset) && peak > -infinity; };
        const auto shifted = [](float score, float base, float offset) { return score - (is_huge(offset) ? base : 0); };
        const auto after_shift = [](float offset) { return is_huge(offset) ? -at_base : offset; };
        guesses_ = !any_row(all, is_huge, offset_);
        if (guesses_) return;
        if (any_row(all, has_huge_scores, offset_, peaks)) map(scores, shifted, scores, base_, offset_);
        map(offset_, after_shift, offset_);
    }

    Scale scale_;
    Vector base_;
    Vector sum_;                  // each thread sums only its own share of a row until the end
    Vector offset_, correction_;  // these last only for a step
    bool guesses_;                // false from a wrong guess until a base moves, and while an offset is huge
};

}  // namespace kittens

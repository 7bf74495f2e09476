// The arithmetic of quantisation to FP8: a block's scale, and division by it.
#pragma once

#include <kittens/ops/arithmetic.cuh>

namespace kittens {

/// The floor under a block's largest magnitude that gives DeepGEMM's scales.
inline constexpr float default_min_amax = 1e-4f;

/// `value / scale` in three instructions, given the correctly rounded `1 / scale`. It rounds to the same FP8 value as
/// the true float quotient, and the signs are arranged so that -0 stays -0.
KITTENS_HOST_DEVICE float divide_by_scale(float value, float scale, float reciprocal) {
    const float estimate = value * reciprocal;
    const float excess = fmaf(estimate, scale, -value);
    return fmaf(-excess, reciprocal, estimate);
}

/// The scale that takes a block's largest magnitude, or `min_amax` if that is more, to Q's largest value. It has the
/// bits of a true division, but not that division's branch, which would serialise the WGMMAs around it.
template <detail::one_of<e4m3, e5m2> Q>
KITTENS_HOST_DEVICE float scale_for_amax(float amax, float min_amax = default_min_amax) {
    constexpr float largest = std::is_same_v<Q, e4m3> ? 448 : 57344;
    return amax == infinity ? amax : divide_by_scale(amax > min_amax ? amax : min_amax, largest, 1 / largest);
}

}  // namespace kittens

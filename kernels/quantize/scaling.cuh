// The arithmetic of quantisation: a block's scale, and division by it.
#pragma once

#include <kittens/base/types.cuh>

#include <cmath>

namespace kittens::detail {

/// The scale that takes a block's largest magnitude to Q's largest value. It never falls as `amax` grows.
template <class Q>
KITTENS_HOST_DEVICE float scale_for_amax(float amax) {
    constexpr float least_amax = 1e-4f, largest = std::is_same_v<Q, e4m3> ? 448 : 57344;
    return (amax > least_amax ? amax : least_amax) / largest;
}

/// `value / scale` in three instructions, given the correctly rounded `1 / scale`. It rounds to the same FP8 value as
/// the true float quotient, and the signs are arranged so that -0 stays -0.
KITTENS_HOST_DEVICE float divide_by_scale(float value, float scale, float reciprocal) {
    const float estimate = value * reciprocal;
    const float excess = fmaf(estimate, scale, -value);
    return fmaf(-excess, reciprocal, estimate);
}

}  // namespace kittens::detail

// What any member of the GEMM family must give, in double precision.
#pragma once

#include <tests/kernels/gemm_variant.cuh>

namespace kittens::test {

inline double scaled_product(const variant_inputs& in, int group, int row, int col) {
    const auto scale_at = [&](const host_tensor& scale, int scale_row, int k) -> double {
        if (scale.type == dtype::none) return 1;
        if (scale.extents.size() == 1) return scale.values[0];
        return row_of(scale, group, scale_row)[in.scales_follow_k() ? k / 128 : 0];
    };
    const float *left = row_of(in.a, group, row), *right = row_of(in.b, group, col);
    const int b_row = in.variant.scales == scaled_by::block ? col / 128 : col;
    const group_span& span = in.spans[group];
    double sum = 0;
    for (int k = span.first_k; k < span.end_k; k += 128) {
        const double scale = scale_at(in.a_scale, row, k) * scale_at(in.b_scale, b_row, k);
        sum += scale * dot(left + k, right + k, std::min(128, span.end_k - k));
    }
    return sum;
}

/// An element before it is rounded. Only activations are inexact: their exponent, of up to 128, rounds a few times in
/// FP32, which costs under 2^-15 of the result.
inline expectation unrounded_element(const variant_inputs& in, int group, int row, int col) {
    const activation function = in.variant.function;
    const auto silu = [](double x) { return x / (1 + std::exp(-x)); };
    const auto biased = [&](int b_row) {
        const bool has_bias = in.variant.bias != bias_for::none;
        return scaled_product(in, group, row, b_row) +
               (has_bias ? in.bias.at({in.bias.extents.size() == 2 ? group : 0})[b_row] : 0);
    };
    double x = biased(function == activation::swiglu ? in.variant.paired_row(col, false) : col);
    if (function == activation::gelu) x *= (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    if (function == activation::silu) x = silu(x);
    if (function == activation::swiglu) x = silu(x) * biased(in.variant.paired_row(col, true));
    if (in.variant.weighs) x *= in.row_weights.values[row];
    const double residual = in.variant.residual ? row_of(in.residual, group, row)[col] : 0;
    if (function == activation::none) return {x + residual, 0};
    return {x + residual, 0x1p-15 * std::abs(x) + 0x1p-24 * std::abs(x + residual) + 0x1p-40};
}

/// Exact values round to exact values. Half of the smallest step of FP16 is 2^-25, and of e4m3 2^-10.
inline expectation after_rounding(dtype type, expectation x) {
    if (x.bound == 0) return {rounded(type, static_cast<float>(x.value)), 0};
    const double least = type == dtype::e4m3 ? 0x1p-10 : type == dtype::fp16 ? 0x1p-25 : 0;
    return {x.value, x.bound + std::max(least, unit_roundoff(type) * (std::abs(x.value) + x.bound))};
}

/// The scale, its reciprocal and the product with that each lose under 2^-22.
inline void compare_requantised(const std::vector<expectation>& wanted, const float* q, const float* scales, int matrix,
                                int row, float min_amax, comparison& result) {
    const int cols = static_cast<int>(wanted.size());
    for (int first = 0; first < cols; first += 128) {
        const int end = std::min(first + 128, cols);
        double peak = min_amax, doubt = 0;
        for (int col = first; col < end; ++col) {
            peak = std::max(peak, std::abs(wanted[col].value));
            doubt = std::max(doubt, wanted[col].bound);
        }
        const double scale = scales[first / 128];
        result.add("d_scale", {matrix, row, first / 128}, scale, {peak / 448, (doubt + 0x1p-22 * peak) / 448});
        for (int col = first; col < end; ++col) {
            const auto [value, bound] = wanted[col];
            const expectation scaled{value / scale, (bound + 0x1p-21 * std::abs(value)) / scale};
            result.add("d", {matrix, row, col}, q[col], after_rounding(dtype::e4m3, scaled));
        }
    }
}

/// Whether a row of no group must keep its contents: outside ragged groups, and in 128 rows that are all padding.
inline bool must_be_untouched(const variant_inputs& in, int row) {
    if (in.variant.k == 0) return false;
    if (in.variant.groups == grouped_by::m_indices) return in.group_at(0, row / 128 * 128) < 0;
    return in.variant.groups == grouped_by::offsets;
}

inline comparison compare_variant(const variant_inputs& in, const host_tensor& d, const host_tensor& d_scale) {
    const gemm_variant& v = in.variant;
    comparison result;
    std::vector<expectation> wanted(v.result_cols());
    for (int matrix = 0; matrix < (v.stacks_d() ? v.group_count() : 1); ++matrix) {
        for (int row = 0; row < v.m; ++row) {
            const float *actual = row_of(d, matrix, row), *old = v.accumulate ? row_of(in.old_d, matrix, row) : nullptr;
            const float* scales = v.d == dtype::e4m3 ? row_of(d_scale, matrix, row) : nullptr;
            const int group = in.group_at(matrix, row), cols = v.result_cols();
            if (group < 0) {
                if (!must_be_untouched(in, row)) continue;
                for (int col = 0; col < cols; ++col) {
                    const bool kept = old != nullptr ? actual[col] == old[col] : std::isnan(actual[col]);
                    const bool scale_kept = scales == nullptr || std::isnan(scales[col / 128]);
                    result.add("untouched", {row, col}, kept && scale_kept ? 1 : 0, {1, 0});
                }
                continue;
            }
            for (int col = 0; col < cols; ++col) wanted[col] = unrounded_element(in, group, row, col);
            if (scales != nullptr) {
                compare_requantised(wanted, actual, scales, matrix, row, v.min_amax, result);
                continue;
            }
            for (int col = 0; col < cols; ++col) {
                expectation x = after_rounding(v.d, wanted[col]);
                if (old != nullptr) x = after_rounding(v.d, {x.value + old[col], x.bound});
                result.add("d", {matrix, row, col}, actual[col], x);
            }
        }
    }
    return result;
}

}  // namespace kittens::test

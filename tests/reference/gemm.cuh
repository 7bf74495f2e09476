// Inputs for a scaled GEMM, and its reference in double precision.
#pragma once

#include <kittens/base/math.cuh>
#include <tests/reference/comparison.cuh>

namespace kittens::test {

/// A matrix [rows, K], with one scale for each `block_rows` by `block_cols` of it.
struct scaled_matrix {
    static constexpr int64_t block_cols = 128;
    host_tensor data, scales;
    int64_t block_rows = 1;

    int64_t rows() const { return data.extents[0]; }
    int64_t cols() const { return data.extents[1]; }
    static shape scale_extents(const shape& extents, int64_t block_rows) {
        return {ceil_div(extents[0], block_rows), ceil_div(extents[1], block_cols)};
    }
};

/// Scales each block so that its largest magnitude is the FP8 type's.
inline scaled_matrix quantised(host_tensor source, dtype type, int64_t block_rows) {
    const float largest = type == dtype::e5m2 ? 57344 : 448;
    const int64_t rows = source.extents[0], cols = source.extents[1];
    host_tensor scales(dtype::fp32, scaled_matrix::scale_extents(source.extents, block_rows));
    const auto for_each_element = [&](auto&& visit) {
        for (int64_t row = 0; row < rows; ++row) {
            float *values = source.at({row}), *row_scales = scales.at({row / block_rows});
            for (int64_t col = 0; col < cols; ++col) visit(values[col], row_scales[col / scaled_matrix::block_cols]);
        }
    };
    for_each_element([](float value, float& amax) { amax = std::max(amax, std::abs(value)); });
    for (float& scale : scales.values) scale = std::max(scale, 1e-4f) / largest;
    for_each_element([&](float& value, float scale) { value = rounded(type, value / scale); });
    source.type = type;
    return {std::move(source), std::move(scales), block_rows};
}

struct gemm_shape {
    int64_t m, n, k;
    dtype type = dtype::e4m3;
};

struct gemm_inputs {
    scaled_matrix a, b;
    /// Every sum is exact on any hardware, so the result must be the rounded reference, bit for bit.
    bool exact = false;
};

inline gemm_inputs normal_inputs(const gemm_shape& size, uint64_t seed = 1) {
    return {quantised(normal_tensor(dtype::fp32, {size.m, size.k}, 2 * seed), size.type, 1),
            quantised(normal_tensor(dtype::fp32, {size.n, size.k}, 2 * seed + 1), size.type, 128)};
}

/// A block's sum stays under 128 * 3 * 3 < 2^13, and the scaled total under 2^24 for K up to 37,000.
inline gemm_inputs integer_inputs(const gemm_shape& size, uint64_t seed = 1) {
    const auto operand = [&](int64_t rows, int64_t block_rows, uint64_t own_seed) {
        const shape extents{rows, size.k};
        return scaled_matrix{
            integer_tensor(size.type, extents, own_seed, -3, 3),
            integer_tensor(dtype::fp32, scaled_matrix::scale_extents(extents, block_rows), own_seed + 1, 1, 7),
            block_rows};
    };
    return {operand(size.m, 1, 4 * seed), operand(size.n, 128, 4 * seed + 2), true};
}

/// The largest magnitude among a dot product's terms and running sums. It is at most the sum of |a * b|.
/// Like `dot`, it keeps clear of the simulator's hooks.
__attribute__((no_sanitize("thread"))) inline double peak_of_dot(const float* a, const float* b, int64_t count) {
    double sum = 0, peak = 0;
    for (int64_t index = 0; index < count; ++index) {
        const double term = static_cast<double>(a[index]) * b[index];
        sum += term;
        peak = __builtin_fabs(term) > peak ? __builtin_fabs(term) : peak;
        peak = __builtin_fabs(sum) > peak ? __builtin_fabs(sum) : peak;
    }
    return peak;
}

/// The bound has three parts:
/// - Within a block of K, the FP8 tensor cores keep 13 bits below the leading bit of the largest addend. Each of the
///   128 products, and the running sum as it enters and leaves each of 4 instructions, loses under 2^-13 of the peak.
/// - In FP32, the product of the scales and its product with the block round once each, and the total once a block.
/// - The result rounds to `result_type`.
inline expectation gemm_element(const gemm_inputs& inputs, int64_t row, int64_t col, dtype result_type) {
    const auto& [a, b, exact] = inputs;
    const float *left = a.data.at({row}), *left_scales = a.scales.at({row / a.block_rows});
    const float *right = b.data.at({col}), *right_scales = b.scales.at({col / b.block_rows});
    const int64_t blocks = a.scales.extents[1];
    double sum = 0, peaks = 0;
    for (int64_t block = 0; block < blocks; ++block) {
        const int64_t first = block * a.block_cols, count = std::min(a.block_cols, a.cols() - first);
        const double scale = static_cast<double>(left_scales[block]) * right_scales[block];
        sum += scale * dot(left + first, right + first, count);
        if (!exact) peaks += std::abs(scale) * peak_of_dot(left + first, right + first, count);
    }
    if (exact) return {rounded(result_type, static_cast<float>(sum)), 0};
    const double summing = peaks * ((128 + 8) * 0x1p-13 + static_cast<double>(blocks + 2) * 0x1p-24);
    return {sum, summing + unit_roundoff(result_type) * (std::abs(sum) + summing)};
}

/// Compares every element, or an even sample if that would take more than `budget` multiplications.
inline comparison compare_gemm(const gemm_inputs& inputs, const host_tensor& d, double budget = 4e7) {
    comparison result;
    result.forbid_nan("d", d);
    const int64_t n = inputs.b.rows();
    for_sample(inputs.a.rows() * n, budget / static_cast<double>(inputs.a.cols() + 1), [&](int64_t flat) {
        const int64_t row = flat / n, col = flat % n;
        result.add_output("d", {row, col}, d.values[flat], gemm_element(inputs, row, col, d.type));
    });
    return result;
}

}  // namespace kittens::test

// The GEMM host call. Any C++20 compiler can include this; link kittens::kernels.
#pragma once

#include <kittens/kernels/gemm/activation.cuh>
#include <kittens/kernels/tensor.cuh>

namespace kittens {

/// At most one of the four is given, as int32 in device memory. G is the number of groups.
struct gemm_groups {
    /// [M]: each row's group, or -1 for padding; groups start at multiples of 128 rows. b is [G, N, K].
    tensor m_indices = {};
    /// [G]: how many of each group's rows count. a, b and d all have a leading G.
    tensor masked_m = {};
    /// [G + 1]: each group's first row, with no alignment. b is [G, N, K].
    tensor offsets = {};
    /// [G + 1]: each group's first element along K, a multiple of 128 or K itself. d is [G, M, N].
    tensor k_offsets = {};
    /// With masked_m, a hint at the usual count; 0 means M.
    int expected_m = 0;
};

/// d = activation((a * a_scale) @ (b * b_scale)^T + bias) + residual. With a leading axis on a, b and d, a batch.
struct gemm_arguments {
    tensor a;  ///< [M, K]
    tensor b;  ///< [N, K]
    tensor d;  ///< [M, N], the result
    /// For FP8, optional fp32: one value, [M, 1] or [M, ceil(K / 128)].
    tensor a_scale = {};
    /// For FP8, optional fp32: one value, [N, 1], [ceil(N / 128), ceil(K / 128)] or [N, ceil(K / 128)].
    tensor b_scale = {};
    /// Leaves FP8 sums in the tensor cores' shorter format for all of K. Scales that vary along K rule it out.
    bool fast_accum = false;
    /// Adds the result to d.
    bool accumulate = false;
    gemm_groups groups = {};
    tensor bias = {};  ///< optional [N] or [G, N], of d's type
    kittens::activation activation = kittens::activation::none;
    tensor residual = {};  ///< optional, like d
    /// For an FP8 d, the fp32 scales that the call works out for it, one for each 128 columns of a row.
    tensor d_scale = {};
};

/// Starts the product, in the compiled configuration that suits the shape.
status gemm(const gemm_arguments& arguments, const call_options& options = {});

}  // namespace kittens

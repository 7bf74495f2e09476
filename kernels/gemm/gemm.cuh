// The GEMM host call. Any C++20 compiler can include this; link kittens::kernels.
#pragma once

#include <kittens/kernels/gemm/activation.cuh>
#include <kittens/kernels/gemm/pack.cuh>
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
    /// [G + 1]: each group's first element along K; for FP8, a multiple of 128 or K itself. d is [G, M, N].
    tensor k_offsets = {};
    /// With masked_m, a hint at the usual count; 0 means M.
    int expected_m = 0;
};

/// What one value of `b_scale` covers.
enum class scale_kind {
    from_shape = 0,
    per_group = 1,   ///< all of b, or one group's
    per_column = 2,  ///< one row of b, which is one column of d
    block = 3,       ///< 128 rows by 128 of K
    fine = 4,        ///< one row by 128 of K
};

/// d = activation((a * a_scale) @ (b * b_scale)^T + bias) + residual. With a leading axis on a, b and d, a batch.
struct gemm_arguments {
    tensor a;       ///< [M, K]
    tensor b = {};  ///< [N, K]
    tensor d;       ///< [M, N], the result
    /// For FP8, optional fp32: one value, [M, 1] or [M, ceil(K / 128)].
    tensor a_scale = {};
    /// For FP8, optional fp32: one value, [G], [N, 1], [ceil(N / 128), ceil(K / 128)] or [N, ceil(K / 128)].
    tensor b_scale = {};
    /// Leaves FP8 sums in the tensor cores' shorter format for all of K. Scales that vary along K rule it out.
    bool fast_accum = false;
    /// Adds the result to d.
    bool accumulate = false;
    gemm_groups groups = {};
    tensor bias = {};  ///< optional [N] or [G, N]: fp32, bf16 or fp16
    kittens::activation activation = kittens::activation::none;
    tensor residual = {};  ///< optional, like d
    /// For an FP8 d, the fp32 scales that the call works out for it, one for each 128 columns of a row.
    tensor d_scale = {};
    /// The floor under the largest magnitude of those 128 columns.
    float min_amax = 1e-4f;
    /// For a shape of b_scale that fits two kinds.
    scale_kind b_scale_kind = scale_kind::from_shape;
    /// For SwiGLU: b's rows are all of gate and then all of up.
    bool gate_then_up = false;
    /// Optional int32 [M]: row i of the product reads row a_rows[i] of a, and of a_scale.
    tensor a_rows = {};
    /// Optional int32 [M]: row i of the product goes to row d_rows[i] of d, or nowhere if that is negative.
    tensor d_rows = {};
    /// Optional fp32 [M]: each row of the product is multiplied by one, after the activation.
    tensor row_weights = {};
    /// A row's bits do not depend on M, on where the row lies, on max_sms or on the workspace.
    bool batch_invariant = false;
    /// A promise that no kernel which may still be running writes b, so that it can be read early.
    bool constant_b = false;
    /// 4-bit weights from `pack_weights`, in place of b.
    packed_weights packed_b = {};
};

/// Starts the product, in the compiled configuration that suits the shape.
status gemm(const gemm_arguments& arguments, const call_options& options = {});

/// The workspace with which the call is fastest; often 0. It also works with less, or none. The pointers may be null.
status gemm_workspace(const gemm_arguments& arguments, size_t& bytes, const call_options& options = {});

/// Compiles the cost model's best configuration for calls like this one, unless the library has it. The pointers may be
/// null.
status prepare(const gemm_arguments& arguments, const call_options& options = {});

}  // namespace kittens

// A GEMM call whose arguments have been checked.
#pragma once

#include <kittens/kernels/common/checks.cuh>
#include <kittens/kernels/gemm/config.cuh>
#include <kittens/kernels/gemm/device/parameters.cuh>
#include <kittens/kernels/gemm/gemm.cuh>

namespace kittens::kernels {

inline constexpr const char* summing_names[] = {"direct", "promoted", "block", "fine"};
inline constexpr const char* grouping_names[] = {"batch", "contiguous", "masked", "ragged", "along_k"};

struct gemm_problem {
    // Each has rank 3, or is not given. An axis along which a tensor repeats has stride 0.
    tensor a, b, d, a_scale, b_scale, row_scale, col_scale, bias, residual, d_scale;
    const int *table = nullptr, *a_rows = nullptr, *d_rows = nullptr;
    const float* row_weights = nullptr;
    /// A query's pointers may be null, so these say which of the last three are given.
    bool gathers = false, scatters = false, weighs = false;
    grouping by = grouping::batch;
    /// `m` counts the product's rows, and `n` B's.
    int groups = 1, m = 0, n = 0, k = 0;
    /// The rows of a typical group.
    int expected_m = 0;
    gemm_kind kind;
    activation function = activation::none;
    /// If B's rows are paired, how many of each half come together; otherwise 0.
    int pair_run = 0;
    /// For a kernel whose steps are not of `step_bytes`: their elements, and its `stream_k_overhead`.
    int step_length = 0, step_overhead = 0;
    float min_amax = default_min_amax;
    bool accumulate = false, batch_invariant = false, constant_b = false;
    placement where;
    void* workspace = nullptr;
    size_t workspace_bytes = 0;

    int result_cols() const { return static_cast<int>(d.extents[2]); }

    epilogue_reach reach() const {
        if (kind.d == dtype::e4m3) return epilogue_reach::requantizing;
        const bool is_nonlinear = residual.given() || function == activation::gelu || function == activation::silu;
        return is_nonlinear ? epilogue_reach::nonlinear : epilogue_reach::linear;
    }
    /// Whether it asks for any of the shipped epilogue but requantisation.
    bool has_standard_epilogue() const {
        return row_scale.given() || col_scale.given() || bias.given() || residual.given() || weighs ||
               function != activation::none;
    }
};

/// What the checks need to know of their caller.
struct gemm_caller {
    /// A query does not look at the pointers.
    bool has_data = true;
    /// Whether d has half of b's N even without SwiGLU.
    bool is_paired = false;
    /// With one step along K, scales of every kind are right as scales for each step. Those are then read if this asks.
    gemm_summing summing = gemm_summing::promoted;
};

template <class T>
global_view<T, 3> typed(const tensor& from) {
    return as_view<T, 3>(from);
}

/// Such as "e4m3 x e4m3 -> bf16, block".
struct kind_name {
    char text[80];

    explicit kind_name(gemm_kind kind) {
        snprintf(text, sizeof(text), "%s%s x %s%s -> %s, %s", kind.a_transposed ? "transposed " : "", name_of(kind.a),
                 kind.b_transposed ? "transposed " : "", name_of(kind.b), name_of(kind.d),
                 summing_names[static_cast<int>(kind.summing)]);
    }
};

}  // namespace kittens::kernels

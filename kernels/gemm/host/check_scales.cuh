// Checking a GEMM's scales, whose shapes say how it is summed.
#pragma once

#include <kittens/kernels/gemm/host/check_tensor.cuh>

namespace kittens::kernels {

/// Brings a scale to [G, rows, steps along K]. A vector has one value for each row, and so does a [1, row_length].
inline status widen_scale(const char* name, const tensor& from, int row_length, tensor& to) {
    if (!from.given()) return {};
    KITTENS_TRY(check_type(name, from.type, from.type == dtype::fp32, "fp32"));
    KITTENS_TRY(widen(name, from, 0, 3, "at most 3", to));
    if (from.rank == 1 || (to.extents[1] == 1 && to.extents[2] == row_length)) {
        std::swap(to.extents[1], to.extents[2]);
        std::swap(to.strides[1], to.strides[2]);
    }
    return {};
}

/// Whether the widened scales apply after each step along K, rather than once at the end.
inline bool scales_are_in_blocks(const gemm_arguments& arguments, const gemm_problem& problem) {
    const tensor &a = problem.a_scale, &b = problem.b_scale;
    if ((a.given() && a.extents[2] != 1) || (b.given() && b.extents[2] != 1)) return true;
    if (!b.given()) return false;
    const int n_blocks = ceil_div(problem.n, scale_block);
    if (n_blocks > 1 && b.extents[1] == n_blocks) return true;

    // With one step, block scales look like any others. Read them as a longer K would, which has the same kernels.
    if (ceil_div(problem.k, scale_block) != 1 || !a.given() || a.extents[1] != problem.m ||
        arguments.b_scale.rank < 2) {
        return false;
    }
    const bool fused = arguments.bias.given() || arguments.residual.given() || arguments.activation != activation::none;
    return b.extents[1] == n_blocks || (b.extents[1] == problem.n && !fused);
}

inline status check_block_scales(bool fast_accum, gemm_problem& problem) {
    tensor &a = problem.a_scale, &b = problem.b_scale;
    const int k_blocks = ceil_div(problem.k, scale_block);
    KITTENS_TRY(check_type("a_scale", a.type, a.given(), "fp32, as b_scale is in blocks"));
    KITTENS_TRY(check_type("b_scale", b.type, b.given(), "fp32, as a_scale is in blocks"));
    if (fast_accum && k_blocks > 1) {
        return refuse_argument("fast_accum", "it is true; block scales need the sums in FP32 after every 128 of K");
    }
    const auto fit_blocks = [&](const char* name, tensor& scale, int rows, const char* reason) -> status {
        KITTENS_TRY(fit(name, "G", scale, 0, problem.groups, "as in b"));
        KITTENS_TRY(fit(name, "the number of rows", scale, 1, rows, reason));
        return fit(name, "the number of columns", scale, 2, k_blocks, "ceil(K / 128)");
    };
    const bool fine = b.extents[1] == problem.n && problem.n > 1;
    problem.kind.summing = fine ? gemm_summing::fine : gemm_summing::block;
    KITTENS_TRY(fit_blocks("a_scale", a, problem.m, "M"));
    return fit_blocks("b_scale", b, fine ? problem.n : ceil_div(problem.n, scale_block), "ceil(N / 128), or N");
}

/// The kernel applies a single value itself, and leaves a vector to the epilogue.
inline status check_final_scales(bool fast_accum, gemm_problem& problem) {
    const auto fit_rows = [&](const char* name, tensor& scale, int rows, const char* reason, tensor& vector) -> status {
        if (!scale.given() || (scale.extents[0] == 1 && scale.extents[1] == 1)) return {};
        KITTENS_TRY(fit(name, "G", scale, 0, problem.groups, "as in b"));
        KITTENS_TRY(fit(name, "the number of rows", scale, 1, rows, reason));
        if (problem.k > 0) vector = scale;  // a sum over nothing needs no epilogue to scale it
        scale = {};
        return {};
    };
    problem.kind.summing = fast_accum ? gemm_summing::direct : gemm_summing::promoted;
    KITTENS_TRY(fit_rows("a_scale", problem.a_scale, problem.m, "M", problem.row_scale));
    return fit_rows("b_scale", problem.b_scale, problem.n, "N", problem.col_scale);
}

inline status check_scales(const gemm_arguments& arguments, gemm_problem& problem) {
    if (size_of(problem.kind.a) == 2) {
        if (!arguments.a_scale.given() && !arguments.b_scale.given()) return {};
        return refuse_argument(arguments.a_scale.given() ? "a_scale" : "b_scale",
                               "it is given; only FP8 inputs take scales");
    }
    // b's [1, N] could also be one block of rows with N steps, and then it is that.
    constexpr int never = -1;
    const int b_row_length = problem.n == ceil_div(problem.k, scale_block) ? never : problem.n;
    KITTENS_TRY(widen_scale("a_scale", arguments.a_scale, never, problem.a_scale));
    KITTENS_TRY(widen_scale("b_scale", arguments.b_scale, b_row_length, problem.b_scale));
    return scales_are_in_blocks(arguments, problem) ? check_block_scales(arguments.fast_accum, problem)
                                                    : check_final_scales(arguments.fast_accum, problem);
}

}  // namespace kittens::kernels

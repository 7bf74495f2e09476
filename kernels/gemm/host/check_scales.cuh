// Checking a GEMM's scales, whose shapes say how it is summed.
#pragma once

#include <kittens/kernels/gemm/host/check_tensor.cuh>

namespace kittens::kernels {

inline void exchange_axes(tensor& operand, int first, int second) {
    std::swap(operand.extents[first], operand.extents[second]);
    std::swap(operand.strides[first], operand.strides[second]);
}

/// Brings a scale to [G, rows, steps along K]. For now, a vector has one value for each row.
inline status widen_scale(const gemm_caller& caller, const char* name, const tensor& from, tensor& to) {
    if (!from.given()) return {};
    KITTENS_TRY(check_type(name, from.type, from.type == dtype::fp32, "fp32"));
    KITTENS_TRY(widen(caller, name, from, 0, 3, "at most 3", to));
    if (from.rank == 1) exchange_axes(to, 1, 2);
    return {};
}

inline bool varies_along_k(const tensor& widened) { return widened.given() && widened.extents[2] != 1; }

/// The kind that b_scale's shape shows. One that fits two is refused, unless the manual names the winner.
inline status kind_from_shape(const gemm_arguments& arguments, const gemm_problem& problem, scale_kind& kind) {
    const tensor &a = problem.a_scale, &b = problem.b_scale;
    const int64_t rows = b.extents[1], cols = b.extents[2], n = problem.n, steps = ceil_div(problem.k, scale_block);
    const auto refuse = [&](const char* readings) -> status {
        return {status_code::invalid_argument,
                "b_scale: the shape is [%" PRId64 ", %" PRId64 "], which could be %s; set b_scale_kind", rows, cols,
                readings};
    };
    const bool is_a_row = rows == 1 && cols == n;
    const bool are_whole_blocks =
        arguments.a_scale.rank >= 2 && a.extents[1] == problem.a.extents[1] && a.extents[2] == steps && cols == steps;
    const bool could_be_groups =
        arguments.b_scale.rank == 2 && rows > 1 && rows == problem.groups && (cols == 1 || cols == n);
    if (!b.given() || (rows == 1 && cols == 1)) {
        kind = scale_kind::per_group;
    } else if (arguments.b_scale.rank == 1) {
        kind = rows == problem.groups && rows != n ? scale_kind::per_group : scale_kind::per_column;
    } else if ((cols == 1 && rows != ceil_div(n, scale_block)) || (is_a_row && !(cols == steps && varies_along_k(a)))) {
        kind = scale_kind::per_column;
    } else if (is_a_row && (n > scale_block || !are_whole_blocks)) {
        return refuse("one value for each column, or one for each 128 of K");
    } else if (could_be_groups && !are_whole_blocks) {
        return refuse("a row for each group, or one for each block of b's rows");
    } else {
        kind = rows == n && n > 1 ? scale_kind::fine : scale_kind::block;
    }
    return {};
}

/// Moves the axes of a b_scale that does not vary along K to where they belong.
inline status arrange_b_scale(int given_rank, scale_kind kind, gemm_problem& problem) {
    tensor& b = problem.b_scale;
    if (!b.given() || kind >= scale_kind::block) return {};
    if (kind == scale_kind::per_column && b.extents[1] == 1) exchange_axes(b, 1, 2);
    if (kind == scale_kind::per_group) {
        if (given_rank < 3) exchange_axes(b, 0, 1);
        KITTENS_TRY(check_extent("b_scale", "the number of rows", b.extents[1], 1, "for one value in each group"));
    }
    return check_extent("b_scale", "the number of columns", b.extents[2], 1, "as it does not vary along K");
}

inline status check_step_scales(bool fast_accum, bool is_fine, gemm_problem& problem) {
    tensor &a = problem.a_scale, &b = problem.b_scale;
    const int k_blocks = ceil_div(problem.k, scale_block);
    KITTENS_TRY(check_type("a_scale", a.type, a.given(), "fp32, as b_scale is in blocks"));
    KITTENS_TRY(check_type("b_scale", b.type, b.given(), "fp32, as a_scale is in blocks"));
    if (fast_accum && k_blocks > 1) {
        return refuse_argument("fast_accum", "it is true; block scales need the sums in FP32 after every 128 of K");
    }
    const auto fit_blocks = [&](const char* name, tensor& scale, int64_t rows, const char* reason) -> status {
        KITTENS_TRY(fit(name, "G", scale, 0, problem.groups, "as in b"));
        KITTENS_TRY(fit(name, "the number of rows", scale, 1, rows, reason));
        return fit(name, "the number of columns", scale, 2, k_blocks, "ceil(K / 128)");
    };
    problem.kind.summing = is_fine ? gemm_summing::fine : gemm_summing::block;
    KITTENS_TRY(fit_blocks("a_scale", a, problem.a.extents[1], "as in a"));
    return fit_blocks("b_scale", b, is_fine ? problem.n : ceil_div(problem.n, scale_block), "ceil(N / 128), or N");
}

/// The kernel applies a single value itself, and leaves a vector to the epilogue.
inline status check_final_scales(bool fast_accum, gemm_problem& problem) {
    const auto fit_rows = [&](const char* name, tensor& scale, int64_t rows, const char* reason,
                              tensor& vector) -> status {
        if (!scale.given() || (scale.extents[0] == 1 && scale.extents[1] == 1)) return {};
        KITTENS_TRY(fit(name, "G", scale, 0, problem.groups, "as in b"));
        KITTENS_TRY(fit(name, "the number of rows", scale, 1, rows, reason));
        if (problem.k > 0) vector = scale;  // a sum over nothing needs no epilogue to scale it
        scale = {};
        return {};
    };
    problem.kind.summing = fast_accum ? gemm_summing::direct : gemm_summing::promoted;
    KITTENS_TRY(fit_rows("a_scale", problem.a_scale, problem.a.extents[1], "as in a", problem.row_scale));
    return fit_rows("b_scale", problem.b_scale, problem.n, "N", problem.col_scale);
}

inline status check_scales(const gemm_caller& caller, const gemm_arguments& arguments, gemm_problem& problem) {
    scale_kind kind = arguments.b_scale_kind;
    if (kind < scale_kind::from_shape || kind > scale_kind::fine) {
        return {status_code::invalid_argument, "b_scale_kind: it is %d; it must be 0 to 4", static_cast<int>(kind)};
    }
    if (kind != scale_kind::from_shape && !arguments.b_scale.given()) {
        return {status_code::invalid_argument, "b_scale_kind: it is %d; with no b_scale it must be 0",
                static_cast<int>(kind)};
    }
    if (size_of(problem.kind.a) == 2) {
        if (!arguments.a_scale.given() && !arguments.b_scale.given()) return {};
        return refuse_argument(arguments.a_scale.given() ? "a_scale" : "b_scale",
                               "it is given; only FP8 inputs take scales");
    }
    KITTENS_TRY(widen_scale(caller, "a_scale", arguments.a_scale, problem.a_scale));
    KITTENS_TRY(widen_scale(caller, "b_scale", arguments.b_scale, problem.b_scale));
    if (kind == scale_kind::from_shape) KITTENS_TRY(kind_from_shape(arguments, problem, kind));
    KITTENS_TRY(arrange_b_scale(arguments.b_scale.rank, kind, problem));

    const bool as_one_step = caller.summing >= gemm_summing::block && problem.k > 0 && problem.k <= scale_block &&
                             problem.a_scale.given() && problem.b_scale.given();
    if (kind < scale_kind::block && !varies_along_k(problem.a_scale) && !as_one_step) {
        return check_final_scales(arguments.fast_accum, problem);
    }
    return check_step_scales(arguments.fast_accum, kind == scale_kind::per_column || kind == scale_kind::fine, problem);
}

}  // namespace kittens::kernels

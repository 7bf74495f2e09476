// From a GEMM's arguments to its problem: the shapes say how it is grouped, and the scales' shapes how it is summed.
#pragma once

#include <kernels/gemm/problem.cuh>

namespace kittens::detail {

inline status refuse_argument(const char* name, const char* reason) {
    return {status_code::invalid_argument, "%s: %s", name, reason};
}

inline status check_type(const char* name, dtype type, bool allowed, const char* rule) {
    if (allowed) return {};
    return {status_code::invalid_argument, "%s: the type is %s; it must be %s", name, name_of(type), rule};
}

/// Checks the tensor's memory, and pads it to rank 3 with leading axes of one element.
inline status widen(const char* name, const tensor& from, int least_rank, int most_rank, const char* axes, tensor& to) {
    if (from.rank < least_rank || from.rank > most_rank) {
        return {status_code::invalid_argument, "%s: the rank is %d; it must be %s", name, from.rank, axes};
    }
    to = from;
    to.rank = 3;
    for (int axis = 0; axis < 3; ++axis) {
        const int old = axis - (3 - from.rank);
        to.extents[axis] = old < 0 ? 1 : from.extents[old];
        to.strides[axis] = old < 0 ? 0 : from.strides[old];
    }
    if (size_of(to.type) == 1) return check_view(name, typed<const uint8_t>(to));
    return size_of(to.type) == 2 ? check_view(name, typed<const uint16_t>(to)) : check_view(name, typed<const float>(to));
}

inline void repeat(tensor& operand, int axis, int64_t extent) {
    if (operand.extents[axis] != 1) return;
    operand.extents[axis] = extent;
    operand.strides[axis] = 0;
}

/// Repeats an axis of one element; any other must already have `extent`.
inline status fit(const char* name, const char* what, tensor& operand, int axis, int64_t extent, const char* reason) {
    repeat(operand, axis, extent);
    return check_extent(name, what, operand.extents[axis], extent, reason);
}

inline status check_operands(const gemm_arguments& arguments, bool paired, gemm_problem& problem) {
    const dtype a = arguments.a.type, b = arguments.b.type, d = arguments.d.type;
    KITTENS_TRY(check_type("a", a, size_of(a) <= 2, "bf16, fp16, e4m3 or e5m2"));
    KITTENS_TRY(check_type("b", b, size_of(a) == 1 ? size_of(b) == 1 : a == b, size_of(a) == 1 ? "FP8, like a" : name_of(a)));
    KITTENS_TRY(check_type("d", d, d >= dtype::fp32 && d <= dtype::e4m3, "fp32, bf16, fp16 or e4m3"));

    const bool batched = problem.by == grouping::masked || (problem.by == grouping::batch && arguments.a.rank == 3);
    const int a_rank = batched ? 3 : 2, b_rank = batched || splits_rows(problem.by) ? 3 : 2;
    const int d_rank = batched || problem.by == grouping::along_k ? 3 : 2;
    KITTENS_TRY(widen("a", arguments.a, a_rank, a_rank, batched ? "3, [G, M, K]" : "2, [M, K]", problem.a));
    KITTENS_TRY(widen("b", arguments.b, b_rank, b_rank, b_rank == 3 ? "3, [G, N, K]" : "2, [N, K]", problem.b));
    KITTENS_TRY(widen("d", arguments.d, d_rank, d_rank, d_rank == 3 ? "3, [G, M, N]" : "2, [M, N]", problem.d));
    problem.groups = static_cast<int>((b_rank == 3 ? problem.b : problem.d).extents[0]);
    problem.m = static_cast<int>(problem.a.extents[1]);
    problem.n = static_cast<int>(problem.b.extents[1]);
    problem.k = static_cast<int>(problem.a.extents[2]);

    if (batched) KITTENS_TRY(check_extent("a", "G", problem.a.extents[0], problem.groups, "as in b"));
    if (batched) KITTENS_TRY(check_extent("d", "G", problem.d.extents[0], problem.groups, "as in b"));
    KITTENS_TRY(check_extent("b", "K", problem.b.extents[2], problem.k, "as in a"));
    KITTENS_TRY(check_extent("d", "M", problem.d.extents[1], problem.m, "as in a"));
    if (paired) KITTENS_TRY(check_extent("b", "N", problem.n, round_up(int64_t{problem.n}, 256), "whole pairs of 128 rows"));
    KITTENS_TRY(check_extent("d", "N", problem.d.extents[2], paired ? problem.n / 2 : problem.n, paired ? "half of b's" : "as in b"));
    const int64_t row_tiles = ceil_div(problem.m, 64) * problem.d.extents[0] + (problem.by == grouping::ragged ? problem.groups : 0);
    KITTENS_TRY(check_at_most("d", "G * ceil(M / 64)", row_tiles, max_tiles));
    KITTENS_TRY(check_at_most("d", "ceil(M / 64) * ceil(N / 16)", row_tiles * ceil_div(problem.n, 16), max_tiles));
    KITTENS_TRY(check_no_overlap("d", typed<const uint8_t>(problem.d)));

    const auto is_transposed = [](const tensor& operand) {
        return size_of(operand.type) == 2 && operand.strides[1] == 1 && operand.strides[2] != 1 && operand.extents[2] > 1;
    };
    problem.kind = {a, b, d, gemm_summing::direct, is_transposed(problem.a), is_transposed(problem.b)};
    for (tensor* operand : {&problem.a, &problem.b, &problem.d}) repeat(*operand, 0, problem.groups);
    return {};
}

struct group_table {
    const char* name;
    const tensor* values;
    grouping by;
};

inline status find_table(const gemm_groups& groups, group_table& found) {
    for (const group_table& table : {group_table{"m_indices", &groups.m_indices, grouping::contiguous},
                                     group_table{"masked_m", &groups.masked_m, grouping::masked},
                                     group_table{"offsets", &groups.offsets, grouping::ragged},
                                     group_table{"k_offsets", &groups.k_offsets, grouping::along_k}}) {
        if (!table.values->given()) continue;
        if (found.values != nullptr) {
            return {status_code::invalid_argument, "%s: %s is given too; give only one", table.name, found.name};
        }
        found = table;
    }
    if (groups.expected_m >= 0) return {};
    return {status_code::invalid_argument, "expected_m: it is %d; it must not be negative", groups.expected_m};
}

inline status check_table(const group_table& table, int expected_m, gemm_problem& problem) {
    const bool shares_rows = table.by == grouping::contiguous || table.by == grouping::ragged;
    problem.expected_m = shares_rows ? ceil_div(problem.m, std::max(problem.groups, 1)) : problem.m;
    if (table.by == grouping::masked && expected_m > 0) problem.expected_m = std::min(expected_m, problem.m);
    if (table.values == nullptr) return {};
    global_view<const int, 1> view;
    const char* const shape = table.by == grouping::contiguous ? "[M]" : table.by == grouping::masked ? "[G]" : "[G + 1]";
    const int length = table.by == grouping::contiguous ? problem.m : problem.groups + (table.by == grouping::masked ? 0 : 1);
    KITTENS_TRY(view_as(table.name, *table.values, shape, view));
    KITTENS_TRY(check_extent(table.name, "the length", view.extents[0], length, shape));
    problem.table = view.data;
    return length > 1 ? check_extent(table.name, "the stride", view.strides[0], 1, "contiguous") : status{};
}

/// A vector of scales is one for each row.
inline status widen_scale(const char* name, const tensor& from, const gemm_problem& problem, tensor& to) {
    KITTENS_TRY(check_type(name, from.type, from.type == dtype::fp32, "fp32"));
    KITTENS_TRY(widen(name, from, 0, 3, "at most 3", to));
    const int k_blocks = ceil_div(problem.k, scale_block);
    const bool one_row_of_n = &to == &problem.b_scale && to.extents[1] == 1 && to.extents[2] == problem.n && problem.n != k_blocks;
    if (from.rank == 1 || one_row_of_n) {
        std::swap(to.extents[1], to.extents[2]);
        std::swap(to.strides[1], to.strides[2]);
    }
    return {};
}

inline status check_scales(const gemm_arguments& arguments, gemm_problem& problem) {
    tensor &a = problem.a_scale, &b = problem.b_scale;
    if (size_of(problem.kind.a) == 2) {
        if (!arguments.a_scale.given() && !arguments.b_scale.given()) return {};
        return refuse_argument(arguments.a_scale.given() ? "a_scale" : "b_scale", "it is given; only FP8 inputs take scales");
    }
    if (arguments.a_scale.given()) KITTENS_TRY(widen_scale("a_scale", arguments.a_scale, problem, a));
    if (arguments.b_scale.given()) KITTENS_TRY(widen_scale("b_scale", arguments.b_scale, problem, b));
    const int n_blocks = ceil_div(problem.n, scale_block), k_blocks = ceil_div(problem.k, scale_block);
    const bool b_in_blocks = b.given() && b.extents[1] == n_blocks && (n_blocks > 1 || (a.given() && a.extents[1] == problem.m && b.extents[2] == k_blocks && arguments.b_scale.rank >= 2));
    const bool by_step = b_in_blocks || (a.given() && a.extents[2] != 1) || (b.given() && b.extents[2] != 1);
    const bool b_by_row = b.given() && b.extents[1] == problem.n && problem.n > 1;

    if (by_step) {
        KITTENS_TRY(check_type("a_scale", a.type, a.given(), "fp32, as b_scale is in blocks"));
        KITTENS_TRY(check_type("b_scale", b.type, b.given(), "fp32, as a_scale is in blocks"));
        if (arguments.fast_accum && k_blocks > 1) {
            return refuse_argument("fast_accum", "it is true; block scales need the sums in FP32 after every 128 of K");
        }
    }
    problem.kind.summing = by_step ? (b_by_row ? gemm_summing::fine : gemm_summing::block)
                                   : (arguments.fast_accum ? gemm_summing::direct : gemm_summing::promoted);
    // The kernel applies a single value itself, and leaves a vector to the epilogue.
    const auto fit_scale = [&](const char* name, tensor& scale, int rows, const char* reason, tensor& vector) -> status {
        if (!scale.given() || (!by_step && scale.extents[0] == 1 && scale.extents[1] == 1)) return {};
        KITTENS_TRY(fit(name, "G", scale, 0, problem.groups, "as in b"));
        KITTENS_TRY(fit(name, "axis 0", scale, 1, rows, reason));
        if (by_step) return fit(name, "axis 1", scale, 2, k_blocks, "ceil(K / 128)");
        vector = std::exchange(scale, {});
        return {};
    };
    KITTENS_TRY(fit_scale("a_scale", a, problem.m, "M", problem.row_scale));
    return fit_scale("b_scale", b, b_by_row || !by_step ? problem.n : n_blocks, by_step ? "ceil(N / 128), or N" : "N", problem.col_scale);
}

inline status check_epilogue(const gemm_arguments& arguments, gemm_problem& problem) {
    const dtype type = problem.kind.d;
    const bool swiglu = arguments.activation == activation::swiglu, requantizes = type == dtype::e4m3;
    const int64_t* const d = problem.d.extents;
    if (arguments.activation < activation::none || arguments.activation > activation::swiglu) {
        return {status_code::invalid_argument, "activation: it is %d; it must be 0 to 3", static_cast<int>(arguments.activation)};
    }
    if (arguments.bias.given()) {
        KITTENS_TRY(check_type("bias", arguments.bias.type, arguments.bias.type == type, "d's"));
        KITTENS_TRY(widen("bias", arguments.bias, 1, 2, "1 or 2, [N] or [G, N]", problem.bias));
        KITTENS_TRY(fit("bias", "G", problem.bias, 1, problem.groups, "as in b"));
        KITTENS_TRY(check_extent("bias", "N", problem.bias.extents[2], d[2], "as in d"));
    }
    const auto like_d = [&](const char* name, const tensor& from, int64_t cols, const char* reason, tensor& to) -> status {
        KITTENS_TRY(widen(name, from, arguments.d.rank, arguments.d.rank, "d's", to));
        KITTENS_TRY(check_extent(name, "G", to.extents[0], arguments.d.rank == 3 ? d[0] : 1, "as in d"));
        KITTENS_TRY(check_extent(name, "M", to.extents[1], d[1], "as in d"));
        KITTENS_TRY(check_extent(name, "the last axis", to.extents[2], cols, reason));
        if (&to == &problem.d_scale) KITTENS_TRY(check_no_overlap(name, typed<float>(to)));
        repeat(to, 0, problem.groups);
        return {};
    };
    if (arguments.residual.given()) {
        KITTENS_TRY(check_type("residual", arguments.residual.type, arguments.residual.type == type, "d's"));
        KITTENS_TRY(like_d("residual", arguments.residual, d[2], "as in d", problem.residual));
    }
    const dtype scale_type = arguments.d_scale.type;
    KITTENS_TRY(check_type("d_scale", scale_type, scale_type == (requantizes ? dtype::fp32 : dtype::none),
                           requantizes ? "fp32, as d is FP8" : "not given, as d is not FP8"));
    if (requantizes) KITTENS_TRY(like_d("d_scale", arguments.d_scale, ceil_div(d[2], 128), "ceil(N / 128)", problem.d_scale));
    if (requantizes && arguments.accumulate) return refuse_argument("accumulate", "it is true; an FP8 d cannot be added to");

    const bool standard = problem.bias.given() || problem.residual.given() || problem.row_scale.given() ||
                          problem.col_scale.given() || (arguments.activation != activation::none && !swiglu);
    if (standard && (swiglu || requantizes)) {
        return refuse_argument(swiglu ? "activation" : "d", "SwiGLU and an FP8 result take no bias, residual, other activation or per-row scales; write an epilogue for that");
    }
    problem.epilogue = swiglu ? (requantizes ? epilogue_choice::swiglu_requantize : epilogue_choice::swiglu)
                       : requantizes ? epilogue_choice::requantize : standard ? epilogue_choice::standard : epilogue_choice::none;
    problem.function = arguments.activation;
    problem.accumulate = arguments.accumulate;
    return {};
}

/// With `paired`, d has half of b's N even without SwiGLU.
inline status check_gemm(const gemm_arguments& arguments, const call_options& options, bool paired, gemm_problem& problem) {
    group_table table{"", nullptr, grouping::batch};
    KITTENS_TRY(place(options, problem.where));
    KITTENS_TRY(find_table(arguments.groups, table));
    problem.by = table.by;
    KITTENS_TRY(check_operands(arguments, paired || arguments.activation == activation::swiglu, problem));
    KITTENS_TRY(check_table(table, arguments.groups.expected_m, problem));
    KITTENS_TRY(check_scales(arguments, problem));
    return check_epilogue(arguments, problem);
}

}  // namespace kittens::detail

// From a GEMM's arguments to its problem.
#pragma once

#include <kittens/kernels/gemm/host/check_scales.cuh>

namespace kittens::kernels {

struct group_table {
    const char* name = "";
    const tensor* values = nullptr;
    grouping by = grouping::batch;
    const char* shape = "";
};

inline status find_table(const gemm_groups& groups, group_table& found) {
    for (const group_table& table : {group_table{"m_indices", &groups.m_indices, grouping::contiguous, "[M]"},
                                     group_table{"masked_m", &groups.masked_m, grouping::masked, "[G]"},
                                     group_table{"offsets", &groups.offsets, grouping::ragged, "[G + 1]"},
                                     group_table{"k_offsets", &groups.k_offsets, grouping::along_k, "[G + 1]"}}) {
        if (!table.values->given()) continue;
        if (found.values != nullptr) {
            return {status_code::invalid_argument, "%s: %s is given too; give only one", table.name, found.name};
        }
        found = table;
    }
    return {};
}

inline status check_table(const group_table& table, int expected_m, gemm_problem& problem) {
    if (expected_m < 0) {
        return {status_code::invalid_argument, "expected_m: it is %d; it must not be negative", expected_m};
    }
    const bool shares_rows = table.by == grouping::contiguous || table.by == grouping::ragged;
    problem.expected_m = shares_rows ? ceil_div(problem.m, std::max(problem.groups, 1)) : problem.m;
    if (table.by == grouping::masked && expected_m > 0) problem.expected_m = std::min(expected_m, problem.m);
    if (table.values == nullptr) return {};
    if (table.by == grouping::ragged && problem.kind.a_transposed) {
        return refuse_argument("a",
                               "M is its contiguous axis; with offsets K must be, as TMA cannot start within 16 bytes");
    }

    const int for_groups = table.by == grouping::masked ? problem.groups : problem.groups + 1;
    const int length = table.by == grouping::contiguous ? problem.m : for_groups;
    global_view<const int, 1> view;
    KITTENS_TRY(checked_view(table.name, *table.values, table.shape, view));
    KITTENS_TRY(check_extent(table.name, "the length", view.extents[0], length, table.shape));
    problem.table = view.data;
    return length > 1 ? check_extent(table.name, "the stride", view.strides[0], 1, "contiguous") : status{};
}

/// Whether a widened operand is read along its rows' axis. TMA cannot step by one element even when K is 1.
inline bool is_transposed(const tensor& operand) {
    if (size_of(operand.type) != 2 || operand.strides[1] != 1) return false;
    return operand.extents[2] == 1 ? operand.extents[1] > 1 : operand.extents[2] > 1 && operand.strides[2] != 1;
}

inline status widen_operands(const gemm_arguments& arguments, gemm_problem& problem) {
    const dtype a = arguments.a.type, b = arguments.b.type, d = arguments.d.type;
    const bool fp8 = size_of(a) == 1;
    KITTENS_TRY(check_type("a", a, fp8 || size_of(a) == 2, "bf16, fp16, e4m3 or e5m2"));
    KITTENS_TRY(check_type("b", b, fp8 ? size_of(b) == 1 : a == b, fp8 ? "FP8, like a" : name_of(a)));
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
    problem.kind = {a, b, d, gemm_summing::direct, is_transposed(problem.a), is_transposed(problem.b)};
    if (!batched) return {};
    KITTENS_TRY(check_extent("a", "G", problem.a.extents[0], problem.groups, "as in b"));
    return check_extent("d", "G", problem.d.extents[0], problem.groups, "as in b");
}

inline status check_operands(const gemm_arguments& arguments, bool paired, gemm_problem& problem) {
    KITTENS_TRY(widen_operands(arguments, problem));
    const int64_t n = problem.n, *const d = problem.d.extents;
    KITTENS_TRY(check_extent("b", "K", problem.b.extents[2], problem.k, "as in a"));
    KITTENS_TRY(check_extent("d", "M", d[1], problem.m, "as in a"));
    if (paired) KITTENS_TRY(check_extent("b", "N", n, round_up(n, 256), "whole pairs of 128 rows"));
    KITTENS_TRY(check_extent("d", "N", d[2], paired ? n / 2 : n, paired ? "half of b's" : "as in b"));

    const int short_tiles = problem.by == grouping::ragged ? problem.groups : 0;
    const int64_t row_tiles = d[0] * ceil_div(problem.m, 64) + short_tiles;
    KITTENS_TRY(check_at_most("d", "G * ceil(M / 64)", row_tiles, max_tiles));
    KITTENS_TRY(check_at_most("d", "G * ceil(M / 64) * ceil(N / 16)", row_tiles * ceil_div(n, 16), max_tiles));
    KITTENS_TRY(check_no_overlap("d", as_given<uint8_t>(arguments.d)));
    for (tensor* operand : {&problem.a, &problem.b, &problem.d}) repeat(*operand, 0, problem.groups);
    return {};
}

/// Widens a tensor that has d's axes, but for the length of the last.
inline status widen_like_d(const char* name, const tensor& from, const tensor& d, int64_t cols, const char* reason,
                           int groups, tensor& to) {
    KITTENS_TRY(widen(name, from, d.rank, d.rank, "d's", to));
    KITTENS_TRY(check_extent(name, "G", to.extents[0], d.rank == 3 ? groups : 1, "as in d"));
    KITTENS_TRY(check_extent(name, "M", to.extents[1], d.extents[d.rank - 2], "as in d"));
    repeat(to, 0, groups);
    return check_extent(name, "the last axis", to.extents[2], cols, reason);
}

inline status check_addends(const gemm_arguments& arguments, gemm_problem& problem) {
    const tensor &bias = arguments.bias, &residual = arguments.residual, &d = arguments.d;
    const int64_t cols = problem.d.extents[2];
    if (bias.given()) {
        KITTENS_TRY(check_type("bias", bias.type, bias.type == d.type, "d's"));
        KITTENS_TRY(widen("bias", bias, 1, 2, "1 or 2, [N] or [G, N]", problem.bias));
        KITTENS_TRY(fit("bias", "G", problem.bias, 1, problem.groups, "as in b"));
        KITTENS_TRY(check_extent("bias", "N", problem.bias.extents[2], cols, "as in d"));
    }
    if (!residual.given()) return {};
    KITTENS_TRY(check_type("residual", residual.type, residual.type == d.type, "d's"));
    return widen_like_d("residual", residual, d, cols, "as in d", problem.groups, problem.residual);
}

inline status check_result_scale(const gemm_arguments& arguments, gemm_problem& problem) {
    const tensor& scale = arguments.d_scale;
    if (problem.kind.d != dtype::e4m3)
        return check_type("d_scale", scale.type, !scale.given(), "not given, as d is not FP8");
    if (arguments.accumulate) return refuse_argument("accumulate", "it is true; an FP8 d cannot be added to");
    KITTENS_TRY(check_type("d_scale", scale.type, scale.type == dtype::fp32, "fp32, as d is FP8"));
    const int64_t blocks = ceil_div(problem.d.extents[2], scale_block);
    KITTENS_TRY(widen_like_d("d_scale", scale, arguments.d, blocks, "ceil(N / 128)", problem.groups, problem.d_scale));
    return check_no_overlap("d_scale", as_given<float>(scale));
}

inline status choose_epilogue(activation function, gemm_problem& problem) {
    if (function < activation::none || function > activation::swiglu) {
        return {status_code::invalid_argument, "activation: it is %d; it must be 0 to 3", static_cast<int>(function)};
    }
    const bool swiglu = function == activation::swiglu, requantizes = problem.kind.d == dtype::e4m3;
    const bool standard = problem.bias.given() || problem.residual.given() || problem.row_scale.given() ||
                          problem.col_scale.given() || function == activation::gelu || function == activation::silu;
    if (standard && swiglu) {
        return refuse_argument("activation", "it is swiglu; that takes no bias, residual or per-row scales");
    }
    if (standard && requantizes) {
        return refuse_argument("d", "the type is e4m3; that takes no bias, residual, GELU, SiLU or per-row scales");
    }
    problem.function = function;
    if (standard) problem.epilogue = epilogue_choice::standard;
    if (requantizes) problem.epilogue = epilogue_choice::requantize;
    if (swiglu) problem.epilogue = requantizes ? epilogue_choice::swiglu_requantize : epilogue_choice::swiglu;
    return {};
}

/// With `paired`, d has half of b's N even without SwiGLU.
inline status check_gemm(const gemm_arguments& arguments, const call_options& options, bool paired,
                         gemm_problem& problem) {
    group_table table;
    KITTENS_TRY(place(options, problem.where));
    KITTENS_TRY(find_table(arguments.groups, table));
    problem.by = table.by;
    problem.accumulate = arguments.accumulate;
    KITTENS_TRY(check_operands(arguments, paired || arguments.activation == activation::swiglu, problem));
    KITTENS_TRY(check_table(table, arguments.groups.expected_m, problem));
    KITTENS_TRY(check_scales(arguments, problem));
    KITTENS_TRY(check_addends(arguments, problem));
    KITTENS_TRY(check_result_scale(arguments, problem));
    return choose_epilogue(arguments.activation, problem);
}

}  // namespace kittens::kernels

// From a GEMM's arguments to its problem.
#pragma once

#include <kittens/kernels/gemm/host/check_epilogue.cuh>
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

inline status check_table(const gemm_caller& caller, const group_table& table, int expected_m, gemm_problem& problem) {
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
    return check_vector(caller, table.name, *table.values, length, table.shape, problem.table);
}

/// Whether a widened operand is read along its rows' axis. TMA cannot step by one element even when K is 1.
inline bool is_transposed(const tensor& operand) {
    if (size_of(operand.type) != 2 || operand.strides[1] != 1) return false;
    return operand.extents[2] == 1 ? operand.extents[1] > 1 : operand.extents[2] > 1 && operand.strides[2] != 1;
}

inline status widen_operands(const gemm_caller& caller, const gemm_arguments& arguments, gemm_problem& problem) {
    const dtype a = arguments.a.type, b = arguments.b.type, d = arguments.d.type;
    const bool fp8 = size_of(a) == 1;
    KITTENS_TRY(check_type("a", a, fp8 || size_of(a) == 2, "bf16, fp16, e4m3 or e5m2"));
    KITTENS_TRY(check_type("b", b, fp8 ? size_of(b) == 1 : a == b, fp8 ? "FP8, like a" : name_of(a)));
    KITTENS_TRY(check_type("d", d, d >= dtype::fp32 && d <= dtype::e4m3, "fp32, bf16, fp16 or e4m3"));

    const bool batched = problem.by == grouping::masked || (problem.by == grouping::batch && arguments.a.rank == 3);
    const int a_rank = batched ? 3 : 2, b_rank = batched || splits_rows(problem.by) ? 3 : 2;
    const int d_rank = batched || problem.by == grouping::along_k ? 3 : 2;
    KITTENS_TRY(widen(caller, "a", arguments.a, a_rank, a_rank, batched ? "3, [G, M, K]" : "2, [M, K]", problem.a));
    KITTENS_TRY(widen(caller, "b", arguments.b, b_rank, b_rank, b_rank == 3 ? "3, [G, N, K]" : "2, [N, K]", problem.b));
    KITTENS_TRY(widen(caller, "d", arguments.d, d_rank, d_rank, d_rank == 3 ? "3, [G, M, N]" : "2, [M, N]", problem.d));
    problem.groups = static_cast<int>((b_rank == 3 ? problem.b : problem.d).extents[0]);
    problem.m = static_cast<int>(problem.a.extents[1]);
    problem.n = static_cast<int>(problem.b.extents[1]);
    problem.k = static_cast<int>(problem.a.extents[2]);
    problem.kind = {a, b, d, gemm_summing::direct, is_transposed(problem.a), is_transposed(problem.b)};
    if (!batched) return {};
    KITTENS_TRY(check_extent("a", "G", problem.a.extents[0], problem.groups, "as in b"));
    return check_extent("d", "G", problem.d.extents[0], problem.groups, "as in b");
}

/// With `a_rows`, its length is M.
inline status check_row_tables(const gemm_caller& caller, const gemm_arguments& arguments, gemm_problem& problem) {
    problem.gathers = arguments.a_rows.given(), problem.scatters = arguments.d_rows.given();
    problem.weighs = arguments.row_weights.given();
    const char* const first = problem.gathers ? "a_rows" : problem.scatters ? "d_rows" : "row_weights";
    if ((problem.gathers || problem.scatters || problem.weighs) && arguments.d.rank != 2) {
        return refuse_argument(first, "it is given; it needs a dense call, m_indices or offsets, where d is [M, N]");
    }
    if (problem.gathers) {
        KITTENS_TRY(
            check_vector(caller, "a_rows", arguments.a_rows, arguments.a_rows.extents[0], "[M]", problem.a_rows));
        problem.m = static_cast<int>(arguments.a_rows.extents[0]);
        if (problem.kind.a_transposed) return refuse_argument("a", "M is its contiguous axis; with a_rows K must be");
        if (problem.m > 0 && problem.a.extents[1] == 0)
            return refuse_argument("a", "it has 0 rows; a_rows needs at least 1");
        KITTENS_TRY(check_at_most("a", "with a_rows, the row stride", problem.a.strides[1],
                                  UINT32_MAX / size_of(problem.kind.a)));
    }
    if (problem.scatters)
        KITTENS_TRY(check_vector(caller, "d_rows", arguments.d_rows, problem.m, "[M]", problem.d_rows));
    if (!problem.weighs) return {};
    return check_vector(caller, "row_weights", arguments.row_weights, problem.m, "[M]", problem.row_weights);
}

inline status check_operands(const gemm_caller& caller, const gemm_arguments& arguments, gemm_problem& problem) {
    KITTENS_TRY(widen_operands(caller, arguments, problem));
    KITTENS_TRY(check_row_tables(caller, arguments, problem));
    const int64_t n = problem.n, *const d = problem.d.extents;
    KITTENS_TRY(check_extent("b", "K", problem.b.extents[2], problem.k, "as in a"));
    if (!problem.scatters)
        KITTENS_TRY(check_extent("d", "M", d[1], problem.m, problem.gathers ? "as in a_rows" : "as in a"));
    const bool paired = caller.is_paired || problem.function == activation::swiglu;
    if (caller.is_paired) KITTENS_TRY(check_extent("b", "N", n, round_up(n, 256), "whole pairs of 128 rows"));
    if (paired) KITTENS_TRY(check_extent("b", "N", n, round_up(n, 128), "twice a multiple of 64"));
    KITTENS_TRY(check_extent("d", "N", d[2], paired ? n / 2 : n, paired ? "half of b's" : "as in b"));
    if (paired) problem.pair_run = arguments.gate_then_up ? std::max(problem.n / 2, 1) : 128;

    const int short_tiles = problem.by == grouping::ragged ? problem.groups : 0;
    const int64_t row_tiles = d[0] * ceil_div(problem.m, 64) + short_tiles;
    KITTENS_TRY(check_at_most("d", "G * ceil(M / 64)", row_tiles, max_tiles));
    KITTENS_TRY(check_at_most("d", "G * ceil(M / 64) * ceil(N / 16)", row_tiles * ceil_div(n, 16), max_tiles));
    KITTENS_TRY(check_no_overlap("d", as_given<uint8_t>(arguments.d)));
    for (tensor* operand : {&problem.a, &problem.b, &problem.d}) repeat(*operand, 0, problem.groups);
    return {};
}

/// The workspace is optional, so it may have any size.
inline status check_workspace(const gemm_caller& caller, const call_options& options, gemm_problem& problem) {
    problem.workspace = options.workspace;
    problem.workspace_bytes = !caller.has_data ? SIZE_MAX : options.workspace == nullptr ? 0 : options.workspace_bytes;
    if (!caller.has_data || problem.workspace_bytes == 0) return {};
    workspace_layout layout(options.workspace);
    layout.take<char>(1);
    return layout.check(SIZE_MAX, "gemm_workspace");
}

inline status check_gemm(const gemm_arguments& arguments, const call_options& options, const gemm_caller& caller,
                         gemm_problem& problem) {
    group_table table;
    KITTENS_TRY(place(options, problem.where));
    KITTENS_TRY(find_table(arguments.groups, table));
    problem.by = table.by;
    problem.accumulate = arguments.accumulate;
    problem.batch_invariant = arguments.batch_invariant, problem.constant_b = arguments.constant_b;
    KITTENS_TRY(check_activation(arguments, problem));
    KITTENS_TRY(check_operands(caller, arguments, problem));
    KITTENS_TRY(check_table(caller, table, arguments.groups.expected_m, problem));
    KITTENS_TRY(check_scales(caller, arguments, problem));
    KITTENS_TRY(check_addends(caller, arguments, problem));
    KITTENS_TRY(check_result_scale(caller, arguments, problem));
    return check_workspace(caller, options, problem);
}

}  // namespace kittens::kernels

// A GEMM call whose arguments have been checked.
#pragma once

#include <kernels/common/checks.cuh>
#include <kernels/gemm/config.cuh>
#include <kernels/gemm/gemm.cuh>

namespace kittens::detail {

struct gemm_problem {
    global_view<const e4m3, 2> a, b;
    global_view<bf16, 2> d;
    global_view<const float, 2> a_scale, b_scale;
    int m = 0, n = 0, k = 0;
    placement where;
};

inline status check_gemm(const gemm_arguments& arguments, const call_options& options, gemm_problem& problem) {
    KITTENS_TRY(place(options, problem.where));
    KITTENS_TRY(view_as("a", arguments.a, "[M, K]", problem.a));
    KITTENS_TRY(view_as("b", arguments.b, "[N, K]", problem.b));
    KITTENS_TRY(view_as("d", arguments.d, "[M, N]", problem.d));
    KITTENS_TRY(view_as("a_scale", arguments.a_scale, "[M, ceil(K / 128)]", problem.a_scale));
    KITTENS_TRY(view_as("b_scale", arguments.b_scale, "[ceil(N / 128), ceil(K / 128)]", problem.b_scale));
    const int m = problem.m = static_cast<int>(problem.a.extents[0]);
    const int n = problem.n = static_cast<int>(problem.b.extents[0]);
    const int k = problem.k = static_cast<int>(problem.a.extents[1]);
    const int n_blocks = ceil_div(n, scale_block), k_blocks = ceil_div(k, scale_block);
    KITTENS_TRY(check_extent("b", "K", problem.b.extents[1], k, "as in a"));
    KITTENS_TRY(check_extent("d", "M", problem.d.extents[0], m, "as in a"));
    KITTENS_TRY(check_extent("d", "N", problem.d.extents[1], n, "as in b"));
    KITTENS_TRY(check_extent("a_scale", "axis 0", problem.a_scale.extents[0], m, "M"));
    KITTENS_TRY(check_extent("a_scale", "axis 1", problem.a_scale.extents[1], k_blocks, "ceil(K / 128)"));
    KITTENS_TRY(check_extent("b_scale", "axis 0", problem.b_scale.extents[0], n_blocks, "ceil(N / 128)"));
    KITTENS_TRY(check_extent("b_scale", "axis 1", problem.b_scale.extents[1], k_blocks, "ceil(K / 128)"));
    KITTENS_TRY(
        check_at_most("d", "ceil(M / 64) * ceil(N / 16)", int64_t{ceil_div(m, 64)} * ceil_div(n, 16), max_tiles));
    return check_no_overlap("d", problem.d);
}

}  // namespace kittens::detail

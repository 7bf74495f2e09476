// The GEMM in a configuration of the caller's choice, compiled in the caller's own source.
#pragma once

#include <kernels/common/fill.cuh>
#include <kernels/gemm/kernel.cuh>
#include <kernels/gemm/problem.cuh>

namespace kittens {

namespace detail {

inline constexpr int l2_bytes = 50 << 20;

/// A band of A's rows stays in L2 while all of B streams past it, so bands are as tall as a third of L2 allows. With a
/// long K nothing stays, and 2048 rows make the tiles that run together about square.
inline grid_schedule schedule_of(gemm_config config, const gemm_problem& problem) {
    const int tile_rows = config.tile_m * config.cluster, rows = ceil_div(problem.m, tile_rows);
    const int bands = ceil_div(rows, std::max(2048, l2_bytes / 3 / problem.k) / tile_rows);
    return {rows, ceil_div(problem.n, config.tile_n), problem.where.sms / config.cluster, ceil_div(rows, bands)};
}

template <gemm_config Config>
status launch_gemm(const gemm_problem& problem) {
    using kernel_type = block_scaled_gemm<Config>;
    KITTENS_TRY(check_cluster_fits(Config.cluster, problem.where));
    if (problem.d.empty() || problem.k == 0) return fill_tensor(problem.d, 0, problem.where);

    kernel_type kernel{};
    KITTENS_TRY(make_tensor_map("a", kernel.a, problem.a));
    KITTENS_TRY(make_tensor_map("b", kernel.b, problem.b));
    if (check_tma_layout("d", problem.d).ok()) {
        KITTENS_TRY(make_tensor_map("d", kernel.d, problem.d));
    } else {
        kernel.unaligned_d = problem.d;
    }
    kernel.a_scale = problem.a_scale;
    kernel.b_scale = problem.b_scale;
    kernel.a_scale_in_fours = problem.a_scale.strides[0] == 1 && problem.a_scale.strides[1] % 4 == 0 &&
                              problem.m % 4 == 0 && reinterpret_cast<uintptr_t>(problem.a_scale.data) % 16 == 0;
    kernel.k_steps = ceil_div(problem.k, scale_block);
    kernel.tiles = schedule_of(Config, problem);
    // A result that L2 cannot hold would only push the inputs out.
    kernel.d_hint = 2.0 * problem.m * problem.n > l2_bytes ? cache_hint::evict_first : cache_hint::normal;
    kernel.fills_gpu = problem.where.fills_gpu;
    return launch(kernel, problem.where.of(kernel.tiles.workers() * Config.cluster));
}

}  // namespace detail

template <gemm_config Config>
status gemm(const gemm_arguments& arguments, const call_options& options = {}) {
    detail::gemm_problem problem;
    KITTENS_TRY(detail::check_gemm(arguments, options, problem));
    return detail::launch_gemm<Config>(problem);
}

}  // namespace kittens

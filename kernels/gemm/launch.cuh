// The GEMM in a configuration of the caller's choice, compiled in the caller's own source.
#pragma once

#include <kernels/common/fill.cuh>
#include <kernels/gemm/kernel.cuh>
#include <kernels/gemm/problem.cuh>

namespace kittens {

namespace detail {

template <gemm_config Config>
status launch_gemm(const gemm_problem& problem) {
    using kernel_type = block_scaled_gemm<Config>;
    constexpr int cluster_size = kernel_type::team::cluster_size;
    KITTENS_TRY(check_cluster_fits(cluster_size, problem.where));
    if (problem.d.empty() || problem.k == 0) return fill_tensor(problem.d, 0, problem.where);

    kernel_type kernel{};
    KITTENS_TRY(make_tensor_map("a", kernel.a, problem.a));
    KITTENS_TRY(make_tensor_map("b", kernel.b, problem.b));
    if (check_tma_layout("d", problem.d).ok()) {
        KITTENS_TRY(make_tensor_map("d", kernel.d, problem.d));
    } else {
        kernel.d_view = problem.d;
    }
    kernel.a_scale = problem.a_scale;
    kernel.b_scale = problem.b_scale;
    kernel.k_steps = ceil_div(problem.k, gemm_scale_block);
    kernel.tiles = grid_schedule(ceil_div(problem.m, Config.tile_m * cluster_size), ceil_div(problem.n, Config.tile_n),
                                 problem.where.sms / cluster_size, 16 / cluster_size);
    return launch(kernel, problem.where.of(kernel.tiles.workers() * cluster_size));
}

}  // namespace detail

template <gemm_config Config>
status gemm(const gemm_arguments& arguments, const call_options& options = {}) {
    detail::gemm_problem problem;
    KITTENS_TRY(detail::check_gemm(arguments, options, problem));
    return detail::launch_gemm<Config>(problem);
}

}  // namespace kittens

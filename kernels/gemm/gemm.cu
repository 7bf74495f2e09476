// The compiled GEMM configurations, and the choice among them.
#include <kernels/common/prebuilt.cuh>
#include <kernels/gemm/launch.cuh>

namespace kittens {

namespace {
constexpr gemm_config prebuilt[] = {
    {.tile_m = 128, .tile_n = 256, .cluster_m = 2, .a_tma = false},
    {.tile_m = 128, .tile_n = 176, .out_cols = 176, .a_tma = false},
    {.tile_m = 64, .tile_n = 64, .out_cols = 64, .a_tma = false},
};
}  // namespace

status gemm(const gemm_arguments& arguments, const call_options& options) {
    detail::gemm_problem problem;
    KITTENS_TRY(detail::check_gemm(arguments, options, problem));
    return detail::run_cheapest<prebuilt>(
        [&](gemm_config c) {
            return c.cluster_m > problem.where.sms
                       ? 1e300
                       : ceil_div(int64_t{ceil_div(problem.m, c.tile_m * c.cluster_m)} * ceil_div(problem.n, c.tile_n),
                                  problem.where.sms / c.cluster_m) *
                             (c.tile_n * c.tile_m + 8192.0);
        },
        [&]<gemm_config Config>() { return detail::launch_gemm<Config>(problem); });
}

}  // namespace kittens

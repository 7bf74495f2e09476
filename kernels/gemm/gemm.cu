// The GEMM host call.
#include <kernels/common/prebuilt.cuh>
#include <kernels/gemm/choice.cuh>
#include <kernels/gemm/launch.cuh>

namespace kittens {

status gemm(const gemm_arguments& arguments, const call_options& options) {
    detail::gemm_problem problem;
    KITTENS_TRY(detail::check_gemm(arguments, options, problem));
    const auto cost = [&](gemm_config config) {
        return detail::estimated_cycles(config, problem.m, problem.n, problem.k, problem.where.sms);
    };
    return detail::run_cheapest<detail::prebuilt_gemm>(
        cost, [&]<gemm_config Config>() { return detail::launch_gemm<Config>(problem); });
}

}  // namespace kittens

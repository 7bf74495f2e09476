// The GEMM in a configuration, and with an epilogue, of the caller's choice, compiled in the caller's own source.
#pragma once

#include <kittens/kernels/gemm/host/check.cuh>
#include <kittens/kernels/gemm/host/start.cuh>

namespace kittens {

/// The arguments must be of this Kind. `epilogue` takes the place of bias, activation, residual and per-row scales.
template <gemm_config Config, gemm_kind Kind = gemm_kind{}, class Epilogue = no_epilogue>
status gemm(const gemm_arguments& arguments, const call_options& options = {}, const Epilogue& epilogue = {}) {
    kernels::gemm_problem problem;
    KITTENS_TRY(kernels::check_gemm(arguments, options, kernels::paired_epilogue<Epilogue>, problem));
    if (problem.kind != Kind) {
        return {status_code::invalid_argument, "arguments: they are %s; this kernel is %s",
                kernels::kind_name(problem.kind).text, kernels::kind_name(Kind).text};
    }
    const bool own_fp8 =
        problem.epilogue == kernels::epilogue_choice::requantize && !std::is_same_v<Epilogue, no_epilogue>;
    if (problem.epilogue != kernels::epilogue_choice::none && !own_fp8) {
        return kernels::refuse_argument(
            "arguments",
            "they ask for bias, an activation, a residual, per-row scales or an FP8 result; "
            "pass an epilogue that does it");
    }
    if (Config.cluster > 1 && kernels::splits_rows(problem.by)) {
        return kernels::refuse_argument("groups", "they divide the rows; that needs a configuration with cluster = 1");
    }
    return kernels::launch_gemm<Config, Kind>(problem, epilogue);
}

}  // namespace kittens

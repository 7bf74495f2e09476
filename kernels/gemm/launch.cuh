// The GEMM in a configuration, and with an epilogue, of the caller's choice, compiled in the caller's own source.
#pragma once

#include <kittens/kernels/gemm/check.cuh>
#include <kittens/kernels/gemm/start.cuh>

namespace kittens {

/// The arguments must be of this Kind. `epilogue` takes the place of bias, activation, residual and per-row scales.
template <gemm_config Config, gemm_kind Kind = gemm_kind{}, class Epilogue = no_epilogue>
status gemm(const gemm_arguments& arguments, const call_options& options = {}, const Epilogue& epilogue = {}) {
    detail::gemm_problem problem;
    KITTENS_TRY(detail::check_gemm(arguments, options, detail::paired_epilogue<Epilogue>, problem));
    if (problem.kind != Kind) {
        return {status_code::invalid_argument, "arguments: they are %s; this kernel is %s",
                detail::kind_name(problem.kind).text, detail::kind_name(Kind).text};
    }
    const bool own_fp8 =
        problem.epilogue == detail::epilogue_choice::requantize && !std::is_same_v<Epilogue, no_epilogue>;
    if (problem.epilogue != detail::epilogue_choice::none && !own_fp8) {
        return detail::refuse_argument("arguments",
                                       "they ask for bias, an activation, a residual, per-row scales or an FP8 result; "
                                       "pass an epilogue that does it");
    }
    if (Config.cluster > 1 && detail::splits_rows(problem.by)) {
        return detail::refuse_argument("groups", "they divide the rows; that needs a configuration with cluster = 1");
    }
    return detail::launch_gemm<Config, Kind>(problem, epilogue);
}

}  // namespace kittens

// The GEMM in a configuration, and with an epilogue, of the caller's choice, compiled in the caller's own source.
#pragma once

#include <kittens/kernels/gemm/device/kernel.cuh>
#include <kittens/kernels/gemm/host/check.cuh>
#include <kittens/kernels/gemm/host/start.cuh>

namespace kittens {

/// The arguments must be of this Kind. `epilogue` takes the place of bias, activation, residual and per-row scales.
template <gemm_config Config, gemm_kind Kind = gemm_kind{}, class Epilogue = no_epilogue>
status gemm(const gemm_arguments& arguments, const call_options& options = {}, const Epilogue& epilogue = {}) {
    constexpr kernels::gemm_key key{.config = Config, .kind = Kind, .paired = kernels::paired_epilogue<Epilogue>};
    if (arguments.packed_b.given())
        return kernels::refuse_argument("packed_b", "it is given; only the plain call takes it");
    kernels::gemm_problem problem;
    KITTENS_TRY(kernels::check_gemm(arguments, options, {.is_paired = key.paired, .summing = Kind.summing}, problem));
    if (problem.kind != Kind) {
        return {status_code::invalid_argument, "arguments: they are %s; this kernel is %s",
                kernels::kind_name(problem.kind).text, kernels::kind_name(Kind).text};
    }
    constexpr bool has_epilogue = !std::is_same_v<Epilogue, no_epilogue>;
    if (problem.has_standard_epilogue() || (Kind.d == dtype::e4m3 && !has_epilogue)) {
        return kernels::refuse_argument(
            "arguments",
            "they ask for bias, an activation, a residual, per-row scales, row weights or an FP8 result; "
            "pass an epilogue that does it");
    }
    if (const char* reason = kernels::why_unsuited(Config, problem))
        return {status_code::invalid_argument, "%s", reason};
    using kernel = kernels::gemm_kernel<key, Epilogue>;
    return kernels::start_gemm(problem, key, kernels::gemm_launcher::of<kernel>(epilogue), has_epilogue);
}

}  // namespace kittens

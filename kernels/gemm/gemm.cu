// The GEMM host call.
#include <kittens/kernels/gemm/check.cuh>
#include <kittens/kernels/gemm/cost.cuh>
#include <kittens/kernels/tuning/choices.cuh>

namespace kittens {

const detail::gemm_candidates& detail::prebuilt_gemms() {
    static const gemm_candidates all = [] {
        gemm_candidates list;
        for (const auto add : {add_block_scaled, add_tensor_scaled, add_sixteen_bit, add_fused}) add(list);
        return list;
    }();
    return all;
}

namespace {

const detail::gemm_candidate* cheapest_for(const detail::gemm_problem& problem) {
    const detail::gemm_candidate* cheapest = nullptr;
    double least = HUGE_VAL;
    const std::optional<gemm_config> tuned = detail::tuned_config(problem);
    for (const detail::gemm_candidate& candidate : detail::prebuilt_gemms()) {
        if (candidate.kind != problem.kind || candidate.epilogue != problem.epilogue) continue;
        const double cycles = detail::estimated_cycles(candidate.config, problem);
        if (candidate.config == tuned && cycles < HUGE_VAL) return &candidate;
        if (cycles < least) cheapest = &candidate, least = cycles;
    }
    return cheapest;
}

}  // namespace

const detail::gemm_candidate* detail::choose_candidate(gemm_problem& problem) {
    const gemm_candidate* const chosen = cheapest_for(problem);
    if (chosen != nullptr || problem.kind.summing != gemm_summing::direct || size_of(problem.kind.a) != 1)
        return chosen;
    problem.kind.summing = gemm_summing::promoted;  // fast_accum only permits the shorter sums
    return cheapest_for(problem);
}

status gemm(const gemm_arguments& arguments, const call_options& options) {
    detail::gemm_problem problem;
    KITTENS_TRY(detail::check_gemm(arguments, options, false, problem));
    const detail::gemm_candidate* const chosen = detail::choose_candidate(problem);
    if (chosen != nullptr) return chosen->start(problem);
    return {status_code::invalid_argument,
            "arguments: they are %s%s, which is not compiled in; build it with gemm<Config, Kind>",
            detail::kind_name(problem.kind).text,
            problem.epilogue == detail::epilogue_choice::none ? "" : ", with an epilogue"};
}

}  // namespace kittens

// The attention host call.
#include <kittens/kernels/attn/check.cuh>
#include <kittens/kernels/attn/cost.cuh>
#include <kittens/kernels/attn/scratch.cuh>
#include <kittens/kernels/tuning/choices.cuh>

namespace kittens {

const detail::attention_candidates& detail::prebuilt_attention() {
    static const attention_candidates all = [] {
        attention_candidates list;
        for (const auto add : {add_bf16_attention, add_fp16_attention, add_fp8_attention}) add(list);
        return list;
    }();
    return all;
}

status attention_workspace(const attention_arguments& arguments, size_t& bytes, const call_options& options) {
    detail::attention_problem problem;
    KITTENS_TRY(detail::check_attention(arguments, options, false, problem));
    bytes = detail::attention_scratch(problem, nullptr).layout.bytes();
    return {};
}

const detail::attention_candidate* detail::choose_candidate(const attention_problem& problem) {
    const std::optional<attention_config> tuned = tuned_config(problem);
    const attention_candidate* cheapest = nullptr;
    double least = HUGE_VAL;
    for (const attention_candidate& candidate : prebuilt_attention()) {
        if (candidate.kind != problem.kind || (problem.changes_scores() && !candidate.changes_scores)) continue;
        const double cycles = estimated_cycles(candidate.config, problem) * (candidate.changes_scores ? 1.05 : 1);
        if (candidate.config == tuned && cycles < HUGE_VAL) return &candidate;
        if (cycles < least) cheapest = &candidate, least = cycles;
    }
    return cheapest;
}

status attention(const attention_arguments& arguments, const call_options& options) {
    detail::attention_problem problem;
    KITTENS_TRY(detail::check_attention(arguments, options, true, problem));
    const detail::attention_candidate* const cheapest = detail::choose_candidate(problem);
    if (cheapest != nullptr) return cheapest->start(problem, options);
    return {status_code::invalid_argument,
            "arguments: their kind is not compiled in; build it with attention<Config, Kind>"};
}

}  // namespace kittens

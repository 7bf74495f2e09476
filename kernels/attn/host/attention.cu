// The attention host call.
#include <kittens/kernels/attn/host/check.cuh>
#include <kittens/kernels/attn/host/cost.cuh>
#include <kittens/kernels/attn/host/prebuilt/candidate.cuh>
#include <kittens/kernels/attn/host/scratch.cuh>
#include <kittens/kernels/registry/source.cuh>

namespace kittens {

const kernels::attention_candidates& kernels::prebuilt_attention() {
    static const attention_candidates all = [] {
        attention_candidates list;
        for (const auto add : {add_bf16_attention, add_fp16_attention, add_fp8_attention}) add(list);
        return list;
    }();
    return all;
}

status attention_workspace(const attention_arguments& arguments, size_t& bytes, const call_options& options) {
    kernels::attention_problem problem;
    KITTENS_TRY(kernels::check_attention(arguments, options, false, problem));
    bytes = kernels::attention_scratch(problem, nullptr).layout.bytes();
    return {};
}

kernels::tuning_line kernels::tuning_line_of(const attention_problem& problem) {
    const attention_batch& batch = problem.batch;
    return {{int(problem.kind.q), int(problem.kind.kv), problem.kind.paged, problem.window.right == 0},
            {batch.size, batch.queries.extent, batch.keys.extent, problem.heads, problem.kv_heads, problem.dim,
             problem.value_dim}};
}

const kernels::tuning_format& kernels::attention_tuning() {
    static constexpr const char* flags[] = {"0", "1"};
    const auto judge = [](const tuning_line& line) {
        const attention_kind kind{dtype(line.kind[0]), dtype(line.kind[1]), line.kind[2] != 0};
        return why_invalid(config_from<attention_config>(line.config), kind);
    };
    static const tuning_format format{
        "attn",
        {{"q", dtype_names}, {"kv", dtype_names}, {"paged", flags}, {"causal", flags}},
        {{"batch"}, {"queries"}, {"keys"}, {"heads"}, {"kv_heads"}, {"dim"}, {"value_dim"}},
        {{"tile_dim"}, {"tile_value_dim"}, {"tile_q"}, {"tile_k"}, {"stages"}, {"cluster"}},
        judge,
        [](const tuning_line& /*line*/) { return status{}; }};
    return format;
}

namespace {

std::optional<attention_config> tuned_config(const kernels::attention_problem& problem) {
    using namespace kernels;
    const auto [left, right] = problem.window;
    const bool windowed = left != sliding_window::unbounded || (right != sliding_window::unbounded && right != 0);
    if (!has_tuning() || !problem.where.fills_gpu) return {};
    if (windowed || problem.batch.queries.is_packed() || problem.changes_scores()) return {};
    const auto values = tuned_values(attention_tuning(), tuning_line_of(problem));
    return values ? std::optional(config_from<attention_config>(*values)) : std::nullopt;
}

}  // namespace

const kernels::attention_candidate* kernels::choose_candidate(const attention_problem& problem) {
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
    kernels::attention_problem problem;
    KITTENS_TRY(kernels::check_attention(arguments, options, true, problem));
    const kernels::attention_candidate* const cheapest = kernels::choose_candidate(problem);
    if (cheapest != nullptr) return cheapest->start(problem, options);
    return {status_code::invalid_argument,
            "arguments: their kind is not compiled in; build it with attention<Config, Kind>"};
}

}  // namespace kittens

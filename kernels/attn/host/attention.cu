// The attention host calls.
#include <kittens/kernels/attn/host/check.cuh>
#include <kittens/kernels/attn/host/kernels.cuh>
#include <kittens/kernels/attn/host/start.cuh>
#include <kittens/kernels/attn/mla/host/plan.cuh>

namespace kittens {
namespace kernels {
namespace {

bool can_run(const attention_key& key, const attention_problem& problem) {
    return key.serves(problem.kind) && (key.changes_scores || !problem.changes_scores()) &&
           key.config.head_dim >= problem.dim && key.config.value_dim >= problem.value_dim;
}

double cycles_of(const attention_key& key, const attention_problem& problem, bool can_split) {
    // The blocks of a cluster go in step, which wastes one's time on a causal diagonal.
    if (!can_run(key, problem) || (key.config.cluster > 1 && problem.is_ramp())) return HUGE_VAL;
    return best_strategy(problem, key.config, can_split).cycles * (key.changes_scores ? 1.01 : 1);
}

/// Bits depend on the kernel, so the choice must not depend on the batch, on where its keys lie, or on what has been
/// compiled since. It is the quickest for prefill.
double invariant_cycles(const attention_registry::entry& one, const attention_problem& problem) {
    const attention_key& key = one.key;
    if (!can_run(key, problem) || !one.is_prebuilt || !key.kind.paged) return HUGE_VAL;
    return step_cycles(key.config, key.kind) / (key.config.tile_q * key.config.tile_k) *
           (key.changes_scores ? 1.01 : 1);
}

const attention_registry::entry* tuned_kernel(const attention_problem& problem) {
    if (!has_tuning() || !problem.where.fills_gpu || problem.changes_scores() || problem.batch_invariant)
        return nullptr;
    const auto values = tuned_values(attention_tuning(), tuning_line_of(problem));
    if (!values) return nullptr;
    const auto config = config_from<attention_config>(*values);
    if (best_strategy(problem, config, false).cycles == HUGE_VAL) return nullptr;
    return attention_kernels().find(key_for(problem.kind, config));
}

attention_kind kind_of(const tuning_line& line) {
    return {dtype(line.kind[0]), dtype(line.kind[1]), line.kind[2] != 0};
}

/// The cheapest of all the configurations that have registers to spare, if it beats the kernels that there are.
std::optional<attention_config> better_config(const attention_problem& problem) {
    const bool can_split = split_slots(problem) > 0;
    const attention_kind kind = problem.kind;
    const int larger = widens(kind) ? std::max(problem.dim, problem.value_dim) : 0;
    const int dim = tile_dim_for(std::max(problem.dim, larger), kind);
    const int value_dim = tile_dim_for(std::max(problem.value_dim, larger), kind);
    std::optional<attention_config> best;
    double least = 0.98 * cycles_of(choose_kernel(problem, can_split).key, problem, can_split);
    for (const int tile_q : {64, 128, 192}) {
        for (const int tile_k : {128, 112, 96, 80, 64}) {
            for (const int cluster : {1, 2}) {
                attention_config config{dim, value_dim, tile_q, tile_k, 8, cluster};
                while (config.stages > 4 && why_invalid(config, kind) != nullptr) --config.stages;
                const int needed = 32 + (kind.kv == dtype::e4m3 || problem.changes_scores() ? 16 : 0);
                if (why_invalid(config, kind) != nullptr || spare_registers(config, kind) < needed) continue;
                const double cycles = cycles_of({kind, config, problem.changes_scores()}, problem, can_split);
                if (cycles < least) best = config, least = cycles;
            }
        }
    }
    return best;
}

}  // namespace

attention_registry& attention_kernels() {
    static attention_registry all{add_bf16_attention, add_fp16_attention, add_fp8_attention};
    return all;
}

attention_key key_for(attention_kind kind, attention_config config, bool changes_scores) {
    for (const attention_registry::entry& one : attention_kernels()) {
        const attention_key& key = one.key;
        if (key.serves(kind) && key.config == config && (key.changes_scores || !changes_scores)) return key;
    }
    return {kind, config, changes_scores};
}

const attention_registry::entry& choose_kernel(const attention_problem& problem, bool can_split) {
    if (const auto* const tuned = tuned_kernel(problem)) return *tuned;
    const attention_registry::entry* cheapest = nullptr;
    double least = HUGE_VAL;
    for (const attention_registry::entry& one : attention_kernels()) {
        const double cycles =
            problem.batch_invariant ? invariant_cycles(one, problem) : cycles_of(one.key, problem, can_split);
        if (cycles < least) cheapest = &one, least = cycles;
    }
    return *cheapest;  // every kind has a prebuilt kernel for the largest dimensions
}

status start_attention(const attention_problem& problem, const call_options& options, attention_config config,
                       const attention_kernel& kernel) {
    return attention_launch(problem, options, config).start(kernel);
}

status start_attention(const attention_problem& problem, const call_options& options, attention_config config,
                       const attention_strategy& strategy, const attention_kernel& kernel) {
    return attention_launch(problem, options, config, strategy).start(kernel);
}

tuning_line tuning_line_of(const attention_problem& problem) {
    const attention_batch& batch = problem.batch;
    // A window's sides count from 1, as 0 stands for none.
    const auto side = [](int keys) { return keys == sliding_window::unbounded ? 0 : keys + 1; };
    const bool causal = problem.window.right == 0;
    return {{int(problem.kind.q), int(problem.kind.kv), problem.kind.paged, causal, batch.queries.is_packed()},
            {batch.size, batch.queries.extent, batch.keys.extent, problem.heads, problem.kv_heads, problem.dim,
             problem.value_dim, side(problem.window.left), causal ? 0 : side(problem.window.right)}};
}

const tuning_format& attention_tuning() {
    static constexpr const char* flags[] = {"0", "1"};
    static const tuning_format format{
        .operation = "attn",
        .kind = {{"q", dtype_names}, {"kv", dtype_names}, {"paged", flags}, {"causal", flags}, {"packed", flags, 0}},
        .shape = {{"batch"},
                  {"queries"},
                  {"keys"},
                  {"heads"},
                  {"kv_heads"},
                  {"dim"},
                  {"value_dim"},
                  {"window", {}, 0},
                  {"window_right", {}, 0}},
        .config = {{"tile_dim"}, {"tile_value_dim"}, {"tile_q"}, {"tile_k"}, {"stages"}, {"cluster"}},
        .why_invalid =
            [](const tuning_line& line) {
                return why_invalid(config_from<attention_config>(line.config), kind_of(line));
            },
        .prepare =
            [](const tuning_line& line) {
                return attention_kernels().prepare(key_for(kind_of(line), config_from<attention_config>(line.config)));
            }};
    return format;
}

}  // namespace kernels

status attention_workspace(const attention_arguments& arguments, size_t& bytes, const call_options& options) {
    kernels::attention_problem problem;
    KITTENS_TRY(kernels::check_attention(arguments, options, false, problem));
    bytes = kernels::attention_scratch(problem, nullptr).layout.bytes();
    return {};
}

status prepare(const attention_arguments& arguments, const call_options& options) {
    kernels::attention_problem problem;
    KITTENS_TRY(kernels::check_attention(arguments, options, false, problem));
    if (problem.is_latent()) return kernels::prepare_mla(problem);
    if (problem.is_empty() || problem.batch_invariant) return {};
    const std::optional<attention_config> better = kernels::better_config(problem);
    if (!better) return {};
    return kernels::attention_kernels().prepare({problem.kind, *better, problem.changes_scores()});
}

status attention(const attention_arguments& arguments, const call_options& options) {
    kernels::attention_problem problem;
    KITTENS_TRY(kernels::check_attention(arguments, options, true, problem));
    if (problem.is_latent()) {
        const auto& chosen = kernels::choose_mla_kernel(problem);
        return kernels::start_mla(problem, options, chosen.key.config, chosen.kernel);
    }
    const auto& chosen = kernels::choose_kernel(problem, kernels::can_split(problem, options));
    return kernels::start_attention(problem, options, chosen.key.config, chosen.kernel);
}

}  // namespace kittens

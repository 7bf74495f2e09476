// The backward pass's host calls.
#include <kittens/kernels/attn/backward/host/plan.cuh>
#include <kittens/kernels/attn/backward/host/start.cuh>

namespace kittens {
namespace kernels {
namespace {

backward_key key_of(const backward_problem& problem, attention_backward_config config) {
    return backward_key_of(problem.kind.q, problem.changes_scores(), config);
}

/// A step's products in units of a column. Consumers that share their keys also share P, and write twice the dQ.
int cost_of(attention_backward_config config) {
    const backward_layout layout(config);
    return (3 * layout.head_dim + 2 * layout.value_dim) * (layout.shares_keys ? 4 : 3);
}

bool serves(attention_backward_config config, int dim, int value_dim) {
    return backward_layout(config).head_dim >= dim && backward_layout(config).value_dim >= value_dim;
}

/// The cheapest configuration for which `is_available` holds.
template <class Available>
attention_backward_config cheapest(const backward_problem& problem, Available is_available) {
    attention_backward_config best{256};
    for (const int dim : backward_dims) {
        for (const int value_dim : backward_dims) {
            const attention_backward_config config{dim, value_dim};
            if (!serves(config, problem.dim, problem.value_dim) || cost_of(config) >= cost_of(best)) continue;
            if (why_invalid_backward(problem.kind.q, config) == nullptr && is_available(config)) best = config;
        }
    }
    return attention_backward_config(backward_layout(best));
}

const char* why_invalid_line(const tuning_line& line) {
    const auto config = config_from<attention_backward_config>(line.config);
    if (const char* reason = why_invalid_backward(dtype(line.kind[0]), config)) return reason;
    return serves(config, line.shape[5], line.shape[6])
               ? nullptr
               : "tile_dim and tile_value_dim must be at least dim and value_dim";
}

}  // namespace

backward_registry& backward_kernels() {
    static backward_registry all{add_prebuilt_backward};
    return all;
}

const tuning_format& attention_backward_tuning() {
    static constexpr const char *masks[] = {"full", "causal", "window"}, *answers[] = {"no", "yes"};
    static const tuning_format format{
        .operation = "attn_backward",
        .kind = {{"dtype", dtype_names}, {"changes_scores", answers}, {"mask", masks}, {"packed", answers}},
        .shape = {{"batch"}, {"queries"}, {"keys"}, {"heads"}, {"kv_heads"}, {"dim"}, {"value_dim"}},
        .config =
            {{"tile_dim"}, {"tile_value_dim"}, {"tile_q"}, {"q_stages"}, {"dout_stages"}, {"k_stages"}, {"splits"}},
        .why_invalid = why_invalid_line,
        .prepare = [](const tuning_line& line) {
            const auto config = config_from<attention_backward_config>(line.config);
            return backward_kernels().prepare(backward_key_of(dtype(line.kind[0]), line.kind[1] != 0, config));
        }};
    return format;
}

tuning_line tuning_line_of(const backward_problem& problem) {
    const auto [left, right] = problem.window;
    const int mask = left != sliding_window::unbounded    ? 2
                     : right == 0                         ? 1
                     : right == sliding_window::unbounded ? 0
                                                          : 2;
    const attention_batch& batch = problem.batch;
    return {{int(problem.kind.q), int(problem.changes_scores()), mask, int(batch.queries.is_packed())},
            {batch.size, batch.queries.extent, batch.keys.extent, problem.heads, problem.kv_heads, problem.dim,
             problem.value_dim}};
}

attention_backward_config choose_config(const backward_problem& problem) {
    const auto is_registered = [&](attention_backward_config config) {
        return backward_kernels().find(key_of(problem, config)) != nullptr;
    };
    // A tuned choice depends on the whole batch, and the deterministic mode's bits must not.
    if (has_tuning() && problem.where.fills_gpu && !problem.deterministic) {
        const auto tuned = tuned_values(attention_backward_tuning(), tuning_line_of(problem));
        if (tuned && is_registered(config_from<attention_backward_config>(*tuned)))
            return config_from<attention_backward_config>(*tuned);
    }
    return cheapest(problem, is_registered);
}

status start_registered(const backward_problem& problem, const call_options& options, const backward_launchable& kernel,
                        attention_backward_config config) {
    return start_backward(problem, options, {kernel, config});
}

}  // namespace kernels

status attention_backward_workspace(const attention_arguments& forward, const attention_gradients& gradients,
                                    size_t& bytes, const call_options& options) {
    kernels::backward_problem problem;
    KITTENS_TRY(kernels::check_backward(forward, gradients, options, false, problem));
    bytes = kernels::backward_workspace_bytes(problem);
    return {};
}

status prepare(const attention_arguments& forward, const attention_gradients& gradients, const call_options& options) {
    kernels::backward_problem problem;
    KITTENS_TRY(kernels::check_backward(forward, gradients, options, false, problem));
    const attention_backward_config best = kernels::cheapest(problem, [](attention_backward_config) { return true; });
    return kernels::backward_kernels().prepare(kernels::key_of(problem, best));
}

status attention_backward(const attention_arguments& forward, const attention_gradients& gradients,
                          const call_options& options) {
    kernels::backward_problem problem;
    KITTENS_TRY(kernels::check_backward(forward, gradients, options, true, problem));
    const attention_backward_config config = kernels::choose_config(problem);
    return kernels::start_registered(
        problem, options, kernels::backward_kernels().find(kernels::key_of(problem, config))->kernel, config);
}

}  // namespace kittens

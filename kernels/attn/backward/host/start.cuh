// Lays a backward problem out in its workspace, and starts its kernels.
#pragma once

#include <kittens/kernels/attn/backward/device/parameters.cuh>
#include <kittens/kernels/attn/backward/device/planner.cuh>
#include <kittens/kernels/attn/backward/device/preprocess.cuh>
#include <kittens/kernels/attn/backward/host/problem.cuh>
#include <kittens/kernels/common/fill.cuh>
#include <kittens/kernels/registry/launchable.cuh>

namespace kittens::kernels {

using backward_launchable = launchable<backward_parameters>;

/// The most splits that a call of these sizes may use. Neither the configuration nor `max_sms` changes it.
inline int max_splits_of(const backward_problem& problem, int fixed_splits) {
    const attention_batch& batch = problem.batch;
    const int group = problem.heads / problem.kv_heads;
    const int64_t steps = int64_t{group} * ceil_div(batch.queries.extent, 64);
    const int64_t keys = !problem.deterministic   ? problem.tokens(batch.keys)
                         : batch.keys.is_packed() ? 0
                                                  : batch.keys.extent;
    if (group == 1 && problem.kv_heads * (keys / 128) >= backward_tiling::enough_tiles)
        return std::max(fixed_splits, 1);
    return static_cast<int>(clamp(steps / backward_tiling::least_steps(problem.deterministic),
                                  std::max(fixed_splits, 1), backward_tiling::most_splits));
}

/// The same calls measure the workspace and cut it up.
inline backward_workspace take_workspace(workspace_layout& layout, const backward_problem& problem, int fixed_splits) {
    if (!problem.has_queries()) return {};
    constexpr int rows = backward_workspace::strip_rows;
    backward_workspace space{};
    attention_batch& batch = space.batch = problem.batch;
    space.query_runs = token_runs::of(batch.queries, batch.size);
    space.key_runs = token_runs::of(batch.keys, batch.size);
    if (batch.queries.is_packed()) {
        for (token_axis* axis : {&batch.queries, &batch.keys}) {
            axis->starts = packed_view(layout.take<int>(batch.size + 1), {batch.size + 1});
        }
        space.plans = layout.take<sequence_plan>(batch.size);
    }
    const int max_splits = max_splits_of(problem, fixed_splits);
    const int64_t strips = int64_t{problem.heads} * 2 * space.query_runs.count;
    const int64_t key_slots = 2 * int64_t{problem.kv_heads} * space.key_runs.count;
    const auto take_sums = [&](int64_t count, int cols) {
        return gradient_sums{layout.take<float>(count * rows * cols), layout.take<int>(2 * count), cols};
    };
    space.queue = layout.take<backward_workspace::queue_counts>(1);
    space.tasks = layout.take<backward_task>(key_slots * max_splits);
    space.statistics = layout.take<float>(strips * 2 * rows);
    space.dq = take_sums(strips, problem.dim);
    space.dk = take_sums(max_splits > 1 ? key_slots : 0, problem.dim);
    space.dv = take_sums(max_splits > 1 ? key_slots : 0, problem.value_dim);
    return space;
}

inline size_t backward_workspace_bytes(const backward_problem& problem, int fixed_splits = 0) {
    workspace_layout layout;
    take_workspace(layout, problem, fixed_splits);
    return layout.bytes();
}

inline status fill_maps(const backward_problem& problem, const tile_shapes& tiles, backward_parameters& to) {
    using order = backward_parameters::tile_order;
    const auto make = [&](const char* name, sequence_map<any_tile>& map, const tensor& of, bool has_keys, order tile) {
        const token_axis& axis = has_keys ? problem.batch.keys : problem.batch.queries;
        return make_sequence_map(name, map, as_view<const void, 4>(of), axis, tiles.of[tile]);
    };
    KITTENS_TRY(make("q", to.q, problem.q, false, order::q_tile));
    KITTENS_TRY(make("k", to.k, problem.k, true, order::k_tile));
    KITTENS_TRY(make("v", to.v, problem.v, true, order::v_tile));
    KITTENS_TRY(make("dout", to.dout, problem.dout, false, order::dout_tile));
    KITTENS_TRY(make("dq", to.dq, problem.dq, false, order::out_tile));
    KITTENS_TRY(make("dk", to.dk, problem.dk, true, order::out_tile));
    KITTENS_TRY(make("dv", to.dv, problem.dv, true, order::out_tile));
    const int64_t pairs = int64_t{problem.heads} * to.space.query_runs.count;
    return make_tensor_map("workspace", to.statistics,
                           packed_view(to.space.statistics, {pairs, 4 * backward_workspace::strip_rows}),
                           tiles.of[order::statistics_tile]);
}

/// What the host must know of a kernel.
struct backward_choice {
    const backward_launchable& kernel;
    attention_backward_config config;
    /// Whether the workspace was measured for `config.splits`. If not, they are only a wish.
    bool has_room_for_splits = false;
    bool has_own_mask = false;
};

inline status start_backward(const backward_problem& problem, const call_options& options,
                             const backward_choice& choice) {
    const placement& where = problem.where;
    const attention_batch& batch = problem.batch;
    const backward_layout shape(choice.config);
    const int reserved_splits = choice.has_room_for_splits ? shape.splits : 0;
    workspace_layout layout(options.workspace);
    const backward_workspace space = take_workspace(layout, problem, reserved_splits);
    KITTENS_TRY(layout.check(options.workspace_bytes, "attention_backward_workspace"));
    const auto bits_of = [](const tensor& of) { return as_view<uint16_t, 4>(of); };
    if (!problem.has_queries()) {
        for (const tensor* gradient : {&problem.dq, &problem.dk, &problem.dv})
            KITTENS_TRY(fill_tensor(bits_of(*gradient), 0, where));
        return fill_tensor(problem.dsinks, 0, where);
    }

    const divisor group(problem.heads / problem.kv_heads);
    backward_parameters given{};
    given.space = space, given.group = group, given.window = problem.window, given.scores = problem.scores;
    given.scale = problem.scale, given.deterministic = problem.deterministic, given.fills_gpu = where.fills_gpu;
    const bool has_keys = batch.keys.extent > 0, is_packed = batch.keys.is_packed();
    if (has_keys) KITTENS_TRY(fill_maps(problem, choice.kernel.tiles, given));
    const backward_tiling tiling{
        shape.tile_q,         shape.tile_k, problem.kv_heads, group,
        problem.window,       where.sms,    shape.splits,     max_splits_of(problem, reserved_splits),
        problem.deterministic};
    const int splits =
        is_packed ? tiling.max_splits : tiling.splits_for(batch.queries.extent, batch.keys.extent, batch.size);
    const auto blocks_for = [&](int64_t work) { return where.of(static_cast<int>(clamp(work, 1, where.sms))); };
    const int64_t tiles = int64_t{problem.kv_heads} * space.key_runs.count * (token_runs::size / shape.tile_k);

    if (is_packed) KITTENS_TRY(launch(backward_planner{batch, space, tiling, where.fills_gpu}, where.of(1)));
    const backward_preprocess preprocess{space,
                                         tiling,
                                         splits,
                                         bits_of(problem.o),
                                         bits_of(problem.dout),
                                         bits_of(problem.dq),
                                         bits_of(problem.dk),
                                         bits_of(problem.dv),
                                         as_view<const float, 3>(problem.lse),
                                         problem.dlse,
                                         problem.kind.q,
                                         divisor(problem.heads),
                                         choice.has_own_mask,
                                         where.fills_gpu};
    KITTENS_TRY(launch(preprocess, blocks_for(int64_t{problem.heads} * 2 * space.query_runs.count + tiles / 32)));
    if (has_keys) KITTENS_TRY(choice.kernel.start(given, blocks_for(tiles * splits)));
    if (problem.dsinks.data == nullptr) return {};
    const auto statistics = packed_view(
        space.statistics, {problem.heads, 2 * int64_t{space.query_runs.count}, 2, backward_workspace::strip_rows});
    return launch(sink_gradient_kernel{statistics, problem.sinks, problem.dsinks}, blocks_for(problem.heads));
}

}  // namespace kittens::kernels

// The host's side of attention's schedule.
#pragma once

#include <kittens/kernels/attn/device/shares.cuh>
#include <kittens/kernels/attn/host/problem.cuh>

#include <numeric>

namespace kittens::kernels {

/// The fewest keys that repay the writing and merging of a part's results, for 64 rows.
inline constexpr int shortest_part_keys = 256;

inline bool needs_plan(const attention_problem& problem) {
    return problem.batch.queries.is_packed() || problem.kind.paged;
}

/// Room for the tasks of any tiling along `axis`, and for `slots` parts of split ones.
inline attention_plan take_plan(workspace_layout& layout, const attention_problem& problem, const token_axis& axis,
                                int slots = 0) {
    if (!needs_plan(problem)) return {};
    const int64_t tiles = problem.heads * (problem.tokens(axis) / 64 + problem.batch.size);
    attention_plan plan{.capacity = static_cast<int>(clamp(tiles + slots, 1, INT32_MAX))};
    plan.count = layout.take<attention_plan::counters>(1);
    plan.tasks = layout.take<attention_task>(plan.capacity);
    if (slots > 0) plan.split_tiles = layout.take<attention_task>(slots / 2);
    return plan;
}

/// For `workers` workers at most. `is_ramp` says that costs rise with the queries, or fall with the keys.
inline attention_schedule make_schedule(const attention_problem& problem, const attention_tiling& tiling,
                                        const attention_plan& plan, int workers, bool is_ramp) {
    attention_schedule schedule;
    schedule.batch = problem.batch;
    if (needs_plan(problem)) {
        schedule.plan = plan;
        schedule.workers = std::min(workers, plan.capacity);
        schedule.kind = attention_schedule::order::planned;
        return schedule;
    }
    const int rows = problem.batch.size * tiling.heads;
    const int cols = tiling.tiles({0, {0, problem.batch.queries.extent}, {0, problem.batch.keys.extent}});
    schedule.kind = is_ramp ? attention_schedule::order::ramp : attention_schedule::order::even;
    schedule.even = grid_schedule(rows, cols, workers);
    schedule.ramp = ramp_schedule(rows, cols, workers);
    schedule.heads = divisor(tiling.heads);
    schedule.mirror = is_ramp && tiling.by_keys ? cols - 1 : 0;
    schedule.workers = schedule.even.workers();
    return schedule;
}

inline int shortest_part_steps(const attention_tiling& tiling) {
    return shortest_part_keys * (tiling.tile == 64 ? 1 : 4) / tiling.step;
}

/// Equal shares suit a paged batch of about one tile for each sequence and KV head, whose steps are known in advance.
/// Any other gets no crews.
inline even_shares share_evenly(const attention_problem& problem, const attention_tiling& tiling,
                                const attention_schedule& schedule) {
    const attention_batch& batch = problem.batch;
    const attention_sequence longest{0, {0, batch.queries.extent}, {0, batch.keys.extent}};
    constexpr int most_queries = 512;  // keeps a causal prompt, whose tiles differ in cost, from hiding in the batch
    if (tiling.tile != even_shares::tile || batch.size > even_shares::most_sequences ||
        batch.queries.extent > most_queries ||
        problem.tokens(batch.queries) * tiling.rows_per_query > int64_t{batch.size} * tiling.tile ||
        1.0 * batch.size * tiling.heads * tiling.tiles(longest) * tiling.steps(longest) > INT32_MAX / 2) {
        return {};
    }
    // Crews of 8 read DRAM up to 9% faster than lone workers, which is worth leaving a few SMs idle.
    int crew_size = std::gcd(tiling.heads, 8);
    while (schedule.workers % crew_size > schedule.workers / 16) crew_size /= 2;
    return {tiling, schedule.workers / crew_size, crew_size,
            schedule.plan.split_tiles == nullptr ? 1 : shortest_part_steps(tiling)};
}

/// Starts the planner if the schedule needs one. A template so that only the sources that use it compile the kernel.
template <class Planner = attention_planner>
status start_planner(const attention_schedule& schedule, const attention_tiling& tiling, const placement& where) {
    if (schedule.kind != attention_schedule::order::planned) return {};
    return launch(
        Planner{schedule.batch, tiling, schedule.plan, schedule.workers, shortest_part_steps(tiling), where.fills_gpu},
        where.of(1));
}

}  // namespace kittens::kernels

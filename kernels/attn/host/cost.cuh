// A model of what each attention configuration costs on a shape.
#pragma once

#include <kittens/kernels/attn/host/scheduling.cuh>

#include <cmath>

namespace kittens::kernels {

/// Roughly the SM cycles that the call takes; infinite if the configuration cannot run it.
inline double estimated_cycles(attention_config config, const attention_problem& problem) {
    const bool may_share = !needs_plan(problem) && !problem.is_ramp() && problem.where.clusters_of(config.cluster) > 0;
    if (config.head_dim < problem.dim || config.value_dim < problem.value_dim) return HUGE_VAL;
    if (config.cluster > 1 && !may_share) return HUGE_VAL;
    if (problem.is_empty()) return 0;

    const int consumers = config.tile_q / 64, rows_per_tile = config.tile_q * config.cluster;
    // For each key, a warpgroup needs the tensor cores for dim / 16 cycles, and nearly 6 for its softmax. Two
    // warpgroups overlap one's softmax with the other's only in part, and one alone hardly at all.
    const double tensor_cycles = (config.head_dim + config.value_dim) * size_of(problem.kind.q) / 60.0;
    const double key_cycles = consumers == 1 ? tensor_cycles + 6 : std::max(tensor_cycles, consumers == 3 ? 5.9 : 7.1);
    const double sharing = config.cluster == 2 ? 0.98 : 1;  // fewer reads of L2 leave power for a faster clock
    const double step = consumers * config.tile_k * (key_cycles + tensor_cycles / 100) * sharing;
    const double between_tiles = consumers == 3 ? 3000 : 1200;

    // Of lengths that only the device knows, take the mean.
    const int batch = problem.batch.size, packed = problem.kind.paged ? problem.heads / problem.kv_heads : 1;
    const double queries = static_cast<double>(problem.tokens(problem.batch.queries)) / batch;
    const double keys = static_cast<double>(problem.tokens(problem.batch.keys)) / batch;
    const double most_keys = std::clamp<double>(problem.reach(rows_per_tile), 1, std::max(keys, 1.0));
    const auto tile_cycles = [&](double end_query) {
        const double seen = problem.is_ramp() ? end_query + keys - queries : keys;
        return between_tiles + step * std::ceil(std::clamp(seen, 1.0, most_keys) / config.tile_k);
    };
    const double tiles = 1.0 * batch * problem.heads / packed * std::ceil(queries * packed / rows_per_tile);
    const int workers = problem.where.clusters_of(config.cluster);
    const double waves = tiles / workers, longest = tile_cycles(queries);
    const double balanced = waves * (tile_cycles(std::min<double>(rows_per_tile, queries)) + longest) / 2;
    if (problem.kind.paged) return balanced;
    return problem.is_ramp() || needs_plan(problem) ? std::max(longest, balanced) : std::ceil(waves) * longest;
}

}  // namespace kittens::kernels

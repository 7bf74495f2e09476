// The ways in which a configuration can cut a problem into tiles.
#pragma once

#include <kittens/kernels/attn/device/parameters.cuh>
#include <kittens/kernels/attn/host/problem.cuh>

#include <array>
#include <numeric>

namespace kittens::kernels {

/// How many heads may share a tile: one; as many as fill it exactly; and as many as can.
inline std::array<int, 3> packing_choices(const attention_problem& problem) {
    if (problem.is_sparse()) return {64, 64, 64};  // a list serves a single query
    const int group = problem.heads / problem.kv_heads;
    int most = std::min(group, 64);
    while (problem.kv_heads > 1 && group % most != 0) --most;
    return {1, std::gcd(group, 64), most};
}

inline attention_tiling tiling_of(const attention_problem& problem, attention_config config, int packed_heads) {
    const int queries = config.tile_q / 64 * config.cluster * (64 / packed_heads);
    return {ceil_div(problem.heads, packed_heads), divisor(queries), divisor(config.tile_k), problem.reach(queries)};
}

/// The most tiles that there can be, which is when all packed sequences but one have a single query.
inline int64_t most_tiles(const attention_problem& problem, const attention_tiling& tiling) {
    const token_axis& queries = problem.batch.queries;
    const int64_t size = problem.batch.size, singles = std::min<int64_t>(size, queries.extent) - 1;
    if (!queries.is_packed()) return tiling.head_groups * size * tiling.tiles(queries.extent);
    return tiling.head_groups * (singles + tiling.tiles(static_cast<int>(queries.extent - singles)));
}

}  // namespace kittens::kernels

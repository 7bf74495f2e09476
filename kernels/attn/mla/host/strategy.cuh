// How a latent attention (MLA) call is cut into tasks.
#pragma once

#include <kittens/kernels/attn/host/cost.cuh>
#include <kittens/kernels/attn/mla/device/config.cuh>

#include <optional>

namespace kittens::kernels {

/// A tile costs the same however few of its rows are used, so the fewest tiles win.
inline int mla_packed_heads(const attention_problem& problem) {
    const int64_t queries = ceil_div<int64_t>(problem.tokens(problem.batch.queries), problem.batch.size);
    const auto tiles = [&](int heads) {
        return ceil_div(problem.heads, heads) * ceil_div<int64_t>(queries, 64 / heads);
    };
    const auto [one, exact, most] = packing_choices(problem);
    return std::min({most, exact, one}, [&](int a, int b) { return tiles(a) < tiles(b); });
}

/// Each sequence's tiles. Of a packed batch, only those that the total suggests.
inline int likely_mla_tiles(const attention_problem& problem) {
    const int64_t tokens = problem.tokens(problem.batch.queries);
    const attention_tiling tiling = tiling_of(problem, mla_tile, mla_packed_heads(problem));
    return tiling.head_groups * tiling.tiles(tokens % problem.batch.size == 0 ? int(tokens / problem.batch.size) : 1);
}

/// None if the configuration cannot run the problem. A cluster of 1 can run any.
inline std::optional<attention_strategy> mla_strategy(const attention_problem& problem, mla_config config) {
    if (problem.is_empty()) return attention_strategy{};
    const auto& [size, queries, keys] = problem.batch;
    const int workers = problem.where.clusters_of(config.cluster) * config.cluster, items = likely_mla_tiles(problem);
    attention_strategy result{.packed_heads = mla_packed_heads(problem),
                              .order = attention_schedule::order::planned,
                              .splits = split_slots(problem) > 0};
    const attention_tiling tiling = tiling_of(problem, mla_tile, result.packed_heads);
    const int64_t tiles = most_tiles(problem, tiling), steps = tiling.steps(keys.extent);
    result.parts = static_cast<int>(std::min(ceil_div<int64_t>(workers, tiles), steps));

    const bool can_share = size <= share_schedule::most_segments && tiles * steps < max_tiles;
    if (config.cluster > 1) {
        const bool has_pairs = (queries.is_packed() ? tiling.head_groups : items) % 2 == 0;
        if (!can_share || !has_pairs || workers == 0 || problem.is_sparse()) return {};
    } else {
        // Equal shares save the planner's launch, but take all of a sequence's tiles to see all of its keys.
        const int longest = queries.extent - (queries.is_packed() ? size - 1 : 0);
        if (!can_share || (problem.window.right == 0 && longest > 512) || (!result.splits && tiles > workers))
            return result;
    }

    // A group reads its keys from DRAM once, which is worth leaving a few SMs idle.
    result.order = attention_schedule::order::shares;
    result.reads_keys_once = true;
    result.group_size = config.cluster;
    for (int group = config.cluster; result.splits && group <= 12; group += config.cluster) {
        if (items % group == 0 && workers % group <= workers / 16) result.group_size = group;
    }
    result.groups = workers / result.group_size;
    return result;
}

}  // namespace kittens::kernels

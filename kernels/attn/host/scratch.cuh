// What the forward pass keeps in its workspace. It is the same for every configuration and variant.
#pragma once

#include <kittens/kernels/attn/host/tiling.cuh>

namespace kittens::kernels {

/// Splitting so few keys saves less than writing and merging the parts' results takes.
inline constexpr int most_unsplit_keys = 256;

/// A split tile has at least two, and the merging kernel a thread for each tile.
inline constexpr int most_split_slots = 1024;

inline int64_t rows_for_each_kv_head(const attention_problem& problem) {
    return int64_t{problem.batch.queries.extent} * (problem.heads / problem.kv_heads);
}

/// None if the keys are never split: many tiles balance without it, unless a few can have far more keys than the rest.
inline int split_slots(const attention_problem& problem) {
    const auto& [size, queries, keys] = problem.batch;
    if (problem.is_empty() || problem.batch_invariant) return 0;
    if (std::min(keys.extent, problem.reach(128)) <= most_unsplit_keys) return 0;
    const int64_t rows = rows_for_each_kv_head(problem);
    const int64_t tiles = ceil_div<int64_t>(rows, 128) * problem.kv_heads * (queries.is_packed() ? 1 : size);
    const bool may_be_uneven = problem.kind.paged || (keys.is_packed() && keys.extent / 2 > queries.extent);
    if (!may_be_uneven && tiles > (rows <= 128 ? 8 : 2) * problem.where.sms) return 0;
    return std::min((problem.is_latent() ? 2 : problem.has_tables() ? 6 : 4) * problem.where.sms, most_split_slots);
}

/// Of all the slots together.
inline int64_t split_rows(const attention_problem& problem) {
    if (problem.is_latent()) return split_slots(problem) * int64_t{64};
    return split_slots(problem) * std::min<int64_t>(rows_for_each_kv_head(problem), 128);
}

/// The rows of one slot.
inline int slot_rows(const attention_problem& problem, attention_config config, int packed_heads) {
    return std::min(config.tile_q / 64 * (64 / packed_heads), problem.batch.queries.extent) * packed_heads;
}

inline int usable_slots(const attention_problem& problem, int rows_in_each) {
    return static_cast<int>(std::min<int64_t>(split_slots(problem), split_rows(problem) / rows_in_each));
}

/// Whether a pass that transposes all of an FP8 V takes less time than it saves the producers.
inline bool transposes_first(const attention_problem& problem) {
    if (problem.kind.q != dtype::e4m3 || problem.has_tables()) return false;
    const int queries = std::min(problem.batch.queries.extent / (problem.is_ramp() ? 2 : 1), problem.reach(1));
    const int64_t reads = int64_t{queries} * (problem.heads / problem.kv_heads);
    const int64_t tiles = int64_t{problem.batch.size} * problem.kv_heads * ceil_div(problem.batch.keys.extent, 64);
    return reads >= (problem.value_dim > 128 ? 4096 : 8192) && tiles <= max_tiles;
}

struct attention_scratch {
    workspace_layout layout;
    attention_plan plan;
    attention_task* split_tiles = nullptr;
    /// For `split_results`.
    uint64_t* counters = nullptr;
    softmax_sum* totals = nullptr;
    float* outputs = nullptr;
    /// [batch, head, dim, key]; empty unless the call `transposes_first`.
    global_view<e4m3, 4> transposed_v{};

    attention_scratch(const attention_problem& problem, void* workspace) : layout(workspace) {
        if (problem.is_empty()) return;
        const int slots = split_slots(problem);
        if (problem.has_tables()) {
            int64_t tiles = 0;
            for (const int heads : packing_choices(problem)) {
                tiles = std::max(tiles, most_tiles(problem, tiling_of(problem, {.tile_q = 64}, heads)));
            }
            plan.head = layout.take<attention_plan::header>(1);
            plan.tasks = layout.take<attention_task>(std::min(tiles, max_tiles) + slots);
        }
        split_tiles = layout.take<attention_task>(slots / 2);
        counters = layout.take<uint64_t>(slots);
        totals = layout.take<softmax_sum>(split_rows(problem));
        outputs = layout.take<float>(split_rows(problem) * problem.value_dim);
        if (!transposes_first(problem)) return;
        const int64_t batch = problem.batch.size, keys = round_up(problem.batch.keys.extent, 128);
        transposed_v = packed_view(layout.take<e4m3>(batch * problem.kv_heads * problem.value_dim * keys),
                                   {batch, problem.kv_heads, problem.value_dim, keys});
    }
};

}  // namespace kittens::kernels

// What the forward pass keeps in its workspace. It is the same for every configuration and variant.
#pragma once

#include <kittens/kernels/attn/device/transposed_values.cuh>
#include <kittens/kernels/attn/host/scheduling.cuh>

namespace kittens::kernels {

struct attention_scratch {
    workspace_layout layout;
    attention_plan plan;
    /// The results of the parts of split tasks: [slot, row, dim] and [slot, row].
    global_view<float, 3> part_o;
    global_view<float, 2> part_lse;
    /// An FP8 V, transposed.
    global_view<e4m3, 4> panels;

    attention_scratch(const attention_problem& problem, void* workspace) : layout(workspace) {
        if (problem.is_empty()) return;
        const attention_batch& batch = problem.batch;
        const bool may_split =
            problem.kind.paged && std::min(batch.keys.extent, problem.reach(128)) > shortest_part_keys;
        const int slots = may_split ? attention_plan::slots_per_worker * problem.where.sms : 0;
        plan = take_plan(layout, problem, batch.queries, slots);
        const int64_t rows = std::min(int64_t{batch.queries.extent} * (problem.heads / problem.kv_heads), int64_t{128});
        part_o = packed_view(layout.take<float>(slots * rows * problem.value_dim), {slots, rows, problem.value_dim});
        part_lse = packed_view(layout.take<float>(slots * rows), {slots, rows});
        if (problem.kind.q != dtype::e4m3) return;
        const int64_t count = first_panel(batch.keys, batch.size, {batch.keys.extent, 0});
        panels = packed_view(layout.take<e4m3>(count * problem.kv_heads * problem.value_dim * value_panel),
                             {count, problem.kv_heads, problem.value_dim, value_panel});
    }
};

}  // namespace kittens::kernels

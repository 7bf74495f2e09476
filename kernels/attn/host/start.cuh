// From a problem and a kernel to its launches.
#pragma once

#include <kittens/kernels/attn/device/merge.cuh>
#include <kittens/kernels/attn/device/planner.cuh>
#include <kittens/kernels/attn/device/transpose.cuh>
#include <kittens/kernels/attn/host/cost.cuh>
#include <kittens/kernels/common/fill.cuh>
#include <kittens/kernels/registry/launchable.cuh>

namespace kittens::kernels {

using attention_kernel = launchable<attention_parameters>;

/// A dense call can do without its workspace, and then neither splits its keys nor transposes V first.
inline bool has_workspace(const call_options& options, const attention_scratch& scratch) {
    return options.workspace != nullptr && options.workspace_bytes >= scratch.layout.bytes();
}

inline bool can_split(const attention_problem& problem, const call_options& options) {
    return split_slots(problem) > 0 && (problem.has_tables() || has_workspace(options, {problem, nullptr}));
}

class attention_launch {
    using order = attention_schedule::order;

public:
    /// The configuration is the kernel's, and can run the problem.
    attention_launch(const attention_problem& problem, const call_options& options, attention_config config,
                     variant_traits variant = {})
        : attention_launch(problem, options, config,
                           best_strategy(problem, config, can_split(problem, options), variant)) {}

    attention_launch(const attention_problem& problem, const call_options& options, attention_config config,
                     const attention_strategy& strategy)
        : problem_(problem),
          config_(config),
          strategy_(strategy),
          scratch_(problem, options.workspace),
          workspace_bytes_(options.workspace_bytes),
          transposes_(!scratch_.transposed_v.empty() && has_workspace(options, scratch_)) {}

    status start(const attention_kernel& kernel) {
        const placement& where = problem_.where;
        if (problem_.has_tables() || strategy_.splits || transposes_) {
            KITTENS_TRY(scratch_.layout.check(workspace_bytes_, "attention_workspace"));
        }
        if (problem_.is_empty()) return write_empty_results();
        set_arguments();
        set_schedule();
        KITTENS_TRY(make_maps(kernel.tiles));
        if (transposes_) KITTENS_TRY(transpose_values(kernel.tiles));
        const attention_schedule& schedule = given_.schedule;
        if (schedule.kind == order::planned && !problem_.reuse_plan) {
            const attention_planner<> planner{schedule.batch,
                                              schedule.tiling,
                                              schedule.plan,
                                              schedule.split_tiles,
                                              schedule.workers,
                                              slots_,
                                              shortest_part_steps(config_),
                                              where.fills_gpu};
            KITTENS_TRY(launch(planner, where.of(1)));
        }
        KITTENS_TRY(kernel.start(given_, where.of(schedule.workers * config_.cluster)));
        if (!schedule.merges_later) return {};
        const int tiles = schedule.is_dealt() ? schedule.even.size() / strategy_.parts : slots_ / 2;
        const divisor pieces(given_.splits.pieces(slot_rows_));
        static_assert(most_split_slots <= 2 * split_merger<>::team::threads);
        const split_merger<> merger{schedule, given_.splits, given_.outputs, given_.packing,
                                    tiles,    pieces,        where.fills_gpu};
        return launch(merger, where.of(where.sms));
    }

private:
    /// For a call with no queries or no keys, of which TMA can make no map.
    status write_empty_results() const {
        KITTENS_TRY(fill_tensor(as_view<uint16_t, 4>(problem_.o), 0, problem_.where));
        const global_view<const float, 3> sinks{problem_.sinks.data, {}, {0, problem_.sinks.strides[0], 0}};
        return fill_tensor(as_view<float, 3>(problem_.lse), -infinity, problem_.where, sinks);
    }

    status transpose_values(const tile_shapes& tiles) {
        const global_view<e4m3, 4>& to = scratch_.transposed_v;
        value_transposer<> pass{};
        using tile = decltype(pass)::tile;
        KITTENS_TRY(make_tensor_map("v", pass.from, as_view<const e4m3, 4>(problem_.v)));
        KITTENS_TRY(make_tensor_map("workspace", pass.to, to));
        KITTENS_TRY(
            make_tensor_map("workspace", given_.transposed_v, to, tiles.of[attention_parameters::transposed_v_tile]));
        given_.has_transposed_v = true;
        pass.heads = divisor(problem_.kv_heads), pass.key_tiles = divisor(static_cast<int>(to.extents[3]) / tile::rows);
        pass.dim_tiles = divisor(ceil_div(problem_.value_dim, tile::cols));
        pass.tiles = problem_.batch.size * problem_.kv_heads * pass.key_tiles.value() * pass.dim_tiles.value();
        pass.fills_gpu = problem_.where.fills_gpu;
        return launch(pass, problem_.where.of(std::min(pass.tiles, problem_.where.sms)));
    }

    void set_arguments() {
        const int heads = strategy_.packed_heads;
        if (problem_.kind.paged) {
            given_.table = {problem_.page_table, divisor(int(problem_.k.extents[2])), int(problem_.k.extents[0])};
        }
        given_.packing = {problem_.heads, heads, divisor(64 / heads)};
        given_.heads_per_kv = divisor(problem_.heads / problem_.kv_heads);
        given_.window = problem_.window;
        given_.scale = problem_.scale;
        given_.fills_gpu = problem_.where.fills_gpu;
        given_.scores = problem_.scores;
        given_.q_descale = problem_.q_descale, given_.k_descale = problem_.k_descale,
        given_.v_descale = problem_.v_descale;
        given_.tasks_read_memory = problem_.has_tables() || given_.q_descale.data != nullptr ||
                                   given_.k_descale.data != nullptr || given_.v_descale.data != nullptr;
        given_.key_slots = problem_.key_slots;
        given_.sinks = problem_.sinks;
        given_.outputs = {as_view<uint16_t, 4>(problem_.o), as_view<float, 3>(problem_.lse),
                          problem_.o.type == dtype::fp16};
    }

    void set_schedule() {
        attention_schedule& to = given_.schedule;
        to.kind = strategy_.order;
        to.batch = problem_.batch;
        to.tiling = tiling_of(problem_, config_, strategy_.packed_heads);
        to.workers = problem_.where.clusters_of(config_.cluster);
        if (strategy_.splits) set_splits();
        if (to.kind == order::shares) {
            to.shares = share_schedule(strategy_.groups, strategy_.group_size,
                                       strategy_.splits ? shortest_part_steps(config_) : 1);
            to.workers = to.shares.workers(), slots_ = to.shares.slots();
            if (!strategy_.splits) to.tiling.reach = 1;  // a tile of one step is never cut
        } else if (to.kind == order::planned) {
            to.workers = static_cast<int>(std::min<int64_t>(to.workers, most_tiles(problem_, to.tiling) + slots_));
            to.plan = scratch_.plan;
            to.plan.signature = signature();
        } else {
            to.parts = divisor(strategy_.parts), to.tiles = divisor(to.tiling.tiles(to.batch.queries.extent));
            const int rows = to.batch.size * to.tiling.head_groups * strategy_.parts, cols = to.tiles.value();
            to.even = grid_schedule(rows, cols, to.workers);
            to.ramp = ramp_schedule(rows, cols, to.workers);
            to.head_groups = divisor(to.tiling.head_groups);
            to.workers = to.even.workers();
        }
    }

    void set_splits() {
        slot_rows_ = slot_rows(problem_, config_, strategy_.packed_heads);
        slots_ = usable_slots(problem_, slot_rows_);
        given_.splits = {scratch_.outputs, scratch_.totals,    scratch_.counters,
                         slot_rows_,       problem_.value_dim, strategy_.parts};
        given_.schedule.merges_later = strategy_.merges_later;
        given_.schedule.split_tiles = scratch_.split_tiles;
    }

    uint64_t signature() const {
        const attention_schedule& of = given_.schedule;
        uint64_t hash = 0x6B69'7474'656E'7321;
        for (const int value : {of.batch.size, of.batch.queries.extent, of.batch.keys.extent, of.tiling.head_groups,
                                of.tiling.queries.value(), of.tiling.reach, config_.tile_k, of.workers, slots_,
                                int(scratch_.layout.bytes() >> 8)}) {
            hash = (hash ^ hash >> 29 ^ static_cast<uint32_t>(value)) * 0x9E37'79B9'7F4A'7C15;
        }
        return hash;
    }

    status make_maps(const tile_shapes& tiles) {
        using all = attention_parameters;
        const token_axis& queries = problem_.batch.queries;
        const int heads = strategy_.packed_heads;
        KITTENS_TRY(make_sequence_map("q", given_.q, as_view<const void, 4>(problem_.q), queries, tiles.of[all::q_tile],
                                      heads));
        KITTENS_TRY(
            make_sequence_map("o", given_.o, as_view<void, 4>(problem_.o), queries, tiles.of[all::o_tile], heads));
        KITTENS_TRY(make_view("k", given_.k, problem_.k, tiles.of[all::k_tile]));
        return make_view("v", given_.v, problem_.v, tiles.of[all::v_tile]);
    }

    status make_view(const char* name, paged_view<any_tile>& view, const tensor& from, tile_shape tile) const {
        const auto keys = as_view<const void, 4>(from);
        KITTENS_TRY(problem_.kind.paged ? make_paged_view(name, view, keys, tile)
                                        : make_sequence_map(name, view.map, keys, problem_.batch.keys, tile));
        // Decoding reads a key once, so it should not push the tables and the partial results out of L2.
        if (strategy_.reads_keys_once) view.hint = cache_hint::evict_first;
        return {};
    }

    const attention_problem& problem_;
    attention_config config_;
    attention_strategy strategy_;
    attention_scratch scratch_;
    size_t workspace_bytes_;
    bool transposes_;
    attention_parameters given_{};
    int slots_ = 0, slot_rows_ = 0;
};

}  // namespace kittens::kernels

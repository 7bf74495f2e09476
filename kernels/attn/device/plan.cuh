// The kernel that lists the tasks of a batch whose lengths only the device knows, longest first.
#pragma once

#include <kittens/kernels/attn/device/sequences.cuh>

namespace kittens::kernels {

/// How sequences are cut into tasks. A task owns `tile` rows of one head, and steps along the other axis.
struct attention_tiling {
    int heads = 1, tile = 64, step = 64;
    /// Whether tasks own keys and step through queries, as in the backward pass.
    bool by_keys = false;
    /// More than 1 where the query heads that share a KV head are packed into the same tiles.
    int rows_per_query = 1;
    /// The most that one task steps through.
    int reach = INT32_MAX;

    KITTENS_HOST_DEVICE int tiles(const attention_sequence& of) const {
        return ceil_div(by_keys ? of.keys.length : of.queries.length * rows_per_query, tile);
    }
    KITTENS_HOST_DEVICE int steps(const attention_sequence& of) const {
        return ceil_div(clamp(by_keys ? of.queries.length : of.keys.length, 1, reach), step);
    }
};

/// From `from / whole` of the way through something to `to / whole`.
struct portion {
    int from, to, whole;

    KITTENS_DEVICE bool is_all() const { return to - from == whole; }

    /// The same portion of `count` things. Portions that meet give ranges that meet.
    KITTENS_DEVICE column_range of(int count) const {
        const float each = static_cast<float>(count) * fast::reciprocal(static_cast<float>(whole));
        const auto bound = [&](int at) {
            return at == whole ? count : clamp(static_cast<int>(fmaf(static_cast<float>(at), each, 0.5f)), 0, count);
        };
        return {bound(from), bound(to)};
    }
};

struct alignas(16) attention_task {
    attention_sequence sequence;
    int head, tile;
    /// Which of the keys that the tile sees are this task's. If not all, its result goes to a slot of the workspace.
    portion keys;
    int parts, slot;
};

/// What the planner writes in the workspace.
struct attention_plan {
    /// No plan fills more slots than this for each worker.
    static constexpr int slots_per_worker = 6;

    struct counters {
        int tasks, taken, split_tiles;
    };
    counters* count = nullptr;
    attention_task* tasks = nullptr;
    /// The first part of each tile that has several. If this is null, no tile is split.
    attention_task* split_tiles = nullptr;
    int capacity = 0;
};

struct attention_planner {
    using team = warps<32>;
    static constexpr int buckets = 64;

    struct claim {
        attention_sequence sequence;
        int parts, first_task, first_slot, first_split_tile;
    };
    struct shared {
        int steps, is_heavy, tasks, slots, split_tiles;
        int bucket_tasks[buckets], bucket_start[buckets];
        claim claims[team::threads];
    };

    attention_batch batch;
    attention_tiling tiling;
    attention_plan plan;
    int workers;
    /// The fewest steps that repay a partial result.
    int shortest_part;
    bool fills_gpu;

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (fills_gpu) allow_dependent_launch();
        const block all = this_block();
        const int me = all.thread();
        // Most batches have at most one sequence for each thread, which is then read only once.
        const attention_sequence own = me < batch.size ? batch[me] : attention_sequence{};
        const auto for_my_sequences = [&](auto&& visit) {
            for (int index = me; index < batch.size; index += team::threads) visit(index == me ? own : batch[index]);
        };
        if (me < buckets) memory.bucket_tasks[me] = 0;
        if (me == 0) memory.steps = memory.is_heavy = memory.tasks = memory.slots = memory.split_tiles = 0;
        sync(all);

        const int longest = plan.split_tiles == nullptr ? INT32_MAX : longest_part(memory, for_my_sequences);
        for_my_sequences([&](const attention_sequence& of) {
            atomic_add(&memory.bucket_tasks[bucket_of(of, longest)], tasks_of(of, longest));
        });
        sync(all);
        if (me < buckets) {
            int before = 0;
            KITTENS_UNROLL
            for (int other = 0; other < buckets; ++other) before += other < me ? memory.bucket_tasks[other] : 0;
            memory.bucket_start[me] = before;
            if (me == buckets - 1) plan.count->tasks = clamp(before + memory.bucket_tasks[me], 0, plan.capacity);
        }

        for (int first = 0; first < batch.size; first += team::threads) {
            sync(all);
            const int count = clamp(batch.size - first, 1, team::threads);
            if (me < count) memory.claims[me] = claim_for(first == 0 ? own : batch[first + me], longest, memory);
            sync(all);
            const int sharers = team::threads / clamp(count, 1, 64);
            for (int index = me / sharers; index < count; index += ceil_div(team::threads, sharers)) {
                list_tasks(memory.claims[index], me % sharers, sharers);
            }
        }
        if (me == 0) plan.count->taken = 0, plan.count->split_tiles = memory.split_tiles;
    }

private:
    KITTENS_DEVICE int tiles_of(const attention_sequence& of) const { return tiling.heads * tiling.tiles(of); }
    KITTENS_DEVICE int parts_of(const attention_sequence& of, int longest) const {
        return ceil_div(tiling.steps(of), longest);
    }
    KITTENS_DEVICE int tasks_of(const attention_sequence& of, int longest) const {
        return tiles_of(of) * parts_of(of, longest);
    }

    /// Four buckets for each doubling of the steps, from the most to the fewest.
    KITTENS_DEVICE int bucket_of(const attention_sequence& of, int longest) const {
        const float steps = static_cast<float>(tiling.steps(of)) / static_cast<float>(parts_of(of, longest));
        return clamp(buckets - 1 - static_cast<int>(4 * fast::log2(steps)), 0, buckets - 1);
    }

    /// A worker's share of the steps if that leaves one task for each at most; else a third of it, so that the last
    /// wave is short. The sums are of ints, so the parts, and with them the result's bits, are the same in every run.
    template <class ForMine>
    KITTENS_DEVICE int longest_part(shared& memory, ForMine& for_my_sequences) const {
        constexpr int heavy = 1 << 20;  // steps for one thread; so much work needs no splitting
        int64_t steps = 0;
        for_my_sequences([&](const attention_sequence& of) { steps += int64_t{tiles_of(of)} * tiling.steps(of); });
        if (steps > 0) atomic_add(steps < heavy ? &memory.steps : &memory.is_heavy, steps < heavy ? int(steps) : 1);
        sync(this_block());
        if (memory.is_heavy != 0) return INT32_MAX;
        const int share = ceil_div(memory.steps, workers), whole = clamp(share + share / 8, shortest_part, INT32_MAX);
        for_my_sequences([&](const attention_sequence& of) { atomic_add(&memory.tasks, tasks_of(of, whole)); });
        sync(this_block());
        const int third = ceil_div(share, attention_plan::slots_per_worker / 2);
        return memory.tasks <= workers ? whole : clamp(third, shortest_part, INT32_MAX);
    }

    KITTENS_DEVICE claim claim_for(const attention_sequence& of, int longest, shared& memory) const {
        const int parts = parts_of(of, longest), tiles = tiles_of(of);
        claim mine{of, parts, atomic_add(&memory.bucket_start[bucket_of(of, longest)], tiles * parts), 0, 0};
        if (parts > 1) {
            mine.first_slot = atomic_add(&memory.slots, tiles * parts);
            mine.first_split_tile = atomic_add(&memory.split_tiles, tiles);
        }
        return mine;
    }

    /// Heads go in bands of about two waves, whose inputs stay in L2, and a band's costliest causal tiles go first.
    KITTENS_DEVICE void list_tasks(const claim& of, int first, int stride) const {
        const int tiles = tiling.tiles(of.sequence);
        if (tiles <= 0) return;
        const int band = clamp(2 * workers / tiles, 1, tiling.heads);
        const int count = clamp(tiling.heads * tiles * of.parts, 0, plan.capacity - of.first_task);
        for (int index = first; index < count; index += stride) {
            const int whole = index / of.parts, part = index % of.parts;
            const int first_head = whole / (band * tiles) * band, within = whole % (band * tiles);
            const int height = clamp(tiling.heads - first_head, 1, band), rank = within / height;
            const attention_task task{.sequence = of.sequence,
                                      .head = first_head + within % height,
                                      .tile = tiling.by_keys ? rank : tiles - 1 - rank,
                                      .keys = {part, part + 1, of.parts},
                                      .parts = of.parts,
                                      .slot = of.first_slot + index};
            plan.tasks[of.first_task + index] = task;
            if (of.parts > 1 && part == 0) plan.split_tiles[of.first_split_tile + whole] = task;
        }
    }
};

}  // namespace kittens::kernels

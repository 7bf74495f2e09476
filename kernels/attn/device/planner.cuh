// The kernel that lists the tasks of a batch whose lengths only the device knows.
#pragma once

#include <kittens/kernels/attn/device/schedule.cuh>

namespace kittens::kernels {

/// A template so that only the sources that launch it compile it.
template <class Team = warps<32>>
struct attention_planner {
    using team = Team;
    /// Tasks are sorted into this many classes of length in each queue.
    static constexpr int classes = 64;

    struct claim {
        attention_sequence sequence;
        int parts, first_task, first_slot, first_split_tile;
    };
    struct shared {
        int falls, sequences, steps[2], is_heavy, tasks, slots, split_tiles;
        int class_tasks[2 * classes], class_start[2 * classes];
        claim claims[team::threads];
    };

    attention_batch batch;
    attention_tiling tiling;
    attention_plan plan;
    /// Room for `slots / 2`.
    attention_task* split_tiles;
    /// With no slots, no tile is split.
    int workers, slots;
    /// The fewest steps that repay a partial result.
    int shortest_part;
    bool fills_gpu;

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (fills_gpu) allow_dependent_launch();
        const block all = this_block();
        const int me = all.thread();
        // Most batches have at most one sequence for each thread, which is then read only once.
        const attention_sequence own = me < batch.size ? batch[me] : attention_sequence{};
        if (me < 2 * classes) memory.class_tasks[me] = 0;
        if (me == 0) memory.falls = memory.steps[0] = memory.steps[1] = memory.is_heavy = 0;
        if (me == 0) memory.tasks = memory.slots = memory.split_tiles = 0;
        const int size = sequences_in_order(memory);
        const auto for_my_sequences = [&](auto&& visit) {
            for (int index = me; index < size; index += team::threads) visit(index == me ? own : batch[index]);
        };

        const int longest = longest_part(memory, for_my_sequences);
        for_my_sequences([&](const attention_sequence& of) {
            atomic_add(&memory.class_tasks[class_of(of, longest)], tiles_of(of) * parts_of(of, longest));
        });
        sync(all);
        if (me < 2 * classes) {
            int before = 0;
            KITTENS_UNROLL
            for (int other = 0; other < 2 * classes; ++other) before += other < me ? memory.class_tasks[other] : 0;
            memory.class_start[me] = before;
        }
        sync(all);
        if (me == 0) write_header(memory);

        for (int first = 0; first < size; first += team::threads) {
            sync(all);
            const int count = clamp(size - first, 1, team::threads);
            if (me < count) memory.claims[me] = claim_for(first == 0 ? own : batch[first + me], longest, memory);
            sync(all);
            int sharers = team::threads;  // of one sequence's tasks
            while (sharers > 16 && sharers * count > team::threads) sharers /= 2;
            for (int index = me / sharers; index < count; index += team::threads / sharers) {
                list_tasks(memory.claims[index], me % sharers, sharers);
            }
        }
        for (int index = memory.split_tiles + me; split_tiles != nullptr && index < slots / 2; index += team::threads) {
            split_tiles[index].part.parts = 1;
        }
    }

private:
    KITTENS_DEVICE int tiles_of(const attention_sequence& of) const {
        return tiling.head_groups * tiling.tiles(of.queries.length);
    }
    KITTENS_DEVICE int parts_of(const attention_sequence& of, int longest) const {
        return ceil_div(tiling.steps(of.keys.length), longest);
    }
    KITTENS_DEVICE int queue_of(const attention_sequence& of) const {
        return of.queries.length <= tiling.queries.value() ? 1 : 0;
    }

    /// Four classes for each doubling of the steps, from the most to the fewest.
    KITTENS_DEVICE int class_of(const attention_sequence& of, int longest) const {
        const float steps = float(tiling.steps(of.keys.length)) / float(parts_of(of, longest));
        return queue_of(of) * classes + clamp(classes - 1 - static_cast<int>(4 * fast::log2(steps)), 0, classes - 1);
    }

    /// All of them, unless cu_seqlens_q falls. Those after a fall could overlap, and so have more tasks than the plan
    /// has room for.
    KITTENS_DEVICE int sequences_in_order(shared& memory) const {
        const auto falls_at = [&](int index) {
            return batch.queries.starts[{index + 1}] < batch.queries.starts[{index}];
        };
        const block all = this_block();
        bool falls = false;
        for (int index = all.thread(); batch.queries.is_packed() && index < batch.size; index += team::threads) {
            falls |= falls_at(index);
        }
        sync(all);
        if (falls) atomic_add(&memory.falls, 1);
        sync(all);
        int size = memory.falls == 0 ? batch.size : 0;
        while (size < batch.size && !falls_at(size)) ++size;
        return size;
    }

    /// A worker's share of the steps if that leaves one task for each at most; else as short as the slots allow, so
    /// that the last wave is short. The sums are of ints, so the parts, and the result's bits, are the same in every
    /// run.
    template <class ForMine>
    KITTENS_DEVICE int longest_part(shared& memory, ForMine& for_my_sequences) const {
        constexpr int heavy = 1 << 19;  // steps for one thread; so much work needs no splitting
        int64_t prefill = 0, decoding = 0;
        for_my_sequences([&](const attention_sequence& of) {
            (queue_of(of) == 0 ? prefill : decoding) += int64_t{tiles_of(of)} * tiling.steps(of.keys.length);
        });
        if (prefill > 0) atomic_add(&memory.steps[0], static_cast<int>(clamp(prefill, 0, heavy)));
        if (decoding > 0) atomic_add(&memory.steps[1], static_cast<int>(clamp(decoding, 0, heavy)));
        if (prefill + decoding >= heavy) atomic_add(&memory.is_heavy, 1);
        sync(this_block());
        if (memory.is_heavy != 0 || slots == 0) return INT32_MAX;
        const int steps = memory.steps[0] + memory.steps[1], share = ceil_div(steps, workers);
        const int whole = clamp(share + share / 8, shortest_part, INT32_MAX);
        for_my_sequences(
            [&](const attention_sequence& of) { atomic_add(&memory.tasks, tiles_of(of) * parts_of(of, whole)); });
        sync(this_block());
        return memory.tasks <= workers ? whole : clamp(ceil_div(steps, slots / 2), shortest_part, INT32_MAX);
    }

    /// Decoding gets a little less than its share of the workers, so that its short tasks fill the end.
    KITTENS_DEVICE void write_header(const shared& memory) const {
        const int prefill = memory.class_start[classes], last = 2 * classes - 1;
        const float share = float(memory.steps[1]) / (float(memory.steps[0]) + float(memory.steps[1]) + 1);
        *plan.head = {plan.signature,
                      {prefill, memory.class_start[last] + memory.class_tasks[last] - prefill},
                      {},
                      static_cast<int>(0.85f * share * float(workers))};
    }

    KITTENS_DEVICE claim claim_for(const attention_sequence& of, int longest, shared& memory) const {
        const int parts = parts_of(of, longest), tiles = tiles_of(of);
        claim mine{of, parts, atomic_add(&memory.class_start[class_of(of, longest)], tiles * parts), 0, 0};
        if (parts > 1) {
            mine.first_slot = atomic_add(&memory.slots, tiles * parts);
            mine.first_split_tile = atomic_add(&memory.split_tiles, tiles);
        }
        return mine;
    }

    /// Heads go in bands of about two waves, whose inputs stay in L2, and a band's costliest causal tiles go first.
    KITTENS_DEVICE void list_tasks(const claim& of, int first, int stride) const {
        const int tiles = tiling.tiles(of.sequence.queries.length), groups = tiling.head_groups;
        if (first >= groups * tiles * of.parts) return;
        const int band = clamp(2 * workers / tiles, 1, groups);
        for (int index = first; index < groups * tiles * of.parts; index += stride) {
            const int whole = index / of.parts, part = index % of.parts, slot = of.first_slot + index - part;
            const int first_group = whole / (band * tiles) * band, within = whole % (band * tiles);
            const int height = clamp(groups - first_group, 1, band);
            const attention_task task{of.sequence,
                                      first_group + within % height,
                                      tiles - 1 - within / height,
                                      {part, of.parts, part, part + 1, of.parts, slot, slot}};
            plan.tasks[of.first_task + index] = task;
            if (of.parts > 1 && part == 0 && split_tiles != nullptr) split_tiles[of.first_split_tile + whole] = task;
        }
    }
};

}  // namespace kittens::kernels

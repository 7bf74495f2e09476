// Decoding's schedule: the batch's steps are laid end to end, and each worker finds its equal share with no planner.
#pragma once

#include <kittens/kernels/attn/device/schedule.cuh>

namespace kittens::kernels {

/// A crew is workers that take the same steps of adjacent heads, and so read adjacent memory at about the same time.
/// The steps go by sequence, then by a crew's heads, then by tile.
struct even_shares {
    /// Each of the producer's threads looks at one.
    static constexpr int most_sequences = 128;
    /// Decoding's; kernels with taller tiles leave this schedule out.
    static constexpr int tile = 64;

    /// In shared memory.
    struct progress {
        int steps[most_sequences];
        int share, left;
        /// The next step, counted from the start of `sequence`.
        int sequence, step;
    };

    attention_tiling tiling;
    /// 0 if the call has a plan instead.
    int crews = 0;
    int crew_size = 1, shortest_part = 1;

    KITTENS_HOST_DEVICE int workers() const { return crews * crew_size; }

    KITTENS_DEVICE void find_mine(warpgroup wg, const attention_schedule& of, progress& mine) const {
        const int me = wg.thread();
        int own = 0;
        if (me < of.batch.size) {
            const attention_sequence sequence = of.batch[me];
            own = tiling.heads / crew_size * tiling.tiles(sequence) * steps_of(of, sequence);
        }
        mine.steps[me] = own;
        sync(wg);
        constexpr int together = 16;  // loads in flight
        int before = 0, total = 0;
        for (int first = 0; first < of.batch.size; first += together) {
            KITTENS_UNROLL
            for (int i = 0; i < together; ++i) {
                total += mine.steps[first + i];
                before += first + i < me ? mine.steps[first + i] : 0;
            }
        }
        const int share = clamp(ceil_div(total, crews), shortest_part, INT32_MAX), start = crew() * share;
        if (start >= before && start < before + own) mine.sequence = me, mine.step = start - before;
        if (me == 0) {
            mine.share = share, mine.left = clamp(total - start, 0, share);
            if (of.plan.split_tiles != nullptr) of.plan.split_tiles[worker()] = {};
        }
        sync(wg);
    }

    /// False once there is none left. Only a share's first and last tasks can be parts: a tile's first part goes to
    /// its worker's slot, and any other `workers()` slots further on.
    KITTENS_DEVICE bool next(const attention_schedule& of, progress& mine, attention_task& task) const {
        if (mine.left == 0) return false;
        while (mine.step == mine.steps[mine.sequence]) ++mine.sequence, mine.step = 0;
        const attention_sequence sequence = of.batch[mine.sequence];
        const int steps = steps_of(of, sequence), tiles = tiling.tiles(sequence);
        const int whole = mine.step / steps, from = mine.step % steps, to = clamp(from + mine.left, 0, steps);
        mine.step += to - from, mine.left -= to - from;
        const int member = worker() % crew_size;
        task = {.sequence = sequence,
                .head = whole / tiles * crew_size + member,
                .tile = whole % tiles,
                .keys = {from, to, steps},
                .parts = 1 + ceil_div(steps - to, mine.share),
                .slot = member * crews + crew() + (from > 0 ? workers() : 0)};
        if (from == 0 && to < steps) of.plan.split_tiles[worker()] = task;
        return true;
    }

private:
    static KITTENS_DEVICE int worker() { return this_block().index().x; }
    KITTENS_DEVICE int crew() const { return worker() / crew_size; }

    /// A tile that has nowhere to leave parts counts as one step.
    KITTENS_DEVICE int steps_of(const attention_schedule& of, const attention_sequence& sequence) const {
        return of.plan.split_tiles == nullptr ? 1 : tiling.steps(sequence);
    }
};

}  // namespace kittens::kernels

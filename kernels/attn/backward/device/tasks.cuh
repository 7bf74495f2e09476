// How the backward pass cuts its work into tasks, and the order in which blocks take them.
//
// A step is one block of queries of one head. A KV head's steps are numbered from the last block down, and within a
// block through the group's heads. A task owns one tile of keys, and takes the steps whose queries see them. To balance
// the work, a tile may be split into n tasks: split i takes the steps that leave i when divided by n.
#pragma once

#include <kittens/kittens.cuh>

namespace kittens::kernels {

/// The producer copies it through its registers, which would not hold more.
struct alignas(16) backward_task {
    attention_sequence sequence;
    int kv_head, first_key;
    /// Its steps go from `first_step` by `splits`, and meet `end_step` exactly.
    int first_step, end_step;
    uint16_t split, splits;
    /// The steps in which the window hides nothing.
    column_range unmasked;
};

/// How one sequence is split, and where its tasks start in the queue. A dense batch has one for all its sequences.
struct sequence_plan {
    int splits, first_task;
};

struct backward_tiling {
    /// More would each wait longer for their turn to add up dK and dV than they work.
    static constexpr int most_splits = 64;
    /// With this many tiles of keys, ungrouped heads are never split, and need no sums of dK and dV in the workspace.
    static constexpr int enough_tiles = 1024;
    /// What the deterministic mode plans for, whatever the call has.
    static constexpr int nominal_sms = 132;

    int tile_q, tile_k, kv_heads;
    divisor group;
    sliding_window window;
    int sms;
    /// 0 leaves the choice to `splits_for`.
    int fixed_splits;
    /// What the workspace has room for.
    int max_splits;
    bool deterministic;

    /// A split's least length. The deterministic mode splits a sequence alike in any batch, so it must cost little
    /// there.
    static KITTENS_HOST_DEVICE int least_steps(bool deterministic) { return deterministic ? 32 : 4; }

    KITTENS_HOST_DEVICE int tiles_of(int keys) const { return ceil_div(keys, tile_k); }

    /// The steps of a whole tile, before any split.
    KITTENS_HOST_DEVICE column_range steps_of(int queries, int keys, int tile) const {
        const int first_key = tile * tile_k, last_key = clamp(first_key + tile_k, 1, keys) - 1;
        const column_range seeing{seen_by(first_key, queries, keys).begin, seen_by(last_key, queries, keys).end};
        if (seeing.begin >= seeing.end) return {0, 0};
        return steps_in(queries, {seeing.begin / tile_q, ceil_div(seeing.end, tile_q)});
    }

    /// The lengths of a sequence's tiles, in steps, from three samples.
    struct lengths {
        int shortest, mean, longest;
        KITTENS_HOST_DEVICE bool are_even() const { return mean >= longest - longest / 5; }
    };
    KITTENS_HOST_DEVICE lengths lengths_of(int queries, int keys) const {
        lengths found{INT32_MAX, 0, 0};
        int64_t sum = 0;
        for (int sample = 0; sample < 3; ++sample) {
            const column_range steps = steps_of(queries, keys, (tiles_of(keys) - 1) * sample / 2);
            const int length = steps.end - steps.begin;
            found = {clamp(length, 0, found.shortest), 0, clamp(length, found.longest, INT32_MAX)};
            sum += sample == 1 ? 2 * int64_t{length} : length;
        }
        return {found.shortest, static_cast<int>(sum / 4), found.longest};
    }

    /// The split that ends soonest if the GPU has `copies` of the sequence to do.
    KITTENS_HOST_DEVICE int splits_for(int queries, int keys, int copies) const {
        if (fixed_splits > 0 || keys == 0) return clamp(fixed_splits, 1, max_splits);
        const int64_t tiles = int64_t{deterministic ? 1 : copies} * kv_heads * tiles_of(keys);
        if (group.value() == 1 && tiles >= enough_tiles) return 1;
        const lengths steps = lengths_of(queries, keys);
        const int most = clamp(steps.longest / least_steps(deterministic), 1, max_splits);
        const int64_t workers = deterministic ? nominal_sms : sms;
        // A task's queries and their sums must stay in L2 until the next tile's task comes by.
        int best = clamp(clamp(steps.longest / 256, 1, group.value()), 1, most);
        int64_t least_time = INT64_MAX;
        for (int splits = best; splits <= most; splits += 1 + splits / 8) {
            const int overhead = splits == 1 ? 1 : 3, longest = ceil_div(steps.longest, splits) + overhead;
            const int64_t tasks = tiles * splits;
            int64_t time = longest * ceil_div(tasks, workers);
            if (!steps.are_even() && tasks > workers) {
                const int64_t share = (tiles * steps.mean + tasks * overhead) / workers;
                time = (share > longest ? share : longest) + steps.shortest / splits / 2;
            }
            time += splits;  // they take turns to add up dK and dV
            if (time + time / 64 < least_time) best = splits, least_time = time;
            if (time > 64 * int64_t{longest}) break;
        }
        return best;
    }

    /// A task's place among those of its plan, which form a grid: a column for each tile, and a row for each split of
    /// each KV head. `later` tasks follow them in the queue.
    ///
    /// Rows go in bands, column by column. A task adds to dQ after the one to its left, so bands are tall enough for
    /// the two to start about two steps apart, and no taller, or their queries would leave L2 in between. Where columns
    /// shorten, as under a causal mask, the last band is taller still, which leaves the shortest tasks for the end.
    KITTENS_HOST_DEVICE int place_of(position task, int rows, int queries, int keys, int splits, int later) const {
        const lengths steps = lengths_of(queries, keys);
        const int cols = tiles_of(keys), length = steps.mean / splits + 1;
        const int band = clamp((2 * sms + length / 2) / length, 1, rows);
        const int tail = steps.are_even() ? 0 : clamp(ceil_div(clamp(2 * sms - later, 0, INT32_MAX), cols), 0, rows);
        const int first_row = task.row >= rows - tail ? rows - tail : task.row / band * band;
        const int height = task.row >= rows - tail ? tail : clamp(rows - tail - first_row, 1, band);
        return first_row * cols + task.col * height + task.row - first_row;
    }

    KITTENS_DEVICE backward_task task_of(const attention_sequence& sequence, int kv_head, int tile, int split,
                                         int splits) const {
        const int queries = sequence.queries.length, keys = sequence.keys.length, first_key = tile * tile_k;
        const column_range steps = steps_of(queries, keys, tile);
        const auto mine_from = [&](int step) { return step + (split + splits - step % splits) % splits; };
        backward_task task{sequence,        kv_head,          first_key, mine_from(steps.begin), mine_from(steps.end),
                           uint16_t(split), uint16_t(splits), {0, 0}};
        if (first_key + tile_k <= keys) {
            // Queries past the end need no mask, as their probabilities are 0.
            const int begin = seen_by(first_key + tile_k - 1, queries, keys).begin;
            const int end = seen_by(first_key, queries, keys).end;
            task.unmasked =
                steps_in(queries, {ceil_div(begin, tile_q), (end == queries ? end + tile_q - 1 : end) / tile_q});
        }
        return task;
    }

private:
    KITTENS_HOST_DEVICE column_range seen_by(int key, int queries, int keys) const {
        return score_rules<>{window, {}}.seen_by(key, queries, keys);
    }
    KITTENS_HOST_DEVICE column_range steps_in(int queries, column_range blocks) const {
        const int all = ceil_div(queries, tile_q);
        return {(all - blocks.end) * group.value(), (all - blocks.begin) * group.value()};
    }
};

}  // namespace kittens::kernels

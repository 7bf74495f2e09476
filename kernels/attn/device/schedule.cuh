// How attention is cut into tasks, and the order in which workers take them.
#pragma once

#include <kittens/kittens.cuh>

namespace kittens::kernels {

/// A tile has `queries` adjacent queries of one group of heads, and steps through its keys.
struct attention_tiling {
    int head_groups = 1;
    divisor queries, keys_per_step;
    /// The most keys that a tile sees.
    int reach = INT32_MAX;

    KITTENS_HOST_DEVICE int tiles(int query_count) const { return (query_count + queries.value() - 1) / queries; }
    KITTENS_HOST_DEVICE int steps(int keys) const { return (clamp(keys, 1, reach) - 1) / keys_per_step + 1; }
};

struct alignas(16) attention_task {
    attention_sequence sequence;
    int head_group, tile;
    split_part part;
};

/// What the planner leaves in the workspace: two queues of tasks, each longest first. Prefill is bound by arithmetic
/// and decoding by memory, so some workers start on each, and a mixed step keeps both busy.
struct attention_plan {
    struct header {
        /// A hash of all that the plan was made for, but the lengths.
        uint64_t signature;
        /// Of prefill, and of decoding.
        int tasks[2], taken[2];
        int decoding_workers;
    };
    header* head = nullptr;
    attention_task* tasks = nullptr;
    uint64_t signature = 0;

    KITTENS_DEVICE bool is_valid() const {
        require(head->signature == signature, "reuse_plan", 1, "the workspace must hold a plan for the same shapes");
        return head->signature == signature;
    }
};

struct attention_schedule {
    /// Tiles whose costs the host knows are dealt out evenly, or as a ramp under a causal mask. Decoding is cut into
    /// equal shares. Anything else is planned by an earlier launch, and taken by whichever worker is free.
    enum class order { even, ramp, shares, planned };

    order kind = order::even;
    int workers = 0;
    attention_batch batch;
    attention_tiling tiling;
    /// A row for each part of each group of heads of each sequence, and a column for each tile.
    grid_schedule even;
    ramp_schedule ramp;
    divisor head_groups, parts, tiles;
    share_schedule shares;
    attention_plan plan;
    /// Whether a later launch merges the split tiles. Unless all are split, it finds their first parts in
    /// `split_tiles`, among tasks of one part.
    bool merges_later = false;
    attention_task* split_tiles = nullptr;

    KITTENS_HOST_DEVICE bool is_dealt() const { return kind == order::even || kind == order::ramp; }

    KITTENS_DEVICE attention_task dealt(position at) const {
        const int row = at.row / parts, part = at.row % parts, count = parts.value();
        const int slot = (row * tiles.value() + at.col) * count;
        return {batch[row / head_groups], row % head_groups, at.col, {part, count, part, part + 1, count, slot, slot}};
    }

    /// A sequence, as a segment of equal shares.
    KITTENS_DEVICE share_schedule::segment operator()(int index) const {
        const attention_sequence sequence = batch[index];
        return {tiling.head_groups * tiling.tiles(sequence.queries.length), tiling.steps(sequence.keys.length)};
    }
};

/// A worker's place in the schedule. All of the producer makes it, and its elected thread calls `take`. Equal shares
/// need more registers than a producer has beside several full-sized consumers.
template <bool HasShares>
class task_cursor {
    using order = attention_schedule::order;

public:
    /// In shared memory, as the producer has few registers.
    struct state {
        share_schedule::progress share;
        int queues_emptied;
    };

    KITTENS_DEVICE task_cursor(warpgroup producer, const attention_schedule& of, int worker, state& mine)
        : of_(of),
          state_(mine),
          worker_(worker),
          index_(worker),
          ramp_(of.ramp.of(worker)),
          share_(share_of(producer, of, worker, mine)) {
        elect(producer, [&](const issuer& /*me*/) { mine.queues_emptied = 0; });
        sync(producer.my_warp());
    }

    /// False once there is none left.
    KITTENS_DEVICE bool take(attention_task& task) {
        if (of_.kind == order::planned) return take_planned(task);
        if constexpr (HasShares) {
            if (of_.kind == order::shares) return take_share(task);
        }
        if (of_.kind == order::even ? index_ >= of_.even.size() : ramp_.empty()) return false;
        task = of_.dealt(of_.kind == order::even ? of_.even[index_] : *ramp_);
        return true;
    }

    /// For a kernel whose tiles are never dealt out. It needs no `advance`.
    KITTENS_DEVICE bool take_by_lengths(attention_task& task) {
        return of_.kind == order::planned ? take_planned(task) : take_share(task);
    }

    /// Every thread calls it after each task, which keeps the place in uniform registers.
    KITTENS_DEVICE void advance() {
        if (of_.kind == order::even) index_ += of_.workers;
        if (of_.kind == order::ramp) ++ramp_;
    }

private:
    using share_range = std::conditional_t<HasShares, share_schedule::range<const attention_schedule&>, bool>;

    static KITTENS_DEVICE share_range share_of([[maybe_unused]] warpgroup producer,
                                               [[maybe_unused]] const attention_schedule& of,
                                               [[maybe_unused]] int worker, [[maybe_unused]] state& mine) {
        if constexpr (HasShares) {
            return of.shares.of<warpgroup, const attention_schedule&>(producer, worker, of.batch.size, of, mine.share);
        } else {
            return false;
        }
    }

    KITTENS_DEVICE bool take_share(attention_task& task) {
        if (share_.empty()) return false;
        const auto& [index, item, part] = *share_;
        const attention_sequence sequence = of_.batch[index];
        const auto tiles = static_cast<unsigned>(of_.tiling.tiles(sequence.queries.length));
        task = {sequence, static_cast<int>(item / tiles), static_cast<int>(item % tiles), part};
        ++share_;
        return true;
    }

    /// Each worker finds each queue empty once. The last to do so rewinds it, so that the plan can serve again.
    KITTENS_DEVICE bool take_planned(attention_task& task) {
        attention_plan::header& head = *of_.plan.head;
        if (!of_.plan.is_valid()) return false;
        KITTENS_ROLLED
        for (int& emptied = state_.queues_emptied; emptied < 2; ++emptied) {
            const int queue = emptied ^ (worker_ < head.decoding_workers ? 1 : 0), tasks = head.tasks[queue];
            if (tasks == 0) continue;
            const int ticket = atomic_add(&head.taken[queue], 1);
            if (ticket < tasks) {
                task = of_.plan.tasks[queue * head.tasks[0] + ticket];
                return true;
            }
            if (ticket == tasks + of_.workers - 1) atomic_add(&head.taken[queue], -ticket - 1);
        }
        return false;
    }

    const attention_schedule& of_;
    state& state_;
    int worker_, index_;
    decltype(std::declval<ramp_schedule>().of(0)) ramp_;
    share_range share_;
};

}  // namespace kittens::kernels

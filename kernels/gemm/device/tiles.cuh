// The tiles of a dense, batched or grouped GEMM. The producer works them out, and queues them for the other roles.
#pragma once

#include <kittens/kernels/gemm/device/parameters.cuh>

namespace kittens::kernels {

/// From what a schedule deals out to this block's share of it.
template <gemm_key Key, class Team>
class tile_maker {
public:
    /// A step has `step_length` elements of K.
    KITTENS_DEVICE tile_maker(const gemm_work& work, int step_length)
        : work_(work),
          step_shift_(step_length == 128  ? 7
                      : step_length == 64 ? 6
                                          : 8) {}

    /// Without a table every block has a tile, and this is the short way to it. With one, the result means nothing.
    KITTENS_DEVICE gemm_tile first() const { return completed(tile_of(*mine_of(work_.shares))); }

    template <class Schedule>
    static KITTENS_DEVICE auto mine_of(const Schedule& schedule) {
        if constexpr (Key.split_varies) {
            return schedule.of(this_block().index().x / split_of_launch<Key>());
        } else {
            return my_tiles<Team>(schedule);
        }
    }

    KITTENS_DEVICE gemm_tile tile_of(const segment_tile& at) const {
        return {.group = at.segment,
                .row = at.row,
                .col = in_cluster(at.col, cluster_cols) * tile_cols,
                .end_row = at.end_row,
                .b_rows = {},
                .first_k = 0,
                .steps = all_steps(),
                .begin_k = 0,
                .end_k = INT32_MAX,
                .part = 0,
                .parts = 1,
                .divided = 0};
    }

    KITTENS_DEVICE gemm_tile tile_of(const tile_share& at) const {
        return {.group = at.tile.row / work_.rows_per_group,
                .row = in_cluster(at.tile.row % work_.rows_per_group, cluster_rows) * config.tile_m,
                .col = in_cluster(at.tile.col, cluster_cols) * tile_cols,
                .end_row = work_.m,
                .b_rows = {},
                .first_k = at.first_step << step_shift_,
                .steps = at.steps,
                .begin_k = 0,
                .end_k = INT32_MAX,
                .part = at.part,
                .parts = at.parts,
                .divided = in_cluster(at.divided, config.cluster)};
    }

    /// TMA starts at a multiple of 16 bytes, and FP8's scales at a multiple of 128 elements.
    KITTENS_DEVICE void read_k_offsets(gemm_tile& tile) const {
        const int begin = work_.table[tile.group], end = work_.table[tile.group + 1];
        const bool is_fp8 = step_shift_ == 7;
        require(begin >= 0 && begin <= end, "k_offsets", begin, "they must rise from 0 or more");
        require(end <= work_.k, "k_offsets", end, "they must rise to at most K");
        for (const int offset : {begin, end}) {
            require(!is_fp8 || offset % scale_block == 0 || offset == work_.k, "k_offsets", offset,
                    "for FP8 each must be a multiple of 128, or K itself");
        }
        tile.begin_k = clamp(begin, 0, work_.k);
        tile.end_k = clamp(end, tile.begin_k, work_.k);
        tile.first_k = tile.begin_k & (is_fp8 ? -scale_block : -8);
        tile.steps = tile.begin_k == tile.end_k ? 0 : steps_in(tile.end_k - tile.first_k);
    }

    /// With B's rows, and only this block's steps of a split.
    KITTENS_DEVICE gemm_tile completed(gemm_tile tile) const {
        tile.b_rows[0] = tile.b_rows[1] = tile.col;
        if constexpr (Key.paired) {
            const int before = tile.col - tile.col % work_.pair_run;
            tile.b_rows[0] += before;
            tile.b_rows[1] += before + clamp(work_.pairs - before, 0, work_.pair_run.value());
        }
        if constexpr (config.split > 1) take_split_share(tile);
        if (tile.steps == 0) tile.first_k = all_steps() << step_shift_, tile.steps = 1;  // where TMA reads zeros
        return tile;
    }

private:
    static constexpr gemm_config config = Key.config;
    static constexpr int tile_cols = Key.paired ? config.tile_n / 2 : config.tile_n;
    static constexpr int cluster_rows = config.swap != 0 ? 1 : config.cluster,
                         cluster_cols = config.cluster / cluster_rows;

    KITTENS_DEVICE int steps_in(int length) const { return (length + (1 << step_shift_) - 1) >> step_shift_; }
    KITTENS_DEVICE int all_steps() const { return steps_in(work_.k); }
    static KITTENS_DEVICE int in_cluster(int index, int blocks) {
        return blocks == 1 ? index : index * blocks + this_cluster().rank();
    }

    KITTENS_DEVICE void take_split_share(gemm_tile& tile) const {
        const unsigned rank = this_cluster().rank(), steps = tile.steps, split = split_of_launch<Key>();
        const int begin = static_cast<int>(steps * rank / split);
        tile.first_k += begin << step_shift_;
        tile.steps = static_cast<int>(steps * (rank + 1) / split) - begin;
    }

    const gemm_work& work_;
    int step_shift_;
};

/// A block's tiles, but for `tile_maker::first` where that serves. Whatever the group tables hold, an entry that is out
/// of range is clamped, or its tile left out.
template <gemm_key Key, class Team>
class tile_walk {
public:
    KITTENS_DEVICE tile_walk(const gemm_work& work, int step_length)
        : work_(work),
          maker_(work, step_length),
          shares_(maker_.mine_of(work.shares)),
          segments_(maker_.mine_of(work.segments)) {
        if (work.table == nullptr) ++shares_;
        require_valid_segments();
    }

    /// Sets `tile` to the next one, and is false if there is none.
    KITTENS_DEVICE bool next(gemm_tile& tile) {
        if (!(has_segments && !segments_.empty() ? next_in_segments(tile) : next_in_grid(tile))) return false;
        tile = maker_.completed(tile);
        return true;
    }

private:
    /// Blocks that share their tile of B cannot have rows of different groups.
    static constexpr bool has_segments = Key.config.swap != 0 || Key.config.cluster == 1;

    KITTENS_DEVICE bool next_in_segments(gemm_tile& tile) {
        // Not before it is needed, as it may have to read far into the table.
        if (has_begun_ && (++segments_).empty()) return false;
        has_begun_ = true;
        tile = maker_.tile_of(*segments_);
        return true;
    }

    KITTENS_DEVICE bool next_in_grid(gemm_tile& tile) {
        KITTENS_ROLLED
        while (!shares_.empty()) {
            tile = maker_.tile_of(*shares_);
            ++shares_;
            if (work_.by == grouping::along_k) maker_.read_k_offsets(tile);
            if (!has_segments || work_.by != grouping::contiguous) return true;
            tile.group = work_.table[tile.row];
            require(tile.group >= -1 && tile.group < work_.groups, "m_indices", tile.group,
                    "it must be -1, or less than the number of groups");
            if (tile.group >= 0 && tile.group < work_.groups) return true;
        }
        return false;
    }

    /// Only builds that check keep this loop.
    KITTENS_DEVICE void require_valid_segments() const {
        const bool is_ragged = work_.by == grouping::ragged;
        if (!is_ragged && work_.by != grouping::masked) return;
        for (int group = 0; group < work_.groups; ++group) {
            const int begin = is_ragged ? work_.table[group] : 0, end = work_.table[group + (is_ragged ? 1 : 0)];
            require(begin >= 0, "offsets", begin, "they must not be negative");
            require(begin <= end && end <= work_.m, is_ragged ? "offsets" : "masked_m", end,
                    "a group must end at or after its start, and at or before M");
        }
    }

    const gemm_work& work_;
    tile_maker<Key, Team> maker_;
    decltype(work_.shares.of(0)) shares_;
    decltype(work_.segments.of(0)) segments_;
    bool has_begun_ = false;
};

/// The producer: queues each of the block's tiles for the other roles, and loads it with `loads_of(tile)`. `first` is
/// `tile_maker::first`.
template <gemm_key Key, class Team, class Queue, class Writer, class LoadsOf>
KITTENS_DEVICE void produce_tiles(const issuer& me, Queue& queue, Writer& in, const gemm_work& work, int step_length,
                                  const gemm_tile& first, const LoadsOf& loads_of) {
    if (work.table == nullptr) {
        queue.push([&](gemm_tile& queued) { return queued = first, true; });
        auto loads = loads_of(first);
        loads.start_early(me, in);
        loads.load_rest(in);
    } else {
        wait_for_prior_launch();
    }
    tile_walk<Key, Team> walk(work, step_length);
    gemm_tile tile;
    const auto queue_next = [&](gemm_tile& queued) { return walk.next(tile) && (queued = tile, true); };
    while (queue.push(queue_next) != nullptr) loads_of(tile).load_rest(in);
}

}  // namespace kittens::kernels

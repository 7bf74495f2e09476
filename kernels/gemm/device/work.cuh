// The tiles of a dense, batched or grouped GEMM. Every role of a block walks the same list.
#pragma once

#include <kittens/kernels/gemm/config.cuh>
#include <kittens/kernels/gemm/device/grouping.cuh>
#include <kittens/kittens.cuh>

namespace kittens::kernels {

struct gemm_tile {
    int group, row, col;
    int end_row;  // rows from here on belong to another group, or to none
    int first_step, steps;
    int round;  // the block's tiles before this one
};

struct gemm_work {
    grouping by;
    const int* table;  // the group sizes, in the form that `by` says
    int groups, m, k, steps;
    grid_schedule grid;  // unless the table decides the number of tiles: all groups' rows of tiles, one under another
    divisor rows_per_group;
    int cols, workers;
};

template <gemm_config Config, int TileK>
class gemm_walk {
public:
    KITTENS_DEVICE explicit gemm_walk(const gemm_work& work)
        : work_(work),
          index_(static_cast<int>(static_cast<unsigned>(this_block().index().x) / cluster_blocks(Config))) {
        settle();
        take_share();
    }

    KITTENS_DEVICE bool empty() const { return tile_.steps == 0; }
    KITTENS_DEVICE const gemm_tile& operator*() const { return tile_; }
    KITTENS_DEVICE gemm_walk& operator++() {
        index_ += work_.workers;
        ++tile_.round;
        settle();
        take_share();
        return *this;
    }

private:
    // A cluster shares its tile of B, which rows of different groups cannot.
    static constexpr bool groups_rows = Config.cluster == 1;
    static constexpr int band = 2048 / Config.tile_m;

    /// Finds the tile with this index or, past padding, a later one.
    KITTENS_DEVICE void settle() {
        tile_.first_step = 0;
        tile_.steps = work_.steps;
        if (groups_rows && (work_.by == grouping::masked || work_.by == grouping::ragged)) return settle_counted();
        KITTENS_ROLLED
        for (; index_ < work_.grid.size(); index_ += work_.workers) {
            const position at = work_.grid[index_];
            const int rank = Config.cluster > 1 ? this_cluster().rank() : 0;
            tile_.group = at.row / work_.rows_per_group;
            tile_.row = (at.row % work_.rows_per_group * Config.cluster + rank) * Config.tile_m;
            tile_.col = at.col * Config.tile_n;
            tile_.end_row = work_.m;
            if (work_.by == grouping::along_k) read_steps();
            if (!groups_rows || work_.by != grouping::contiguous) return;
            tile_.group = work_.table[tile_.row];
            require(tile_.group >= -1 && tile_.group < work_.groups, "m_indices", tile_.group,
                    "it must be -1, or less than the number of groups");
            if (tile_.group >= 0) return;
        }
        tile_.steps = 0;
    }

    /// A block of a split whose share is empty takes one step past the end of K, where TMA reads zeros.
    KITTENS_DEVICE void take_share() {
        if (Config.split == 1 || empty()) return;
        const int rank = this_cluster().rank();
        const int begin = tile_.steps * rank / Config.split, end = tile_.steps * (rank + 1) / Config.split;
        tile_.first_step = begin == end ? work_.steps : tile_.first_step + begin;
        tile_.steps = begin == end ? 1 : end - begin;
    }

    KITTENS_DEVICE void read_steps() {
        const int begin = work_.table[tile_.group], end = work_.table[tile_.group + 1];
        require(begin >= 0 && begin <= end && (begin % scale_block == 0 || begin == work_.k), "k_offsets", begin,
                "they must rise from 0, each a multiple of 128 or K itself");
        require(end <= work_.k && (end % scale_block == 0 || end == work_.k), "k_offsets", end,
                "they must rise to at most K, each a multiple of 128 or K itself");
        // An empty group takes one step past the end of K, where TMA reads zeros.
        tile_.first_step = begin == end ? work_.steps : begin / TileK;
        tile_.steps = begin == end ? 1 : ceil_div(end - begin, TileK);
    }

    /// Only the device knows how many tiles a group has, so the walk counts its way through the groups.
    KITTENS_DEVICE void settle_counted() {
        const bool ragged = work_.by == grouping::ragged;
        KITTENS_ROLLED
        for (; group_ < work_.groups; ++group_) {
            const int begin = ragged ? work_.table[group_] : 0, end = work_.table[group_ + (ragged ? 1 : 0)];
            require(begin >= 0, "offsets", begin, "they must not be negative");
            require(begin <= end && end <= work_.m, ragged ? "offsets" : "masked_m", end,
                    "a group must end at or after its start, and at or before M");
            const int rows = (end - begin + Config.tile_m - 1) / Config.tile_m;
            if (index_ < rows * work_.cols) {
                const int first = rows <= band ? 0 : index_ / (band * work_.cols) * band;
                const int within = index_ - first * work_.cols, height = clamp(rows - first, 1, band);
                tile_.group = group_;
                tile_.row = begin + (first + within % height) * Config.tile_m;
                tile_.col = within / height * Config.tile_n;
                tile_.end_row = end;
                return;
            }
            index_ -= rows * work_.cols;
        }
        tile_.steps = 0;
    }

    const gemm_work& work_;
    int index_;  // among all tiles or, while counting, from the first of group_
    int group_ = 0;
    gemm_tile tile_{};
};

}  // namespace kittens::kernels

// Work lists for persistent kernels. The producer and the consumers iterate the same one, so their trip counts agree.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/exec/scope.cuh>

namespace kittens {

namespace detail {

/// One worker's walk through a schedule; both a range and its iterator.
template <class Schedule>
class work_list {
public:
    KITTENS_HOST_DEVICE constexpr work_list(const Schedule& schedule, int worker)
        : schedule_(&schedule), cursor_(schedule.first(worker)) {}

    struct sentinel {};
    KITTENS_HOST_DEVICE constexpr work_list begin() const { return *this; }
    KITTENS_HOST_DEVICE constexpr sentinel end() const { return {}; }
    KITTENS_HOST_DEVICE constexpr bool operator!=(sentinel /*end*/) const { return !empty(); }

    KITTENS_HOST_DEVICE constexpr bool empty() const { return schedule_->is_past_end(cursor_); }
    KITTENS_HOST_DEVICE constexpr auto operator*() const { return schedule_->tile_at(cursor_); }
    KITTENS_HOST_DEVICE constexpr work_list& operator++() {
        cursor_ = schedule_->after(cursor_);
        return *this;
    }

private:
    const Schedule* schedule_;
    typename Schedule::cursor cursor_;
};

}  // namespace detail

/// Deals out a grid of equally costly tiles. Tiles that run together come from `band` adjacent rows, so that they share
/// their inputs in L2. The grid has at most 2^30 tiles.
class grid_schedule {
public:
    grid_schedule() = default;
    KITTENS_HOST_DEVICE constexpr grid_schedule(int rows, int cols, int max_workers, int band = 1)
        : tiles_(rows * cols),
          workers_(clamp(tiles_, 1, max_workers)),
          band_(clamp(rows, 1, band)),
          last_band_(rows % band_ == 0 ? band_.value() : rows % band_),
          band_tiles_(clamp(band_.value() * cols, 1, INT32_MAX)),
          full_bands_(rows / band_) {}

    /// How many workers (blocks, or clusters if the team has them) to launch.
    KITTENS_HOST_DEVICE constexpr int workers() const { return workers_; }
    KITTENS_HOST_DEVICE constexpr detail::work_list<grid_schedule> of(int worker) const { return {*this, worker}; }

    /// All the tiles, in the order that they are dealt: worker w takes w, w + workers(), and so on.
    KITTENS_HOST_DEVICE constexpr int size() const { return tiles_; }
    KITTENS_HOST_DEVICE constexpr position operator[](int index) const {
        const int band = index / band_tiles_, within = index % band_tiles_;
        const divisor height = band < full_bands_ ? band_ : last_band_;
        return {band * band_.value() + within % height, within / height};
    }

private:
    friend detail::work_list<grid_schedule>;
    using cursor = int;

    KITTENS_HOST_DEVICE constexpr cursor first(int worker) const { return worker; }
    KITTENS_HOST_DEVICE constexpr cursor after(cursor index) const { return index + workers_; }
    KITTENS_HOST_DEVICE constexpr bool is_past_end(cursor index) const { return index >= tiles_; }
    KITTENS_HOST_DEVICE constexpr position tile_at(cursor index) const { return (*this)[index]; }

    int tiles_ = 0;
    int workers_ = 1;
    divisor band_, last_band_, band_tiles_;
    int full_bands_ = 0;
};

/// Deals out a grid of tiles whose cost grows steadily with the column, as in causal attention, with no counter in
/// memory. Most rows go one after another as pairs of a long and a short tile, which all cost the same. The last rows
/// go tile by tile, longest first and back and forth over the workers, which evens out the finish.
class ramp_schedule {
public:
    ramp_schedule() = default;
    KITTENS_HOST_DEVICE constexpr ramp_schedule(int rows, int cols, int max_workers)
        : cols_(cols),
          workers_(clamp(rows * cols, 1, max_workers)),
          row_pairs_(clamp(cols / 2, 1, INT32_MAX)),
          last_rows_(clamp(rows, 1, cols < 2 ? INT32_MAX : ceil_div(single_waves * workers_, cols))),
          paired_rows_(clamp(rows - last_rows_.value(), 0, rows)),
          pairs_(paired_rows_ * (cols / 2)),
          middles_(cols % 2 * paired_rows_),
          items_(rows * cols - pairs_) {}

    KITTENS_HOST_DEVICE constexpr int workers() const { return workers_; }
    KITTENS_HOST_DEVICE constexpr detail::work_list<ramp_schedule> of(int worker) const { return {*this, worker}; }

private:
    friend detail::work_list<ramp_schedule>;
    static constexpr int single_waves = 2;  // more even out slightly better, but overflow L2 with their rows' inputs

    struct cursor {
        int item;
        int step;            // to the worker's next item; this step and the next add up to two waves
        int second_of_pair;  // a bool would not go in a uniform register
    };

    KITTENS_HOST_DEVICE constexpr cursor first(int worker) const { return {worker, 2 * (workers_ - worker) - 1, 0}; }
    KITTENS_HOST_DEVICE constexpr cursor after(cursor at) const {
        if (at.item < pairs_ && at.second_of_pair == 0) return {at.item, at.step, 1};
        return {at.item + at.step, 2 * workers_ - at.step, 0};
    }
    KITTENS_HOST_DEVICE constexpr bool is_past_end(cursor at) const { return at.item >= items_; }
    KITTENS_HOST_DEVICE constexpr position tile_at(cursor at) const {
        if (at.item < pairs_) {
            const int pair = at.item % row_pairs_;
            return {at.item / row_pairs_, at.second_of_pair != 0 ? pair : cols_ - 1 - pair};
        }
        // With an odd number of columns, the paired rows' middle tiles join the single ones where their cost fits.
        int single = at.item - pairs_;
        const int middle = single - cols_ / 2 * last_rows_.value();
        if (middle >= 0 && middle < middles_) return {middle, cols_ / 2};
        if (middle >= 0) single -= middles_;
        return {paired_rows_ + single % last_rows_, cols_ - 1 - single / last_rows_};
    }

    int cols_ = 0;
    int workers_ = 1;
    divisor row_pairs_, last_rows_;
    int paired_rows_ = 0, pairs_ = 0, middles_ = 0, items_ = 0;
};

/// The tiles of the calling block, which it shares with the rest of its cluster.
template <class Team, class Schedule>
KITTENS_DEVICE auto my_tiles(const Schedule& schedule) {
    return schedule.of(static_cast<int>(static_cast<unsigned>(this_block().index().x) / Team::cluster_size));
}

}  // namespace kittens

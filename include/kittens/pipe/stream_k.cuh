// A schedule that fills the last wave of tiles by dividing their sums along K.
#pragma once

#include <kittens/pipe/schedule.cuh>

namespace kittens {

/// Some of one tile's steps along K.
struct tile_share {
    position tile;
    int first_step, steps;
    /// Which of the tile's `parts` this is. A tile that is not divided has one.
    int part, parts;
    /// The tile's number among those that are divided.
    int divided;
};

/// Deals out whole waves as `grid_schedule` does, and divides the tiles that remain among all the workers (stream-K).
///
/// Plain stream-K cuts every tile at another step, so that tiles which could share their inputs in L2 no longer read
/// them at the same time. Here all are cut at the same steps: each has as many workers of its own as there are, and the
/// workers left over each stream through the ends of several tiles. Part 0 is the longest, so that it finishes last
/// and finds the others' sums waiting.
class stream_k_schedule {
public:
    /// An `overhead` that divides nothing.
    static constexpr int never = INT32_MAX;

    stream_k_schedule() = default;
    /// Handing one part's sums over takes as long as `overhead` steps, at least 1. Tiles are divided only if that pays.
    KITTENS_HOST_DEVICE constexpr stream_k_schedule(int rows, int cols, int steps, int max_workers, int overhead,
                                                    int band = 1)
        : grid_(rows, cols, max_workers, band), steps_(steps), workers_(grid_.workers()), whole_(grid_.size()) {
        const int rest = grid_.size() % max_workers;
        if (rest == 0 || overhead > steps / 3) return;
        int own = 1;
        while (own < max_workers / rest && int64_t{own} * (own + 1) * overhead < steps) ++own;
        // Part 0 has `first` steps, the other `own` parts one overhead less, and each end one overhead less than its
        // share of a spare worker's time.
        const int64_t padded = steps + int64_t{own - 1} * overhead;
        int first = static_cast<int>(ceil_div(padded, own)), spare = 0;
        if (own == max_workers / rest && own * rest < max_workers) {
            const int ends = ceil_div(rest, max_workers - own * rest);
            const int shorter = static_cast<int>(ceil_div((padded + overhead) * ends, int64_t{own} * ends + 1));
            if (shorter + overhead < first && shorter > overhead) first = shorter, spare = ceil_div(rest, ends);
        }
        const int parts = own + (spare > 0 ? 1 : 0);
        if (parts == 1 || first + (parts - 2) * int64_t{first - overhead} >= steps) return;
        divided_ = divisor(rest);
        whole_ -= rest;
        own_workers_ = own * rest, spare_workers_ = spare;
        workers_ = whole_ > 0 ? max_workers : own_workers_ + spare;
        parts_ = parts, first_steps_ = first, other_steps_ = first - overhead;
    }

    KITTENS_HOST_DEVICE constexpr int workers() const { return workers_; }
    KITTENS_HOST_DEVICE constexpr detail::work_list<stream_k_schedule> of(int worker) const { return {*this, worker}; }

    /// How many tiles are divided, into how many parts each, and the steps of the longest part.
    KITTENS_HOST_DEVICE constexpr int divided() const { return grid_.size() - whole_; }
    KITTENS_HOST_DEVICE constexpr int parts() const { return parts_; }
    KITTENS_HOST_DEVICE constexpr int longest_part() const { return parts_ > 1 ? first_steps_ : steps_; }

private:
    friend detail::work_list<stream_k_schedule>;
    /// The whole tiles, then every divided tile's part 0, then every part 1, and so on.
    using cursor = int;

    KITTENS_HOST_DEVICE constexpr cursor first(int worker) const { return worker; }
    KITTENS_HOST_DEVICE constexpr cursor after(cursor item) const {
        if (item < whole_) return settled(item + workers_);
        return item < whole_ + own_workers_ ? INT32_MAX : item + spare_workers_;
    }
    /// Past the whole tiles, some workers may have nothing to do.
    KITTENS_HOST_DEVICE constexpr cursor settled(cursor item) const {
        return item < whole_ + own_workers_ + spare_workers_ ? item : INT32_MAX;
    }
    KITTENS_HOST_DEVICE constexpr bool is_past_end(cursor item) const { return item >= whole_ + divided() * parts_; }
    KITTENS_HOST_DEVICE constexpr tile_share tile_at(cursor item) const {
        tile_share share{{}, 0, steps_, 0, 1, 0};
        if (item >= whole_) {
            share.part = (item - whole_) / divided_, share.parts = parts_;
            share.divided = (item - whole_) % divided_;
            share.first_step = share.part == 0 ? 0 : first_steps_ + (share.part - 1) * other_steps_;
            share.steps = share.part == parts_ - 1 ? steps_ - share.first_step
                          : share.part == 0        ? first_steps_
                                                   : other_steps_;
            item = whole_ + share.divided;
        }
        share.tile = grid_[item];
        return share;
    }

    grid_schedule grid_;
    int steps_ = 0, workers_ = 1, whole_ = 0;
    divisor divided_;
    int own_workers_ = 0, spare_workers_ = 0;
    int parts_ = 1, first_steps_ = 0, other_steps_ = 0;
};

}  // namespace kittens

// A schedule for segments of rows whose lengths only the device knows, such as a mixture of experts' groups.
#pragma once

#include <kittens/pipe/schedule.cuh>

namespace kittens {

/// Ints in global memory that divide rows into `count` segments.
struct segment_table {
    const int* values = nullptr;
    int count = 0;
    /// No segment reaches past this row.
    int rows = 0;
    /// Whether each segment starts at a row 0 of its own and has `values[s]` rows. Otherwise it has the rows from
    /// `values[s]` up to `values[s + 1]`.
    bool holds_lengths = false;
};

struct segment_tile {
    int segment;
    /// The tile's first row, and the end of its segment.
    int row, end_row;
    /// This counts tiles.
    int col;
};

/// Deals out each segment's tiles of `tile_rows` rows in turn, `band` rows of tiles at a time as `grid_schedule` does.
/// Whatever the table holds, they lie within its `rows` and do not overlap. There can be at most 2^30.
class segment_schedule {
public:
    segment_schedule() = default;
    KITTENS_HOST_DEVICE constexpr segment_schedule(segment_table table, int tile_rows, int cols, int max_workers,
                                                   int band = 1)
        : table_(table), tile_rows_(tile_rows), cols_(cols), band_(band) {
        const int64_t rows = ceil_div(table.rows, tile_rows);
        workers_ = static_cast<int>(
            clamp(cols * (table.holds_lengths ? rows * table.count : rows + table.count), 1, max_workers));
    }

    KITTENS_HOST_DEVICE constexpr int workers() const { return workers_; }
    /// It reads the table as it goes.
    KITTENS_HOST_DEVICE constexpr detail::work_list<segment_schedule> of(int worker) const { return {*this, worker}; }

private:
    friend detail::work_list<segment_schedule>;
    struct cursor {
        int index;  // from the segment's first tile
        int segment, begin, end, tiles;
    };

    KITTENS_HOST_DEVICE constexpr cursor first(int worker) const { return settled({worker, -1, 0, 0, 0}); }
    KITTENS_HOST_DEVICE constexpr cursor after(cursor at) const {
        at.index += workers_;
        return settled(at);
    }
    KITTENS_HOST_DEVICE constexpr cursor settled(cursor at) const {
        KITTENS_ROLLED
        while (at.index >= at.tiles && ++at.segment < table_.count) {
            const int* const entry = table_.values + at.segment;
            at.index -= at.tiles;
            at.begin = table_.holds_lengths ? 0 : clamp(entry[0], at.end, table_.rows);
            at.end = clamp(entry[table_.holds_lengths ? 0 : 1], at.begin, table_.rows);
            at.tiles = rows_of_tiles(at) * cols_;
        }
        return at;
    }
    KITTENS_HOST_DEVICE constexpr int rows_of_tiles(cursor at) const {
        return at.end == at.begin ? 0 : (at.end - at.begin - 1) / tile_rows_ + 1;
    }
    KITTENS_HOST_DEVICE constexpr bool is_past_end(cursor at) const { return at.segment >= table_.count; }
    KITTENS_HOST_DEVICE constexpr segment_tile tile_at(cursor at) const {
        const int rows = rows_of_tiles(at);
        const unsigned first = rows <= band_ ? 0 : static_cast<unsigned>(at.index) / (band_ * cols_) * band_;
        const unsigned within = at.index - first * cols_, height = clamp(rows - static_cast<int>(first), 1, band_);
        return {at.segment, at.begin + static_cast<int>(first + within % height) * tile_rows_.value(), at.end,
                static_cast<int>(within / height)};
    }

    segment_table table_;
    divisor tile_rows_;
    int cols_ = 0, band_ = 1, workers_ = 1;
};

}  // namespace kittens

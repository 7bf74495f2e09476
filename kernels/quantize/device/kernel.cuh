// The quantisation kernel. Each warpgroup takes 128 x 128 tiles through buffers of its own and waits for no other, so
// that while one computes, the loads of the rest are in flight.
//
// A tile is 128 lines, its rows or its columns. Each line has one largest magnitude, and runs of lines share a scale.
#pragma once

#include <kittens/kernels/quantize/device/parameters.cuh>

namespace kittens::kernels {

template <quantize_key Key>
struct quantize_kernel {
    static constexpr int side = quantize_side, half = side / 2, warpgroups = Key.config.warpgroups;
    using X = element_of<Key.x>;
    using Q = element_of<Key.q>;
    using team = warps<4 * warpgroups>;
    using x_tile = shared_tile<X, side, side>;
    using q_tile = shared_tile<Q, side, side>;
    using line_values = shared_vector<float, side>;

    struct buffers {
        x_tile x;
        q_tile q;
        line_values amax, scales, reciprocals;
        semaphore<> landed{"x"};
    };
    struct shared {
        buffers of_warpgroup[warpgroups];
    };

    static constexpr tile_shapes tiles = shapes_of<x_tile, q_tile>;

    quantize_parameters given;

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (given.fills_gpu) allow_dependent_launch();
        const warpgroup group = this_warpgroup();
        buffers& mine = memory.of_warpgroup[group.index()];
        const int blocks = this_block().grid().x, step = blocks * warpgroups;
        int tile = group.index() * blocks + this_block().index().x;
        if (tile < given.tiles) start_load(group, mine, corner_of(tile));
        for (int round = 0; tile < given.tiles; tile += step, ++round) {
            const corner at = corner_of(tile);
            float* const my_scale = scale_of_line(at, group.thread());
            const float measured = given.pass == quantize_pass::apply && my_scale != nullptr ? *my_scale : 1;
            wait_for_load(group, mine, round);

            const float line_scale = given.pass == quantize_pass::apply ? measured : find_scale(group, mine, my_scale);
            mine.scales.set(group.thread(), line_scale);
            mine.reciprocals.set(group.thread(), 1 / line_scale);
            elect(group, [](const issuer& me) { tma::wait_for_reads(me); });
            sync(group);

            if (given.pass != quantize_pass::measure) divide_tile(group, mine);
            if (tile + step < given.tiles) start_load(group, mine, corner_of(tile + step));
            if (given.pass != quantize_pass::measure) start_store(group, mine, at);
        }
        elect(group, [](const issuer& me) { tma::wait_for_reads(me); });
    }

private:
    struct corner {
        int group, row, col;
    };

    /// `measure` runs backwards, so that `apply` starts with what is still in L2.
    KITTENS_DEVICE corner corner_of(int tile) const {
        if (given.pass == quantize_pass::measure) tile = given.tiles - 1 - tile;
        const int band = tile / given.tiles_across;
        return {band / given.tiles_down, band % given.tiles_down * side, tile % given.tiles_across * side};
    }

    /// Null for a line whose run lies past the edge.
    KITTENS_DEVICE float* scale_of_line(corner at, int line) const {
        const int run = ((given.lines_are_columns ? at.col : at.row) + line) / given.lines_per_scale;
        const int along = (given.lines_are_columns ? at.row : at.col) / side;
        return run < given.scale.extents[1] ? given.scale.data + given.scale.offset({at.group, run, along}) : nullptr;
    }

    KITTENS_DEVICE void start_load(warpgroup group, buffers& mine, corner at) const {
        if (!given.x_by_tma) return load_async(group, mine.x, view_as<const X>(given.x).at({at.group, at.row, at.col}));
        elect(group, [&](const issuer& me) {
            mine.landed.expect_bytes(me, x_tile::bytes);
            tma::load(me, mine.x, given.x_map.at<x_tile>({at.group, at.row, at.col}), mine.landed);
        });
    }

    KITTENS_DEVICE void wait_for_load(warpgroup group, buffers& mine, int round) const {
        if (!given.x_by_tma) return wait_for_loads(group);
        mine.landed.wait(round);
    }

    KITTENS_DEVICE void start_store(warpgroup group, const buffers& mine, corner at) const {
        const int row = given.transposes ? at.col : at.row, col = given.transposes ? at.row : at.col;
        if (!given.q_by_tma) return store(group, view_as<Q>(given.q).at({at.group, row, col}), mine.q);
        elect(group, [&](const issuer& me) { tma::store(me, given.q_map.at<q_tile>({at.group, row, col}), mine.q); });
    }

    /// A quarter of the tile, or of its transpose.
    static KITTENS_DEVICE auto read_quarter(warpgroup group, const x_tile& tile, position piece, bool of_transpose) {
        reg_tile<X, half, half> values;
        if (of_transpose) {
            load(group, values, subtile<half, half>(transposed(tile), piece));
        } else {
            load(group, values, subtile<half, half>(tile, piece));
        }
        return values;
    }

    KITTENS_DEVICE void find_line_maxima(warpgroup group, buffers& mine) const {
        KITTENS_ROLLED
        for (int row = 0; row < 2; ++row) {
            col_vector<half> amax{};
            KITTENS_UNROLL
            for (int col = 0; col < 2; ++col) {
                reg_tile<float, half, half> magnitudes;
                map(
                    magnitudes, [](float value) { return fabsf(value); },
                    read_quarter(group, mine.x, {row, col}, given.lines_are_columns));
                map(amax, maximum{}, amax, partial_rows(magnitudes, maximum{}));
            }
            store(group, mine.amax, finish_rows(group, amax, maximum{}), row * half);
        }
        sync(group);
    }

    /// Returns the scale of the calling thread's line, which the first line of each run also writes to `target`.
    KITTENS_DEVICE float find_scale(warpgroup group, buffers& mine, float* target) const {
        find_line_maxima(group, mine);
        const int first = group.thread() - group.thread() % given.lines_per_scale;
        const int end = clamp(first + given.lines_per_scale.value(), 0, side);
        float amax = 0;
        for (int line = first; line < end; ++line) amax = maximum{}(amax, mine.amax.get(line));
        const float found = scale_for_amax<Q>(amax, given.min_amax);
        if (group.thread() == first && target != nullptr) {
            if (given.pass == quantize_pass::measure) {
                atomic_max(target, found);
            } else {
                *target = found;
            }
        }
        return found;
    }

    /// Vector holds the scales of the lines from `first` on.
    template <class Vector>
    static KITTENS_DEVICE auto divided(warpgroup group, const buffers& mine, const reg_tile<X, half, half>& values,
                                       int first) {
        Vector scales, reciprocals;
        load(group, scales, mine.scales, first);
        load(group, reciprocals, mine.reciprocals, first);
        reg_tile<float, half, half> quotients;
        map(
            quotients, [](auto... operands) { return divide_by_scale(operands...); }, values, scales, reciprocals);
        return convert<Q>(group, quotients);
    }

    /// Fills and publishes the q buffer, which also frees the x buffer.
    KITTENS_DEVICE void divide_tile(warpgroup group, buffers& mine) const {
        const bool scales_follow_rows =
            given.lines_are_columns == given.transposes || given.lines_per_scale.value() == side;
        KITTENS_ROLLED
        for (int quarter = 0; quarter < 4; ++quarter) {
            const position piece{quarter >> 1, quarter & 1};
            const auto values = read_quarter(group, mine.x, piece, given.transposes);
            store(group, subtile<half, half>(mine.q, piece),
                  scales_follow_rows ? divided<col_vector<half>>(group, mine, values, piece.row * half)
                                     : divided<row_vector<half>>(group, mine, values, piece.col * half));
        }
        publish(group);
    }
};

}  // namespace kittens::kernels

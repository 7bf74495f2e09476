// Reductions and scans of register tiles. `combine` is associative and commutative, such as `plus{}`.
#pragma once

#include <kittens/ops/map.cuh>
#include <kittens/tile/shared.cuh>

namespace kittens {

/// Reduces only the calling thread's share of each row. Results of several tiles can be scaled and combined before
/// one `finish_rows`, which keeps shuffles out of a loop.
template <detail::register_tile Tile, class Combine>
KITTENS_DEVICE auto partial_rows(const Tile& tile, Combine combine) {
    detail::check_operand<Tile, Tile>();
    using vector = col_vector<Tile::rows, typename Tile::scope>;
    vector result;
    detail::for_each_run<vector>([&](detail::run_index run) {
        // Two chains for each row, so that the latency of one hides behind the others.
        float even = detail::get_value(tile, run, 0);
        float odd = detail::get_value(tile, run, 1);
        KITTENS_UNROLL
        for (run.group = 1; run.group < Tile::groups; ++run.group) {
            even = combine(even, detail::get_value(tile, run, 0));
            odd = combine(odd, detail::get_value(tile, run, 1));
        }
        result.words[run.slab][run.half] = combine(even, odd);
    });
    return result;
}

/// Combines the shares of the four threads that hold each row.
template <int Rows, class Scope, class Combine>
KITTENS_DEVICE col_vector<Rows, Scope> finish_rows(Scope /*scope*/, col_vector<Rows, Scope> partial, Combine combine) {
    map(
        partial,
        [&](float value) {
            value = combine(value, detail::ptx::shuffle_xor(value, 1));
            return combine(value, detail::ptx::shuffle_xor(value, 2));
        },
        partial);
    return partial;
}

/// One value for each row.
template <detail::register_tile Tile, class Combine>
KITTENS_DEVICE auto reduce_rows(typename Tile::scope scope, const Tile& tile, Combine combine) {
    return finish_rows(scope, partial_rows(tile, combine), combine);
}

/// Combines one value from each of a warp's threads, and gives them all the result.
template <class Combine>
KITTENS_DEVICE float reduce(warp /*scope*/, float value, Combine combine) {
    KITTENS_UNROLL
    for (int lanes = 1; lanes < 32; lanes *= 2) value = combine(value, detail::ptx::shuffle_xor(value, lanes));
    return value;
}

/// Gives each of a warp's threads the combination of its value with those of the threads before it.
template <class Combine>
KITTENS_DEVICE float scan(warp /*scope*/, float value, Combine combine) {
    float total = value;
    KITTENS_UNROLL
    for (int lanes = 1; lanes < 32; lanes *= 2) {
        const float other = detail::ptx::shuffle_xor(total, lanes);
        if ((detail::lane() & lanes) != 0) value = combine(other, value);
        total = combine(total, other);
    }
    return value;
}

/// Replaces each element with the combination of its row up to and including itself: with `plus{}`, a running sum.
template <int Rows, int Cols, class Scope, class Combine>
KITTENS_DEVICE void scan_rows(Scope /*scope*/, reg_tile<float, Rows, Cols, Scope>& tile, Combine combine) {
    col_vector<Rows, Scope> carried;
    detail::for_each_run<reg_tile<float, Rows, Cols, Scope>>([&](detail::run_index run) {
        float first = detail::get_value(tile, run, 0);
        float second = combine(first, detail::get_value(tile, run, 1));
        const auto put_in_front = [&](float earlier) {
            first = combine(earlier, first);
            second = combine(earlier, second);
        };
        float total = second;
        KITTENS_UNROLL
        for (int lanes = 1; lanes < 4; lanes *= 2) {
            const float other = detail::ptx::shuffle_xor(total, lanes);
            if ((detail::lane() & lanes) != 0) put_in_front(other);
            total = combine(total, other);
        }
        float& carry = carried.words[run.slab][run.half];
        if (run.group > 0) put_in_front(carry);
        carry = run.group > 0 ? combine(carry, total) : total;
        detail::set_pair(tile, run, first, second);
    });
}

/// Whether `predicate(values...)` holds for any of the calling warp's rows. The answer is the same in all its lanes.
template <class Predicate, int Rows, class Scope, class... Others>
KITTENS_DEVICE bool any_row(Scope /*scope*/, Predicate&& predicate, const col_vector<Rows, Scope>& first,
                            const Others&... others) {
    bool found = false;
    detail::for_each_run<col_vector<Rows, Scope>>([&](detail::run_index run) {
        found |= predicate(detail::get_value(first, run, 0), detail::operand_value(others, run, 0)...);
    });
    return detail::ptx::vote_any(found);
}

namespace detail {

/// Reduces the columns of the calling warp's rows.
template <class Tile, class Combine>
KITTENS_DEVICE auto reduce_warp_cols(const Tile& tile, Combine combine) {
    check_operand<Tile, Tile>();
    using vector = row_vector<Tile::cols, typename Tile::scope>;
    vector result;
    for_each_run<vector>([&](run_index run) {
        const auto column = [&](int index) {
            float value = get_value(tile, run, index);
            KITTENS_UNROLL
            for (int row = 1; row < 2 * Tile::slabs; ++row) {
                value = combine(value, get_value(tile, {row / 2, run.group, row % 2}, index));
            }
            KITTENS_UNROLL
            for (int lanes = 4; lanes < 32; lanes *= 2) value = combine(value, ptx::shuffle_xor(value, lanes));
            return value;
        };
        const float first = column(0);
        set_pair(result, run, first, column(1));
    });
    return result;
}

}  // namespace detail

/// One value for each column.
template <class T, int Rows, int Cols, class Combine>
KITTENS_DEVICE row_vector<Cols, warp> reduce_cols(warp /*scope*/, const reg_tile<T, Rows, Cols, warp>& tile,
                                                  Combine combine) {
    return detail::reduce_warp_cols(tile, combine);
}

/// A warpgroup's four warps meet in `scratch`, which is free again on return.
template <class T, int Rows, int Cols, class Combine, int Size>
KITTENS_DEVICE row_vector<Cols> reduce_cols(warpgroup scope, const reg_tile<T, Rows, Cols>& tile, Combine combine,
                                            shared_vector<float, Size>& scratch, KITTENS_CALLER) {
    static_assert(Size >= 4 * Cols, "kittens: give reduce_cols a scratch vector of 4 floats for each column");
    row_vector<Cols> result = detail::reduce_warp_cols(tile, combine);
    const auto share = [&](float value, position at) {
        if (at.row % 16 == 0) scratch.set(at.row / 16 * Cols + at.col, value, where);
        return value;
    };
    const auto gather = [&](position at) {
        const auto of_warp = [&](int index) { return scratch.get(index * Cols + at.col, where); };
        return combine(combine(of_warp(0), of_warp(1)), combine(of_warp(2), of_warp(3)));
    };
    map(result, share, result, coordinates(scope));
    sync(scope, where);
    map(result, gather, coordinates(scope));
    sync(scope, where);
    return result;
}

}  // namespace kittens

// A store warp's writes to d.
#pragma once

#include <kittens/kernels/gemm/device/results.cuh>

namespace kittens::kernels {

/// Where a row of the product starts at column `at.col`, or null if `d_rows` leaves it out.
template <class T>
KITTENS_DEVICE T* row_in_d(const gemm_results& given, epilogue_place at, int row) {
    row += at.row;
    if (given.d_rows != nullptr) {
        row = given.d_rows[row];
        require(row < given.d.extents[1], "d_rows", row, "it must be less than d's rows, or negative to leave one out");
        if (row < 0 || row >= given.d.extents[1]) return nullptr;
    }
    return static_cast<T*>(given.d.data) + given.d.offset({at.group, row, at.col});
}

/// Takes any strides and alignment. Each lane has a few columns.
template <class Tile>
KITTENS_DEVICE void write_elements(warp me, const gemm_results& given, epilogue_place at, int cols, const Tile& from) {
    using T = typename Tile::value_type;
    constexpr int each = ceil_div(Tile::cols, 32);
    const auto sum = [&](T a, T b) {
        if constexpr (sizeof(T) == 2) {
            if (given.type == dtype::fp16)
                return same_bits<T>(fp16(float(same_bits<fp16>(a)) + float(same_bits<fp16>(b))));
        }
        return T(float(a) + float(b));
    };
    KITTENS_ROLLED
    for (int row = 0; row < at.rows; ++row) {
        T* const start = row_in_d<T>(given, at, row);
        if (start == nullptr) continue;
        if (sizeof(T) > 1 && given.mode == write_mode::accumulate) {
            KITTENS_ROLLED
            for (int col = me.thread(); col < cols; col += 32) {
                T& target = start[col * given.d.strides[2]];
                target = sum(target, from.get(row, col));
            }
            continue;
        }
        KITTENS_UNROLL
        for (int i = 0; i < each; ++i) {
            const int col = 32 * i + me.thread();
            if (col < cols) start[col * given.d.strides[2]] = from.get(row, col);
        }
    }
}

/// Writes the first `at.rows` rows of a staged piece, and returns when the buffer is free.
template <class Tile>
KITTENS_DEVICE void write_piece(warp me, const gemm_results& given, epilogue_place at, const Tile& from) {
    using T = typename Tile::value_type;
    const int cols = clamp(static_cast<int>(given.d.extents[2]) - at.col, 0, Tile::cols);
    if (at.rows == 0 || cols == 0) return;
    if (given.has_map) {
        publish(me);
        elect(me, [&](const issuer& lane) {
            const auto to = given.d_map.at<Tile>(at.row, at.row + at.rows, {at.group, 0, at.col}, given.hint);
            if (sizeof(T) == 1 || given.mode == write_mode::overwrite) {
                tma::store(lane, to, from);
            } else if constexpr (sizeof(T) > 1) {
                tma::reduce_add(lane, to, from);
            }
            tma::wait_for_reads(lane);
        });
    } else if (sizeof(T) == 2 && given.has_aligned_rows) {
        if constexpr (sizeof(T) == 2) {
            store_rows(
                me, [&](int row) { return row_in_d<T>(given, at, row); }, from, at.rows, cols);
        }
    } else {
        write_elements(me, given, at, cols, from);
    }
    sync(me);
}

/// The other end of `result_sender::finish`, for one unit.
template <class Format, class Staging>
KITTENS_DEVICE void deliver_unit(courier me, Staging& out, const gemm_parameters& given, const gemm_tile& tile,
                                 int unit) {
    const epilogue_place at = Format::place_of(tile, me.consumer(), unit);
    if (Format::has_header(given.results, Format::is_divided(tile))) {
        auto& header = tile_in<typename Format::header>(out.of(me));
        if constexpr (Format::is_fused) Format::fused::fetch(me.my_warp(), header.vectors, given, tile, at);
        out.lend(me);
        if (Format::is_divided(tile) && !any(me.my_warp(), header.has_total.get(0) != 0)) return;
    }
    Format::with_stored_type(given.results.type, [&]<class T>(std::type_identity<T> /*type*/) {
        using piece = typename Format::template tile<T>;
        KITTENS_ROLLED
        for (int first = 0; first < Format::unit_cols; first += Format::template piece<T>) {
            const epilogue_place to = Format::swapped ? epilogue_place{at.group, at.row + first, at.col,
                                                                       clamp(at.rows - first, 0, piece::rows)}
                                                      : epilogue_place{at.group, at.row, at.col + first, at.rows};
            out.lend(me);
            write_piece(me.my_warp(), given.results, to, tile_in<piece>(out.of(me)));
        }
    });
}

}  // namespace kittens::kernels

// Copies between global and shared memory by a scope's own threads, for any strides and alignment.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/exec/scope.cuh>
#include <kittens/ops/global_access.cuh>

namespace kittens {

namespace detail {

template <class Shared>
using chunk_of = packet<typename Shared::value_type, 16 / sizeof(typename Shared::value_type)>;

/// Shares the 16-byte chunks of the tile's first `rows` rows out among the scope's threads, calling `visit(position)`
/// for each.
template <class Shared, class T, class Scope, class Visit>
KITTENS_DEVICE void for_each_chunk(Scope scope, int64_t rows, Visit&& visit) {
    check_same_type<Shared, global_view<T, 2>>();
    static_assert(!view_of<Shared>::is_transposed,
                  "kittens: copy the shared tile as it is stored, and exchange the global view's axes instead");
    constexpr int length = 16 / sizeof(T), per_row = Shared::cols / length;
    const int chunks = static_cast<int>(clamp(rows, 0, Shared::rows)) * per_row;
    KITTENS_ROLLED
    for (int chunk = scope.thread(); chunk < chunks; chunk += scope.threads()) {
        visit(position{chunk / per_row, chunk % per_row * length});
    }
}

}  // namespace detail

/// Starts to fill a shared tile, with cp.async where the rows are aligned. Elements outside the view become zero.
template <detail::thread_scope Scope, detail::shared_matrix Shared, class T>
KITTENS_DEVICE void load_async(Scope scope, const Shared& to, const global_view<T, 2>& from, KITTENS_CALLER) {
    constexpr int length = 16 / sizeof(T);
    detail::check::at(where);
    detail::for_each_chunk<Shared, T>(scope, Shared::rows, [&](position at) {
        const uint32_t address = to.view().address(at.row, at.col);
        T* const first = from.data + from.offset({at.row, at.col});
        const int inside = detail::count_inside<length>(from, at);
        if (inside > 0 && detail::is_packet<detail::chunk_of<Shared>>(from, first)) {
            detail::ptx::copy_async<16, false>(address, first, inside * static_cast<int>(sizeof(T)));
        } else {
            detail::ptx::store_shared(address, detail::read_packet<length>(from, at));
        }
    });
}

/// Starts to gather a vector in pieces of 4 or 16 bytes: piece i is what the global pointer `source(i)` points to.
template <detail::thread_scope Scope, class T, int Size, class Source,
          class Piece = std::remove_pointer_t<std::invoke_result_t<Source, int>>>
KITTENS_DEVICE void load_async(Scope scope, shared_vector<T, Size>& to, const Source& source, KITTENS_CALLER) {
    constexpr int bytes = sizeof(Piece), pieces = shared_vector<T, Size>::bytes / bytes;
    static_assert((bytes == 4 || bytes == 16) && pieces * bytes == shared_vector<T, Size>::bytes,
                  "kittens: gather 4-byte elements, or 16-byte pieces that divide the vector; load narrower ones "
                  "through a register vector");
    detail::check::at(where);
    KITTENS_UNROLL
    for (int first = 0; first < pieces; first += scope.threads()) {
        const int index = first + scope.thread();
        const uint32_t address = detail::ptx::shared_address(&to) + bytes * index;
        // Without L1, lanes that name the same piece would each ask L2 for it.
        if (index < pieces) detail::ptx::copy_async<bytes, true>(address, source(index), bytes);
    }
}

/// Starts to gather a tile's rows: `source(row)` is a 16-byte aligned global pointer, or null for zeros. Columns from
/// `cols` on, a multiple of 16 bytes, become zero.
template <detail::tile_scope Scope, class T, int Rows, int Cols, swizzle Swizzle, class Source>
KITTENS_DEVICE void load_rows_async(Scope scope, shared_tile<T, Rows, Cols, Swizzle>& to, const Source& source,
                                    int cols, KITTENS_CALLER) {
    constexpr int length = 16 / sizeof(T), rows_per_warp = Rows / Scope::warps;
    constexpr int row_lanes = clamp(static_cast<int>(Swizzle) / 16, 2, 8), rows_at_once = 32 / row_lanes;
    static_assert(rows_per_warp <= 32 && Rows % (Scope::warps * rows_at_once) == 0 && Cols % (2 * length) == 0,
                  "kittens: gather a multiple of 16 rows for each warp, at most 32, of a multiple of 32 bytes");
    detail::check::at(where);
    // Each lane finds one row, and then the lanes that copy a row's adjacent chunks ask it. A producer has no
    // registers to keep a lane's addresses from one call to the next.
    const int lane = detail::ptx::opaque(detail::lane()), first_row = detail::warp_in(scope) * rows_per_warp;
    const auto mine = detail::bit_cast<uint64_t>(static_cast<const T*>(source(first_row + lane % rows_per_warp)));
    // The swizzle repeats every 8 rows and in each panel, so only one or two addresses need it.
    const int my_row = lane / row_lanes, my_col = lane % row_lanes * length;
    constexpr int together = rows_at_once > 8 ? rows_at_once : rows_per_warp % 8 == 0 ? 8 : rows_per_warp;
    const auto view = to.view();
    KITTENS_ROLLED
    for (int first = 0; first < rows_per_warp; first += together) {
        KITTENS_UNROLL
        for (int step = 0; step < together; step += rows_at_once) {
            const int row = first + step + my_row;
            const uint64_t high = detail::ptx::shuffle(static_cast<uint32_t>(mine >> 32), row);
            const auto* start = detail::bit_cast<const T*>(high << 32 | detail::ptx::shuffle(uint32_t(mine), row));
            const uint32_t address = view.address(first_row + step + my_row, my_col) + view.offset(first, 0);
            KITTENS_UNROLL
            for (int panel = 0; panel < Cols; panel += row_lanes * length) {
                const bool exists = start != nullptr && panel + my_col < cols;
                detail::ptx::copy_async<16, false>(address + view.offset(0, panel), start + panel + my_col,
                                                   exists ? 16 : 0);
            }
        }
    }
}

namespace detail {

/// A thread makes up to Reads reads at a time, each of which takes two registers.
template <int Reads, class Scope, class Wide, class Narrow>
KITTENS_DEVICE void widen_shared(Scope scope, const Wide& to, const Narrow& from, site where) {
    using wide = typename Wide::value_type;
    constexpr int per_row = Wide::cols / 8, threads = 32 * Scope::warps, passes = Wide::rows * per_row / threads;
    static_assert(sizeof(wide) == 2 && sizeof(typename Narrow::value_type) == 1 && Wide::rows == Narrow::rows &&
                      Wide::cols == Narrow::cols && passes * threads == Wide::rows * per_row,
                  "kittens: convert an FP8 shared tile to a 16-bit one of its shape, with 8 elements or more a thread");
    check::at(where);
    // Rows of 192 do not divide among the threads, so each pass would keep addresses of its own in registers.
    if constexpr (Wide::cols == 192 && Wide::rows * 8 % threads == 0) {
        KITTENS_ROLLED
        for (int piece = 0; piece < 3; ++piece) {
            widen_shared<Reads>(scope, subtile<Wide::rows, 64>(to, {0, piece}),
                                subtile<Wide::rows, 64>(from, {0, piece}), where);
        }
        return;
    }
    // The swizzle repeats every 8 rows, so after `period` passes an address is an earlier one plus a constant.
    constexpr int period = 8 * per_row % threads == 0     ? 8 * per_row / threads
                           : threads % (8 * per_row) == 0 ? 1
                                                          : passes;
    constexpr int batch = passes % Reads == 0 && Reads % period == 0 ? Reads : passes % period == 0 ? period : passes;
    const auto address = [&](const auto& view, int first, int pass) {
        const auto chunk = static_cast<unsigned>(pass % period * threads + scope.thread());
        const int rows_on =
            first / period * (period * threads / per_row) + pass / period * (period * threads / per_row);
        return view.address(chunk / per_row, chunk % per_row * 8) + view.offset(rows_on, 0);
    };
    // A batch's reads come first, as the compiler cannot tell that the tiles lie apart.
    KITTENS_ROLLED
    for (int first = 0; first < passes; first += batch) {
        packet<uint16_t, 4> pairs[batch];
        KITTENS_UNROLL
        for (int pass = 0; pass < batch; ++pass) {
            pairs[pass] = ptx::load_shared<packet<uint16_t, 4>>(address(from.view(), first, pass));
        }
        KITTENS_UNROLL
        for (int pass = 0; pass < batch; ++pass) {
            packet<uint32_t, 4> words;
            KITTENS_UNROLL
            for (int index = 0; index < 4; ++index) {
                words.values[index] = ptx::widen_pair<wide, typename Narrow::value_type>(pairs[pass].values[index]);
            }
            ptx::store_shared(address(to.view(), first, pass), words);
        }
    }
}

}  // namespace detail

/// Fills a 16-bit shared tile with the values of an FP8 one. It does not synchronise.
template <detail::tile_scope Scope, detail::shared_matrix Wide, detail::shared_matrix Narrow>
KITTENS_DEVICE void convert(Scope scope, const Wide& to, const Narrow& from, KITTENS_CALLER) {
    detail::widen_shared<4>(scope, to, from, where);
}

/// Fills an FP8 shared tile with the transpose of another, with every 16 columns in `convert_interleaved`'s order. The
/// tensor cores read FP8 only along K, so this is how V meets probabilities. It does not synchronise.
template <detail::tile_scope Scope, class T, int Rows, int Cols, swizzle ToSwizzle, swizzle FromSwizzle>
KITTENS_DEVICE void transpose_interleaved(Scope scope, shared_tile<T, Cols, Rows, ToSwizzle>& to,
                                          const shared_tile<T, Rows, Cols, FromSwizzle>& from, KITTENS_CALLER) {
    static_assert(sizeof(T) == 1 && Rows % 32 == 0 && Cols % (16 * Scope::warps) == 0,
                  "kittens: transpose an FP8 tile with a multiple of 32 rows, and of 16 columns for each warp");
    detail::check::at(where);
    // ldmatrix transposes pairs of bytes, and a permutation parts them. Half of the lanes take the odd column first, so
    // that the eight rows of a store fall in different banks.
    const int lane = detail::ptx::opaque(detail::lane()), line = lane & 7, matrix = lane >> 3;
    const uint32_t selector = lane < 16 ? 0x6420 : 0x7531;
    const int to_row = 2 * line + ((matrix ^ line >> 2) & 1);
    const int my_col = 16 * detail::warp_in(scope);
    const uint32_t my_source = from.view().address(lane, my_col),
                   my_target = to.view().address(my_col + to_row, matrix / 2 * 16);
    // A step along a row is an XOR within the swizzle's panel.
    const auto along = [](const auto& view, uint32_t address, int cols) {
        const uint32_t step = view.offset(0, cols), within = step % std::remove_cvref_t<decltype(view)>::layout::width;
        return (address ^ within) + (step - within);
    };
    KITTENS_UNROLL
    for (int col = 0; col < Cols; col += 16 * Scope::warps) {
        const uint32_t source = along(from.view(), my_source, col), target = my_target + to.view().offset(col, 0);
        constexpr int batch = Rows % 64 == 0 ? 2 : Rows == 96 ? 3 : 1;
        KITTENS_UNROLL
        for (int first = 0; first < Rows; first += 32 * batch) {
            uint32_t pairs[batch][4];
            KITTENS_UNROLL
            for (int i = 0; i < batch; ++i) {
                detail::ptx::load_matrices<4, true>(pairs[i], source + from.view().offset(first + 32 * i, 0));
            }
            KITTENS_UNROLL
            for (int i = 0; i < batch; ++i) {
                uint32_t words[4];
                KITTENS_UNROLL
                for (int word = 0; word < 4; ++word) {
                    words[word] = detail::ptx::permute_bytes(pairs[i][word & 2], pairs[i][word | 1],
                                                             selector ^ word % 2 * 0x1111);
                }
                detail::ptx::store_matrices<4, false>(along(to.view(), target, first + 32 * i), words);
            }
        }
    }
}

/// Waits for the scope's `load_async` calls and publishes what they wrote.
template <detail::thread_scope Scope>
KITTENS_DEVICE void wait_for_loads(Scope scope, KITTENS_CALLER) {
    detail::check::at(where);
    detail::ptx::copy_async_wait_all();
    publish(scope, where);
}

/// Shared tile to global memory. Elements outside the view are not written. It does not synchronise.
template <detail::thread_scope Scope, class T, detail::shared_matrix Shared>
KITTENS_DEVICE void store(Scope scope, const global_view<T, 2>& to, const Shared& from, KITTENS_CALLER) {
    detail::check::at(where);
    detail::for_each_chunk<Shared, T>(scope, to.extents[0], [&](position at) {
        const uint32_t address = from.view().address(at.row, at.col);
        detail::write_packet(to, at, detail::ptx::load_shared<detail::chunk_of<Shared>>(address));
    });
}

/// A `store` that adds to what is there. It is not atomic.
template <detail::thread_scope Scope, class T, detail::shared_matrix Shared>
KITTENS_DEVICE void store_added(Scope scope, const global_view<T, 2>& to, const Shared& from, KITTENS_CALLER) {
    constexpr int length = 16 / sizeof(T);
    detail::check::at(where);
    detail::for_each_chunk<Shared, T>(scope, to.extents[0], [&](position at) {
        auto sums = detail::ptx::load_shared<detail::chunk_of<Shared>>(from.view().address(at.row, at.col));
        const auto before = detail::read_packet<length>(to, at);
        KITTENS_UNROLL
        for (int i = 0; i < length; ++i) sums.values[i] = T(float(sums.values[i]) + float(before.values[i]));
        detail::write_packet(to, at, sums);
    });
}

}  // namespace kittens

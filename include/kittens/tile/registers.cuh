// Tiles and vectors spread over the registers of a warp or a warpgroup, in the tensor cores' layout.
//
// Rows come in slabs of 16 for each warp. Lane 4g + q holds rows g and g + 8 of its warp's 16, and of those the
// q-th run in every group of four runs. A run is two adjacent elements, or four of FP8.
#pragma once

#include <kittens/exec/scope.cuh>

namespace kittens {

namespace detail {

/// Names one of a thread's runs.
struct run_index {
    int slab, group, half;
};

/// The row and first column of the run that `lane` of warp `warp_index` holds.
template <int Warps, int RunLength>
KITTENS_HOST_DEVICE constexpr position run_position(run_index run, int warp_index, int lane) {
    return {(run.slab * Warps + warp_index) * 16 + run.half * 8 + (lane >> 2),
            (run.group * 4 + (lane & 3)) * RunLength};
}

template <int RunLength = 2, tile_scope Scope>
KITTENS_DEVICE position my_position(Scope scope, run_index run) {
    return run_position<Scope::warps, RunLength>(run, warp_in(scope), lane());
}

/// Calls `visit(run_index)` for each run that a thread holds of a register tile or vector.
template <class Registers, class Visit>
KITTENS_DEVICE void for_each_run(Visit&& visit) {
    KITTENS_UNROLL
    for (int slab = 0; slab < Registers::slabs; ++slab) {
        KITTENS_UNROLL
        for (int group = 0; group < Registers::groups; ++group) {
            visit(run_index{slab, group, 0});
            if constexpr (Registers::rows != 1) visit(run_index{slab, group, 1});
        }
    }
}

}  // namespace detail

/// A matrix in registers. `reg_tile<...> tile{}` is all zeros.
template <element T, int Rows, int Cols, detail::tile_scope Scope = warpgroup>
struct reg_tile {
    using value_type = T;
    using scope = Scope;
    static constexpr int rows = Rows;
    static constexpr int cols = Cols;

    // The rest is the layout, for the library's operations.
    static constexpr int run_length = sizeof(T) == 1 ? 4 : 2;
    static constexpr int slabs = Rows / (16 * Scope::warps);
    static constexpr int groups = Cols / (4 * run_length);
    static constexpr int run_words = run_length * sizeof(T) / 4;
    static_assert(slabs > 0 && Rows % (16 * Scope::warps) == 0,
                  "kittens: make a register tile's Rows a multiple of 64 for a warpgroup, or of 16 for a warp");
    static_assert(groups > 0 && Cols % (4 * run_length) == 0,
                  "kittens: make a register tile's Cols a multiple of 8, or of 16 for FP8");

    std::conditional_t<sizeof(T) == 4, float, uint32_t> words[slabs][groups * 2 * run_words];
};

/// One float for each row of a register tile.
template <int Rows, detail::tile_scope Scope = warpgroup>
struct col_vector {
    using scope = Scope;
    static constexpr int rows = Rows;
    static constexpr int cols = 1;

    static constexpr int slabs = reg_tile<float, Rows, 8, Scope>::slabs;
    static constexpr int groups = 1;
    float words[slabs][2];
};

/// One float for each column of a register tile.
template <int Cols, detail::tile_scope Scope = warpgroup>
struct row_vector {
    using scope = Scope;
    static constexpr int rows = 1;
    static constexpr int cols = Cols;

    static constexpr int slabs = 1;
    static constexpr int groups = reg_tile<float, 64, Cols, Scope>::groups;
    float words[groups][2];
};

namespace detail {

template <class T>
concept in_registers = requires(const T& value) {
    value.words;
    typename T::scope;
};
template <class T>
concept register_tile = in_registers<T> && T::rows != 1 && T::cols != 1;
template <class T>
concept register_vector = in_registers<T> && !register_tile<T>;

/// The first word of a run.
template <register_tile Tile>
KITTENS_DEVICE auto* words_of(Tile& tile, run_index run) {
    return &tile.words[run.slab][(run.group * 2 + run.half) * Tile::run_words];
}

/// Element `index` of a run; vectors repeat along the axis that they lack.
template <in_registers Registers>
KITTENS_DEVICE float get_value(const Registers& from, run_index run, int index) {
    if constexpr (Registers::cols == 1) {
        return from.words[run.slab][run.half];
    } else if constexpr (Registers::rows == 1) {
        return from.words[run.group][index];
    } else if constexpr (std::is_same_v<typename Registers::value_type, float>) {
        return words_of(from, run)[index];
    } else {
        return ptx::unpack<typename Registers::value_type>(*words_of(from, run), index);
    }
}

/// Sets a run of two.
template <in_registers Registers>
KITTENS_DEVICE void set_pair(Registers& to, run_index run, float first, float second) {
    if constexpr (Registers::rows == 1) {
        to.words[run.group][0] = first;
        to.words[run.group][1] = second;
    } else if constexpr (std::is_same_v<typename Registers::value_type, float>) {
        words_of(to, run)[0] = first;
        words_of(to, run)[1] = second;
    } else {
        *words_of(to, run) = ptx::pack<typename Registers::value_type>(first, second);
    }
}

template <class Tile>
struct transposed_registers {
    using value_type = typename Tile::value_type;
    static constexpr int rows = Tile::cols;
    static constexpr int cols = Tile::rows;
    const Tile& original;
};

}  // namespace detail

/// Marks the second operand of a warp's `mma` as transposed. Nothing moves.
template <detail::register_tile Tile>
KITTENS_DEVICE detail::transposed_registers<Tile> transposed(const Tile& tile) {
    return {tile};
}

/// A copy of the Cols columns that start at `piece * Cols`. `piece` must be known once loops are unrolled.
template <int Cols, detail::register_tile Tile>
KITTENS_DEVICE auto columns(const Tile& tile, int piece) {
    static_assert(Tile::cols % Cols == 0, "kittens: choose a number of columns that divides the tile's");
    using result = reg_tile<typename Tile::value_type, Tile::rows, Cols, typename Tile::scope>;
    result part;
    detail::for_each_run<result>([&](detail::run_index run) {
        const auto* from = detail::words_of(tile, {run.slab, piece * result::groups + run.group, run.half});
        KITTENS_UNROLL
        for (int word = 0; word < Tile::run_words; ++word) detail::words_of(part, run)[word] = from[word];
    });
    return part;
}

/// The reverse of `columns`.
template <class T, int Rows, int Cols, int PartCols, class Scope>
KITTENS_DEVICE void set_columns(reg_tile<T, Rows, Cols, Scope>& tile, int piece,
                                const reg_tile<T, Rows, PartCols, Scope>& part) {
    static_assert(Cols % PartCols == 0, "kittens: choose a number of columns that divides the tile's");
    using part_type = reg_tile<T, Rows, PartCols, Scope>;
    detail::for_each_run<part_type>([&](detail::run_index run) {
        auto* to = detail::words_of(tile, {run.slab, piece * part_type::groups + run.group, run.half});
        KITTENS_UNROLL
        for (int word = 0; word < part_type::run_words; ++word) to[word] = detail::words_of(part, run)[word];
    });
}

}  // namespace kittens

// Tensors in global memory as TMA sees them.
#pragma once

#include <kittens/check/require.cuh>
#include <kittens/tile/global_view.cuh>
#include <kittens/tile/shared.cuh>

#ifndef __CUDACC_RTC__
#include <cuda.h>
#endif

namespace kittens {

/// Stands for the tile of a tensor map that is made for a `tile_shape` known only at run time. The kernel names the
/// tile where it uses the map, as in `map.at<Tile>(corner)`.
struct any_tile {};

namespace detail {

/// The box that one TMA instruction moves: one panel of a tile, or a whole vector.
template <class Tile>
struct box_of {
    static constexpr int rows = Tile::rows;
    static constexpr int cols = Tile::layout::width / sizeof(typename Tile::value_type);
    static constexpr int count = Tile::cols / cols;
    static constexpr swizzle pattern = static_cast<swizzle>(Tile::layout::width);
    static_assert(rows <= 256, "kittens: TMA moves at most 256 rows; use a shorter tile");
};
template <class T, int Size>
struct box_of<shared_vector<T, Size>> {
    static constexpr int rows = 1;
    static constexpr int cols = Size;
    static constexpr int count = 1;
    static constexpr swizzle pattern = swizzle::none;
    static_assert(Size <= 256 && Size * sizeof(T) % 16 == 0,
                  "kittens: give a vector that TMA moves at most 256 elements and a multiple of 16 bytes");
};

template <class Tile>
inline constexpr int least_map_rank = box_of<Tile>::rows == 1 ? 1 : 2;
template <>
inline constexpr int least_map_rank<any_tile> = 1;

template <class Made, class Used>
KITTENS_DEVICE auto check_map_tile() {
    static_assert(!std::is_same_v<Used, any_tile> && one_of<Made, any_tile, Used>,
                  "kittens: name the tile, as in map.at<Tile>(corner), if and only if the map is for any_tile");
}

enum class tma_element { byte, bf16, fp16, fp32, int32 };

template <class T>
KITTENS_HOST_DEVICE constexpr tma_element tma_element_of() {
    static_assert(element<T> || one_of<T, int, uint8_t>,
                  "kittens: TMA moves float, bf16, fp16, e4m3, e5m2, int or uint8_t");
    if (sizeof(T) == 2) return std::is_same_v<T, bf16> ? tma_element::bf16 : tma_element::fp16;
    return sizeof(T) == 1 ? tma_element::byte : std::is_same_v<T, int> ? tma_element::int32 : tma_element::fp32;
}

/// The length of a ragged tensor map's row axis, and the first coordinate of every place in one.
inline constexpr int ragged_rows = 1 << 30;

/// A place in a tensor for one Tile.
template <class Tile, int Rank>
struct tensor_place {
    using tile = Tile;
    static constexpr int rank = Rank;

    const CUtensorMap* map;
    int innermost_first[5];
    cache_hint hint;
    site where;
    int bytes = Tile::bytes;
};

}  // namespace detail

/// What the host must know of a shared tile or vector to make a tensor map for it.
struct tile_shape {
    int rows, cols, element_bytes;
    // The rest is for the library.
    int box_cols;
    swizzle pattern;
    detail::tma_element type;
};

template <class Tile, class T = typename Tile::value_type, class Box = detail::box_of<Tile>>
inline constexpr tile_shape shape_of{.rows = Box::rows,
                                     .cols = Tile::bytes / Box::rows / sizeof(T),
                                     .element_bytes = sizeof(T),
                                     .box_cols = Box::cols,
                                     .pattern = Box::pattern,
                                     .type = detail::tma_element_of<T>()};

/// A tensor as TMA sees it, for moving one type of shared tile or vector. `make_tensor_map` fills it on the host, and
/// it must reach the device as part of the kernel object.
template <class Tile, int Rank = 2>
struct tensor_map {
    static_assert(Rank <= 5 && Rank >= detail::least_map_rank<Tile>,
                  "kittens: give a tensor map a rank from 2 to 5, or from 1 for a vector");

    CUtensorMap descriptor;

    /// The tile whose first element is `corner`, which must be a multiple of 16 bytes along the last axis. Elements
    /// outside the tensor read as zero and are not written.
    template <class Used = Tile, int Count>
    KITTENS_DEVICE detail::tensor_place<Used, Rank> at(const int (&corner)[Count], cache_hint hint = cache_hint::normal,
                                                       KITTENS_CALLER) const {
        detail::check_coordinates<Count, Rank>();
        detail::check_map_tile<Tile, Used>();
        require(corner[Rank - 1] * sizeof(typename Used::value_type) % 16 == 0, "the corner's last coordinate",
                corner[Rank - 1], "TMA needs a multiple of 16 bytes", where);
        detail::tensor_place<Used, Rank> place{&descriptor, {}, hint, where};
        KITTENS_UNROLL
        for (int axis = 0; axis < Rank; ++axis) place.innermost_first[axis] = corner[Rank - 1 - axis];
        return place;
    }
};

/// A tensor map for sequences that are packed along the tensor's rows. Each is clipped as if it were a tensor.
template <class Tile, int Rank = 2>
struct ragged_tensor_map {
    static_assert(Rank == 2 || Rank == 3, "kittens: give a ragged tensor map a rank of 2 or 3");

    tensor_map<Tile, Rank + 2> map;

    /// `corner` counts rows from the start of the sequence, which has the tensor's rows from `begin` up to `end`.
    template <class Used = Tile, int Count>
    KITTENS_DEVICE detail::tensor_place<Used, Rank + 2> at(int begin, int end, const int (&corner)[Count],
                                                           cache_hint hint = cache_hint::normal, KITTENS_CALLER) const {
        detail::check_coordinates<Count, Rank>();
        require(begin >= 0 && begin <= end, "the sequence's first row", begin, "it must be from 0 to its end", where);
        require(corner[Rank - 2] >= 0, "the corner's row", corner[Rank - 2], "it must not be negative", where);
        int whole[Rank + 2] = {detail::ragged_rows, end};
        KITTENS_UNROLL
        for (int axis = 0; axis < Rank; ++axis) whole[2 + axis] = corner[axis];
        whole[Rank] += detail::ragged_rows - (end - begin);
        return map.template at<Used>(whole, hint, where);
    }
};

/// A tensor map that loads only the rows that the tensor has, if those are fewer than the tile's. The tile's other rows
/// keep whatever they held. TMA takes about twice as long to zero a row as to load one, so this suits a tile whose
/// other rows feed no result.
template <class Tile, int Rank = 2>
struct short_tensor_map {
    tensor_map<Tile, Rank> map;
    /// What one load brings.
    int bytes;

    template <class Used = Tile, int Count>
    KITTENS_DEVICE detail::tensor_place<Used, Rank> at(const int (&corner)[Count], cache_hint hint = cache_hint::normal,
                                                       KITTENS_CALLER) const {
        auto place = map.template at<Used>(corner, hint, where);
        place.bytes = bytes;
        return place;
    }
};

}  // namespace kittens

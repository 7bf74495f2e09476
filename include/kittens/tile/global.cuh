// Tensors in global memory: plain strided views, and the tensor maps that TMA reads.
#pragma once

#include <kittens/check/site.cuh>
#include <kittens/tile/shared.cuh>

#include <cuda.h>

namespace kittens {

/// A strided tensor, outermost axis first. Strides count elements. Tiles lie along the last two axes.
template <class T, int Rank>
struct global_view {
    static_assert(Rank >= 1 && Rank <= 5, "kittens: give a global view a rank from 1 to 5");
    using value_type = std::remove_const_t<T>;
    static constexpr int rank = Rank;

    T* data = nullptr;
    int64_t extents[Rank] = {};
    int64_t strides[Rank] = {};

    /// The rest of the last two axes from `corner` on, which may lie past their ends but not before their starts.
    KITTENS_HOST_DEVICE global_view<T, 2> at(const int64_t (&corner)[Rank]) const {
        static_assert(Rank >= 2, "kittens: a view of rank 1 has no tiles; use along<0>(view, {start})");
        return {data + offset(corner),
                {extents[Rank - 2] - corner[Rank - 2], extents[Rank - 1] - corner[Rank - 1]},
                {strides[Rank - 2], strides[Rank - 1]}};
    }

    KITTENS_HOST_DEVICE int64_t offset(const int64_t (&index)[Rank]) const {
        int64_t sum = 0;
        KITTENS_UNROLL
        for (int axis = 0; axis < Rank; ++axis) sum += index[axis] * strides[axis];
        return sum;
    }

    KITTENS_HOST_DEVICE bool empty() const {
        for (const int64_t extent : extents) {
            if (extent <= 0) return true;
        }
        return false;
    }

    // NOLINTNEXTLINE(google-explicit-constructor): adding const is as safe as it is for a pointer
    template <class Const, class = std::enable_if_t<std::is_same_v<Const, const T> && !std::is_const_v<T>>>
    KITTENS_HOST_DEVICE operator global_view<Const, Rank>() const {
        return detail::bit_cast<global_view<Const, Rank>>(*this);
    }
};

/// A view of densely packed data whose last axis is contiguous.
template <class T, int Rank>
KITTENS_HOST_DEVICE global_view<T, Rank> packed_view(T* data, const int64_t (&extents)[Rank]) {
    global_view<T, Rank> view{data};
    int64_t stride = 1;
    for (int axis = Rank - 1; axis >= 0; --axis) {
        view.extents[axis] = extents[axis];
        view.strides[axis] = stride;
        stride *= extents[axis];
    }
    return view;
}

/// The rest of one axis from `start` on.
template <int Axis, class T, int Rank>
KITTENS_HOST_DEVICE global_view<T, 1> along(const global_view<T, Rank>& view,
                                            const std::type_identity_t<int64_t[Rank]>& start) {
    return {view.data + view.offset(start), {view.extents[Axis] - start[Axis]}, {view.strides[Axis]}};
}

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

/// A place in a tensor for one Tile.
template <class Tile, int Rank>
struct tensor_place {
    using tile = Tile;
    static constexpr int rank = Rank;

    const CUtensorMap* map;
    int innermost_first[5];
    cache_hint hint;
    site where;
};

}  // namespace detail

/// A tensor as TMA sees it, for moving one type of shared tile or vector. `make_tensor_map` fills it on the host, and
/// it must reach the device as part of the kernel object.
template <class Tile, int Rank = 2>
struct tensor_map {
    static_assert(Rank <= 5 && Rank >= (detail::box_of<Tile>::rows == 1 ? 1 : 2),
                  "kittens: give a tensor map a rank from 2 to 5, or from 1 for a vector");

    CUtensorMap descriptor;

    /// The tile whose first element is `corner`, which must be a multiple of 16 bytes along the last axis. Elements
    /// outside the tensor read as zero and are not written.
    KITTENS_DEVICE detail::tensor_place<Tile, Rank> at(const int (&corner)[Rank], cache_hint hint = cache_hint::normal,
                                                       KITTENS_CALLER) const {
        detail::tensor_place<Tile, Rank> place{&descriptor, {}, hint, where};
        KITTENS_UNROLL
        for (int axis = 0; axis < Rank; ++axis) place.innermost_first[axis] = corner[Rank - 1 - axis];
        return place;
    }
};

}  // namespace kittens

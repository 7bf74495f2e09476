// Checking global views, and making tensor maps from them.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/host/driver.cuh>
#include <kittens/tile/global.cuh>

namespace kittens {

/// The longest axis of a view; TMA's coordinates are ints, and a tile may hang over the end.
inline constexpr int64_t max_extent = (int64_t{1} << 31) - 4096;

/// Fails, calling the view `name`, unless its extents are within limits and its data is aligned device memory.
template <class T, int Rank>
status check_view(const char* name, const global_view<T, Rank>& view) {
    for (int axis = 0; axis < Rank; ++axis) {
        if (view.extents[axis] < 0 || view.extents[axis] > max_extent) {
            return {status_code::invalid_argument,
                    "%s: axis %d has %lld elements; it must have 0 to %lld",
                    name,
                    axis,
                    static_cast<long long>(view.extents[axis]),
                    static_cast<long long>(max_extent)};
        }
    }
    if (view.empty()) return {};
    const void* data = view.data;
    if (data == nullptr)
        return {status_code::invalid_argument, "%s: the pointer is null; it must be device memory", name};
    if (reinterpret_cast<uintptr_t>(data) % sizeof(T) != 0) {
        return {status_code::invalid_argument, "%s: the address is %p; its elements need a multiple of %zu", name, data,
                sizeof(T)};
    }
    return detail::driver::check_pointer(name, data);
}

namespace detail {

/// A view with its type and rank as values, so that what follows is compiled once.
struct strided_bytes {
    const void* data;
    int rank;
    const int64_t *extents, *strides;
    int64_t element_bytes;
    bool is_written;

    template <class T, int Rank>
    strided_bytes(const global_view<T, Rank>& view, int64_t size)
        : data(view.data),
          rank(Rank),
          extents(view.extents),
          strides(view.strides),
          element_bytes(size),
          is_written(!std::is_const_v<T>) {}
};

inline status check_tma_layout(const char* name, const strided_bytes& view) {
    const int last = view.rank - 1;
    const int64_t size = view.element_bytes;
    if (reinterpret_cast<uintptr_t>(view.data) % 16 != 0) {
        return {status_code::invalid_argument, "%s: the address is %p; TMA needs a multiple of 16", name, view.data};
    }
    if (view.extents[last] > 1 && view.strides[last] != 1) {
        return {status_code::invalid_argument, "%s: the last axis has stride %lld; TMA needs 1", name,
                static_cast<long long>(view.strides[last])};
    }
    for (int axis = 0; axis < last; ++axis) {
        const int64_t stride = view.strides[axis];
        const bool in_range = stride >= 0 && stride < (int64_t{1} << 40) / size;
        if (view.extents[axis] <= 1 || (in_range && stride * size % 16 == 0)) continue;
        return {status_code::invalid_argument,
                "%s: %s stride is %.0f bytes; TMA needs %s",
                name,
                axis == last - 1 ? "row" : "an outer",
                static_cast<double>(stride) * static_cast<double>(size),
                in_range ? "a multiple of 16" : "0 to 2^40 - 16"};
    }
    // A store writes all of the 16 bytes in which a row ends.
    if (view.is_written && view.extents[last] * size % 16 != 0) {
        return {status_code::invalid_argument, "%s: a row is %lld bytes; TMA can write only a multiple of 16", name,
                static_cast<long long>(view.extents[last] * size)};
    }
    return {};
}

constexpr CUtensorMapDataType tensor_map_type(tma_element type) {
    constexpr CUtensorMapDataType types[] = {CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
                                             CU_TENSOR_MAP_DATA_TYPE_FLOAT16, CU_TENSOR_MAP_DATA_TYPE_FLOAT32,
                                             CU_TENSOR_MAP_DATA_TYPE_INT32};
    return types[static_cast<int>(type)];
}

constexpr CUtensorMapSwizzle tensor_map_swizzle(swizzle pattern) {
    if (pattern == swizzle::bytes128) return CU_TENSOR_MAP_SWIZZLE_128B;
    if (pattern == swizzle::bytes64) return CU_TENSOR_MAP_SWIZZLE_64B;
    return pattern == swizzle::bytes32 ? CU_TENSOR_MAP_SWIZZLE_32B : CU_TENSOR_MAP_SWIZZLE_NONE;
}

/// A ragged map has two axes more than its view. A box has `tile.rows` rows of each of `layers` matrices.
inline status encode_map(const char* name, CUtensorMap& map, const strided_bytes& view, const tile_shape& tile,
                         bool is_ragged, int layers = 1) {
    const int rank = view.rank;
    driver::tensor_map_shape shape{.type = tensor_map_type(tile.type),
                                   .rank = static_cast<unsigned>(is_ragged ? rank + 2 : rank),
                                   .data = const_cast<void*>(view.data),
                                   .extents = {},
                                   .stride_bytes = {},
                                   .box = {unsigned(tile.box_cols), unsigned(tile.rows), unsigned(layers), 1, 1},
                                   .swizzle = tensor_map_swizzle(tile.pattern)};
    for (int axis = 0; axis < rank; ++axis) {
        if (view.extents[axis] <= 0) {
            return {status_code::invalid_argument, "%s: an axis has 0 elements; TMA needs at least 1", name};
        }
        shape.extents[rank - 1 - axis] = view.extents[axis];
        // Frameworks leave any stride on an axis of one element.
        shape.stride_bytes[rank - 1 - axis] =
            view.extents[axis] == 1 ? 16 : static_cast<uint64_t>(view.strides[axis]) * view.element_bytes;
    }
    KITTENS_TRY(check_tma_layout(name, view));
    if (is_ragged) {
        if (shape.extents[1] > ragged_rows) {
            return {status_code::invalid_argument, "%s: it has %lld rows; a ragged map takes at most %d", name,
                    static_cast<long long>(shape.extents[1]), ragged_rows};
        }
        // One axis slides a sequence to end where the row axis does. The other takes ragged_rows rows back, as its
        // address wraps at 2^64. An earlier start would not do: loads outside the tensor fault if that is unmapped.
        shape.extents[rank] = shape.extents[1] + 1;
        shape.stride_bytes[rank] = shape.stride_bytes[1];
        shape.extents[rank + 1] = ragged_rows + 1;
        shape.stride_bytes[rank + 1] = -shape.stride_bytes[1] % (UINT64_MAX / ragged_rows + 1);
        shape.extents[1] = ragged_rows;
    }
    return driver::encode_tensor_map(name, map, shape);
}

template <class Tile, int Rank>
status fill_map(const char* name, tensor_map<Tile, Rank>& map, const strided_bytes& view, tile_shape tile) {
    return encode_map(name, map.descriptor, view, tile, false);
}

template <class Tile, int Rank>
status fill_map(const char* name, ragged_tensor_map<Tile, Rank>& map, const strided_bytes& view, tile_shape tile) {
    return encode_map(name, map.map.descriptor, view, tile, true);
}

template <class Tile, int Rank>
status fill_map(const char* name, short_tensor_map<Tile, Rank>& map, const strided_bytes& view, tile_shape tile) {
    tile.rows = static_cast<int>(clamp(view.extents[Rank - 2], 1, tile.rows));
    map.bytes = tile.rows * tile.cols * tile.element_bytes;
    return fill_map(name, map.map, view, tile);
}

template <class Tile, class Map, class T, int Rank>
status check_and_fill_map(const char* name, Map& map, const global_view<T, Rank>& view) {
    static_assert(std::is_same_v<std::remove_const_t<T>, typename Tile::value_type>,
                  "kittens: give the view and the tensor map's tile the same element type");
    if (!view.empty()) KITTENS_TRY(check_tma_layout(name, {view, sizeof(T)}));  // first, as it needs no GPU
    KITTENS_TRY(check_view(name, view));
    return fill_map(name, map, {view, sizeof(T)}, shape_of<Tile>);
}

}  // namespace detail

/// Fails, calling the view `name`, unless TMA can read its layout and, if T is not const, write it. It needs no GPU.
template <class T, int Rank>
status check_tma_layout(const char* name, const global_view<T, Rank>& view) {
    return detail::check_tma_layout(name, {view, sizeof(T)});
}

/// The same for a view of `void`, with the size of its elements.
template <class T, int Rank>
status check_tma_layout(const char* name, const global_view<T, Rank>& view, int element_bytes) {
    return detail::check_tma_layout(name, {view, element_bytes});
}

/// Fills `map` for a view that is not empty, or says why TMA cannot use it, calling it `name`.
template <class Tile, int MapRank, int Rank, class T>
status make_tensor_map(const char* name, tensor_map<Tile, MapRank>& map, const global_view<T, Rank>& view) {
    static_assert(MapRank == Rank, "kittens: give the map the rank of the view, as in tensor_map<Tile, Rank>");
    return detail::check_and_fill_map<Tile>(name, map, view);
}

template <class Tile, int Rank, class T>
status make_tensor_map(const char* name, short_tensor_map<Tile, Rank>& map, const global_view<T, Rank>& view) {
    return detail::check_and_fill_map<Tile>(name, map, view);
}

template <class Tile, int Rank, class T>
status make_tensor_map(const char* name, ragged_tensor_map<Tile, Rank>& map, const global_view<T, Rank>& view) {
    return detail::check_and_fill_map<Tile>(name, map, view);
}

/// Fills a map of any of the three kinds for a tile that is chosen at run time. The view is of that tile's elements, or
/// of `void`. Only its layout is checked, so call `check_view` first.
template <template <class, int> class Map, int Rank, class T>
status make_tensor_map(const char* name, Map<any_tile, Rank>& map, const global_view<T, Rank>& view, tile_shape tile) {
    return detail::fill_map(name, map, {view, tile.element_bytes}, tile);
}

}  // namespace kittens

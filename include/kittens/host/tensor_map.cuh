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

/// Fails, calling the view `name`, unless TMA can read its layout and, if T is not const, write it. It needs no GPU.
template <class T, int Rank>
status check_tma_layout(const char* name, const global_view<T, Rank>& view) {
    if (reinterpret_cast<uintptr_t>(view.data) % 16 != 0) {
        return {status_code::invalid_argument, "%s: the address is %p; TMA needs a multiple of 16", name,
                static_cast<const void*>(view.data)};
    }
    if (view.extents[Rank - 1] > 1 && view.strides[Rank - 1] != 1) {
        return {status_code::invalid_argument, "%s: the last axis has stride %lld; TMA needs 1", name,
                static_cast<long long>(view.strides[Rank - 1])};
    }
    constexpr int64_t size = sizeof(T);
    for (int axis = 0; axis < Rank - 1; ++axis) {
        const int64_t stride = view.strides[axis];
        const bool in_range = stride >= 0 && stride < (int64_t{1} << 40) / size;
        if (view.extents[axis] <= 1 || (in_range && stride * size % 16 == 0)) continue;
        return {status_code::invalid_argument,
                "%s: %s stride is %.0f bytes; TMA needs %s",
                name,
                axis == Rank - 2 ? "row" : "an outer",
                static_cast<double>(stride) * size,
                in_range ? "a multiple of 16" : "0 to 2^40 - 16"};
    }
    // A store writes all of the 16 bytes in which a row ends.
    if (!std::is_const_v<T> && view.extents[Rank - 1] * size % 16 != 0) {
        return {status_code::invalid_argument, "%s: a row is %lld bytes; TMA can write only a multiple of 16", name,
                static_cast<long long>(view.extents[Rank - 1] * size)};
    }
    return {};
}

namespace detail {

template <class T>
constexpr CUtensorMapDataType tensor_map_type() {
    static_assert(element<T> || std::is_same_v<T, int>, "kittens: TMA moves float, bf16, fp16, e4m3, e5m2 or int");
    if (std::is_same_v<T, float>) return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
    if (std::is_same_v<T, bf16>) return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
    if (std::is_same_v<T, fp16>) return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
    return std::is_same_v<T, int> ? CU_TENSOR_MAP_DATA_TYPE_INT32 : CU_TENSOR_MAP_DATA_TYPE_UINT8;
}

constexpr CUtensorMapSwizzle tensor_map_swizzle(swizzle pattern) {
    if (pattern == swizzle::bytes128) return CU_TENSOR_MAP_SWIZZLE_128B;
    if (pattern == swizzle::bytes64) return CU_TENSOR_MAP_SWIZZLE_64B;
    return pattern == swizzle::bytes32 ? CU_TENSOR_MAP_SWIZZLE_32B : CU_TENSOR_MAP_SWIZZLE_NONE;
}

/// For a view that has passed `check_view` and is not empty. `box` is the tile's, or that of another tile whose kernel
/// the map is really for. A map with more axes than the view is ragged.
template <class Tile, int MapRank, int Rank, class T>
status fill_map(const char* name, tensor_map<Tile, MapRank>& map, const global_view<T, Rank>& view, box_shape box) {
    using value_type = std::remove_const_t<T>;
    static_assert(std::is_same_v<value_type, typename Tile::value_type>,
                  "kittens: give the view and the tensor map's tile the same element type");
    KITTENS_TRY(check_tma_layout(name, view));

    driver::tensor_map_shape shape{.type = tensor_map_type<value_type>(),
                                   .rank = MapRank,
                                   .data = const_cast<value_type*>(view.data),
                                   .extents = {},
                                   .stride_bytes = {},
                                   .box = {static_cast<unsigned>(box.cols), static_cast<unsigned>(box.rows), 1, 1, 1},
                                   .swizzle = tensor_map_swizzle(box.pattern)};
    for (int axis = 0; axis < Rank; ++axis) {
        shape.extents[Rank - 1 - axis] = view.extents[axis];
        // Frameworks leave any stride on an axis of one element.
        shape.stride_bytes[Rank - 1 - axis] = view.extents[axis] == 1 ? 16 : view.strides[axis] * sizeof(T);
    }
    if constexpr (MapRank > Rank) {
        if (view.extents[Rank - 2] > ragged_rows) {
            return {status_code::invalid_argument, "%s: it has %lld rows; a ragged map takes at most %d", name,
                    static_cast<long long>(view.extents[Rank - 2]), ragged_rows};
        }
        // One axis slides a sequence to end where the row axis does. The other takes ragged_rows rows back, as its
        // address wraps at 2^64. An earlier start would not do: loads outside the tensor fault if that is unmapped.
        shape.extents[Rank] = shape.extents[1] + 1;
        shape.stride_bytes[Rank] = shape.stride_bytes[1];
        shape.extents[Rank + 1] = ragged_rows + 1;
        shape.stride_bytes[Rank + 1] = -shape.stride_bytes[1] % (UINT64_MAX / ragged_rows + 1);
        shape.extents[1] = ragged_rows;
    }
    return driver::encode_tensor_map(name, map.descriptor, shape);
}

template <class Tile, int Rank, class T>
status fill_map(const char* name, short_tensor_map<Tile, Rank>& map, const global_view<T, Rank>& view, box_shape box) {
    box.rows = static_cast<int>(clamp(view.extents[Rank - 2], 1, box.rows));
    map.bytes = box.tile_row_bytes * box.rows;
    return fill_map(name, map.map, view, box);
}

template <class Tile, class Map, class View>
status check_and_fill_map(const char* name, Map& map, const View& view) {
    if (!view.empty()) KITTENS_TRY(check_tma_layout(name, view));  // first, as it needs no GPU
    KITTENS_TRY(check_view(name, view));
    if (view.empty()) return {status_code::invalid_argument, "%s: an axis has 0 elements; TMA needs at least 1", name};
    return fill_map(name, map, view, box_shape_of<Tile>());
}

}  // namespace detail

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
    return detail::check_and_fill_map<Tile>(name, map.map, view);
}

}  // namespace kittens

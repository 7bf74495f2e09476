// Bounds-aware reads and writes of a few adjacent elements of a global view.
#pragma once

#include <kittens/tile/global.cuh>

namespace kittens::detail {

/// `auto` makes a host compiler check this at once, before any error that follows from it.
template <class Tile, class Other>
KITTENS_DEVICE auto check_same_type() {
    static_assert(std::is_same_v<typename Tile::value_type, typename Other::value_type>,
                  "kittens: loads and stores keep the element type; convert<T>(scope, tile) in registers first");
}

/// How many of the Count elements from `at` on lie inside the view.
template <int Count, class T>
KITTENS_DEVICE int count_inside(const global_view<T, 2>& view, position at) {
    const int64_t left = at.row < view.extents[0] ? view.extents[1] - at.col : 0;
    return left >= Count ? Count : left > 0 ? static_cast<int>(left) : 0;
}

template <class Packet, class T>
KITTENS_DEVICE bool is_packet(const global_view<T, 2>& view, const void* first) {
    return view.strides[1] == 1 && reinterpret_cast<uintptr_t>(first) % sizeof(Packet) == 0;
}

/// Reads Count elements of a row, as zeros where they lie outside the view.
template <int Count, class T>
KITTENS_DEVICE auto read_packet(const global_view<T, 2>& view, position at) {
    using result = packet<std::remove_const_t<T>, Count>;
    T* const first = view.data + view.offset({at.row, at.col});
    const int inside = count_inside<Count>(view, at);
    if (inside == Count && is_packet<result>(view, first))
        return result(check::to_read(*reinterpret_cast<const result*>(first)));
    result values{};
    KITTENS_UNROLL
    for (int index = 0; index < Count; ++index) {
        if (index < inside) values.values[index] = check::to_read(first[index * view.strides[1]]);
    }
    return values;
}

template <class T, int Count>
KITTENS_DEVICE void write_packet(const global_view<T, 2>& view, position at, const packet<T, Count>& values) {
    T* const first = view.data + view.offset({at.row, at.col});
    const int inside = count_inside<Count>(view, at);
    if (inside == Count && is_packet<packet<T, Count>>(view, first)) {
        check::to_write(*reinterpret_cast<packet<T, Count>*>(first)) = values;
        return;
    }
    KITTENS_UNROLL
    for (int index = 0; index < Count; ++index) {
        if (index < inside) check::to_write(first[index * view.strides[1]]) = values.values[index];
    }
}

}  // namespace kittens::detail

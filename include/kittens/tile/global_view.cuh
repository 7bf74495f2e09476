// Strided tensors in global memory.
#pragma once

#include <kittens/base/types.cuh>

namespace kittens {

namespace detail {

/// C++ would fill a short list up with zeros.
template <int Count, int Rank>
KITTENS_HOST_DEVICE constexpr auto check_coordinates() {
    static_assert(Count == Rank, "kittens: give one coordinate for each axis of the tensor, outermost first");
}

}  // namespace detail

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
    template <int Count>
    KITTENS_HOST_DEVICE global_view<T, 2> at(const int64_t (&corner)[Count]) const {
        static_assert(Rank >= 2, "kittens: a view of rank 1 has no tiles; use along<0>(view, {start})");
        detail::check_coordinates<Count, Rank>();
        return {data + offset(corner),
                {extents[Rank - 2] - corner[Rank - 2], extents[Rank - 1] - corner[Rank - 1]},
                {strides[Rank - 2], strides[Rank - 1]}};
    }

    /// One element, which must lie inside the view.
    template <int Count>
    KITTENS_HOST_DEVICE auto& operator[](const int64_t (&index)[Count]) const {
        return data[offset(index)];
    }

    template <int Count>
    KITTENS_HOST_DEVICE int64_t offset(const int64_t (&index)[Count]) const {
        detail::check_coordinates<Count, Rank>();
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

    template <class Const, class = std::enable_if_t<std::is_same_v<Const, const T> && !std::is_const_v<T>>>
    // NOLINTNEXTLINE(google-explicit-constructor): adding const is as safe as it is for a pointer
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
template <int Axis, class T, int Rank, int Count>
KITTENS_HOST_DEVICE global_view<T, 1> along(const global_view<T, Rank>& view, const int64_t (&start)[Count]) {
    static_assert(Axis >= 0 && Axis < Rank, "kittens: give along an Axis from 0 to the rank less one");
    return {view.data + view.offset(start), {view.extents[Axis] - start[Axis]}, {view.strides[Axis]}};
}

}  // namespace kittens

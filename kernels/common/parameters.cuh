// What kernels' parameters are made of. One parameter struct serves all of a kernel's types and configurations, so the
// host code that fills it in is compiled once, and can launch a kernel that NVRTC built.
#pragma once

#include <kittens/kernels/dtype.cuh>
#include <kittens/kittens.cuh>

namespace kittens::kernels {

/// A kernel's `static constexpr tile_shapes tiles` tells the host what to make each tensor map for.
struct tile_shapes {
    tile_shape of[8];
};

template <class... Tiles>
inline constexpr tile_shapes shapes_of{{shape_of<Tiles>...}};

/// The kernel's own view of a tensor that the host knows only as `void`.
template <class T, class Void, int Rank>
KITTENS_HOST_DEVICE global_view<T, Rank> view_as(const global_view<Void, Rank>& untyped) {
    global_view<T, Rank> view{static_cast<T*>(untyped.data)};
    KITTENS_UNROLL
    for (int axis = 0; axis < Rank; ++axis) {
        view.extents[axis] = untyped.extents[axis];
        view.strides[axis] = untyped.strides[axis];
    }
    return view;
}

}  // namespace kittens::kernels

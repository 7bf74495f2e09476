// What the host must know of a kernel that was compiled at run time. NVRTC's source works it out from the type.
#pragma once

#include <kittens/kittens.cuh>

namespace kittens::profiler::detail {

struct kernel_layout {
    int threads, cluster, shared_bytes, object_bytes;
    /// For each of its tensor maps.
    tile_shape boxes[4];
};

template <class Kernel, class... Tiles>
KITTENS_HOST_DEVICE constexpr kernel_layout layout_of() {
    return {Kernel::team::threads,
            Kernel::team::cluster_size,
            sizeof(typename Kernel::shared),
            sizeof(Kernel),
            {shape_of<Tiles>...}};
}

}  // namespace kittens::profiler::detail

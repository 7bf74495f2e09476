// Everything the library asks of the CUDA runtime, `kittens::detail::driver`; the simulator has its own.
#pragma once

#include <kittens/base/types.cuh>
#include <kittens/host/status.cuh>

#include <cuda.h>
#include <cuda_runtime_api.h>

namespace kittens {

/// What a stream's kernels can occupy, which in a green context is a part of the GPU.
struct stream_capacity {
    int sms = 0;
    /// For each size from 1 to 8, how many clusters fit at once if each block takes a whole SM; perhaps none.
    int clusters[9] = {};
};

}  // namespace kittens

namespace kittens::detail::driver {

/// The arguments of cuTensorMapEncodeTiled that vary, innermost axis first.
struct tensor_map_shape {
    CUtensorMapDataType type;
    cuuint32_t rank;
    void* data;
    cuuint64_t extents[5];
    cuuint64_t stride_bytes[5];
    cuuint32_t box[5];
    CUtensorMapSwizzle swizzle;
};

struct grid_shape {
    grid_index blocks;
    int threads;
    int cluster_size;
    int shared_bytes;
    cudaStream_t stream;
    bool dependent;
};

}  // namespace kittens::detail::driver

#ifdef KITTENS_SIMULATED
#include <kittens/host/simulated_driver.cuh>
#else
#include <kittens/host/cuda_driver.cuh>
#endif

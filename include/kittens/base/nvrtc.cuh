// What the device headers take from the host's headers, for NVRTC, which has none. Included by config.cuh.
#pragma once

#include <cuda/std/cstdint>
#include <cuda/std/type_traits>
#include <cuda/std/utility>

namespace std {
using namespace ::cuda::std;
using ::fabs;
}  // namespace std

using cuda::std::int16_t, cuda::std::int32_t, cuda::std::int64_t, cuda::std::int8_t;
using cuda::std::uint16_t, cuda::std::uint32_t, cuda::std::uint64_t, cuda::std::uint8_t, cuda::std::uintptr_t;

/// As in <cuda.h>.
struct alignas(__CUDACC_VER_MAJOR__ >= 13 ? 128 : 64) CUtensorMap {
    uint64_t opaque[16];
};

// Element types.
#pragma once

#include <kittens/base/config.cuh>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

namespace kittens {

using bf16 = __nv_bfloat16;
using fp16 = __half;
using e4m3 = __nv_fp8_e4m3;
using e5m2 = __nv_fp8_e5m2;

namespace detail {

template <class T, class... Choices>
concept one_of = (std::is_same_v<T, Choices> || ...);

template <class To, class From>
KITTENS_HOST_DEVICE To bit_cast(const From& from) {
    constexpr size_t bytes = sizeof(To);   // NOLINT(bugprone-sizeof-expression): either may be a pointer
    static_assert(bytes == sizeof(From));  // NOLINT(bugprone-sizeof-expression)
    To to;
    memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), bytes);
    return to;
}

}  // namespace detail

/// Adjacent elements that move in one instruction.
template <class T, int Count>
struct alignas(sizeof(T) * Count) packet {
    T values[Count];
};

/// A type that tiles can hold.
template <class T>
concept element = detail::one_of<T, float, bf16, fp16, e4m3, e5m2>;

/// A position in a tile or in a grid of tiles.
struct position {
    int row, col;
};

/// A position in, or the size of, the launch grid.
struct grid_index {
    int x = 1, y = 1, z = 1;
};

/// Whether a result replaces what is there or adds to it.
enum class write_mode { overwrite, accumulate };

/// How long L2 should keep the lines that a TMA transfer touches.
enum class cache_hint { normal, evict_first, evict_last };

}  // namespace kittens

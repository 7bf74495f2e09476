// Element types as run-time values.
#pragma once

#include <kittens/base/types.cuh>

namespace kittens {

enum class dtype { none = 0, fp32 = 1, bf16 = 2, fp16 = 3, e4m3 = 4, e5m2 = 5, int32 = 6 };

template <class T>
requires element<T> || std::is_same_v<T, int>
inline constexpr dtype dtype_of = std::is_same_v<T, int>     ? dtype::int32
                                  : std::is_same_v<T, float> ? dtype::fp32
                                  : std::is_same_v<T, bf16>  ? dtype::bf16
                                  : std::is_same_v<T, fp16>  ? dtype::fp16
                                  : std::is_same_v<T, e4m3>  ? dtype::e4m3
                                                             : dtype::e5m2;

namespace detail {

KITTENS_HOST_DEVICE constexpr int size_of(dtype type) {
    return type == dtype::e4m3 || type == dtype::e5m2 ? 1 : type == dtype::bf16 || type == dtype::fp16 ? 2 : 4;
}

template <dtype Type>
using element_of =
    std::conditional_t<size_of(Type) == 4, float,
                       std::conditional_t<size_of(Type) == 2, std::conditional_t<Type == dtype::bf16, bf16, fp16>,
                                          std::conditional_t<Type == dtype::e4m3, e4m3, e5m2>>>;

}  // namespace detail
}  // namespace kittens

// Element types as run-time values.
#pragma once

#include <kittens/base/types.cuh>

namespace kittens {

enum class dtype { none = 0, fp32 = 1, bf16 = 2, fp16 = 3, e4m3 = 4, e5m2 = 5, int32 = 6, uint8 = 7 };

template <class T>
requires element<T> || std::is_same_v<T, int> || std::is_same_v<T, uint8_t>
inline constexpr dtype dtype_of = std::is_same_v<T, int>       ? dtype::int32
                                  : std::is_same_v<T, uint8_t> ? dtype::uint8
                                  : std::is_same_v<T, float>   ? dtype::fp32
                                  : std::is_same_v<T, bf16>    ? dtype::bf16
                                  : std::is_same_v<T, fp16>    ? dtype::fp16
                                  : std::is_same_v<T, e4m3>    ? dtype::e4m3
                                                               : dtype::e5m2;

namespace kernels {

/// 0 for `none` and for a value that names no type. Also for `uint8`, which only `pack_weights` takes, so that a size
/// of 1 means FP8.
KITTENS_HOST_DEVICE constexpr int size_of(dtype type) {
    if (type == dtype::e4m3 || type == dtype::e5m2) return 1;
    if (type == dtype::bf16 || type == dtype::fp16) return 2;
    return type == dtype::fp32 || type == dtype::int32 ? 4 : 0;
}

template <dtype Type, class... Candidates>
struct element_among {
    static_assert(sizeof...(Candidates) > 0, "kittens: this dtype names no element type");
};
template <dtype Type, class First, class... Rest>
struct element_among<Type, First, Rest...>
    : std::conditional_t<dtype_of<First> == Type, std::type_identity<First>, element_among<Type, Rest...>> {};

template <dtype Type>
using element_of = typename element_among<Type, float, bf16, fp16, e4m3, e5m2, int>::type;

}  // namespace kernels
}  // namespace kittens

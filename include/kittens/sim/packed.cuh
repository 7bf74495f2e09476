// The functions of ptx/packed.cuh, on the simulator. Their contracts are documented there.
#pragma once

#include <kittens/sim/arithmetic.cuh>

namespace kittens::detail::ptx {

inline uint32_t mask_and_set(uint32_t word, uint32_t mask, uint32_t bits) { return (word & mask) | bits; }

inline uint32_t repeat_half(uint32_t word, int index) { return (word >> 16 * index & 0xFFFF) * 0x10001; }

/// A float has over twice the digits of T, so rounding to it first changes nothing.
template <class T, class Combine>
uint32_t combine_pairs(uint32_t a, uint32_t b, Combine combine) {
    return pack<T>(combine(unpack<T>(a, 0), unpack<T>(b, 0)), combine(unpack<T>(a, 1), unpack<T>(b, 1)));
}

template <class T>
[[gnu::noinline]] uint32_t multiply_pairs(uint32_t a, uint32_t b) {
    return combine_pairs<T>(a, b, [](float x, float y) { return x * y; });
}
template <class T>
[[gnu::noinline]] uint32_t subtract_pairs(uint32_t a, uint32_t b) {
    return combine_pairs<T>(a, b, [](float x, float y) { return x - y; });
}
template <class T>
[[gnu::noinline]] uint32_t max_pairs(uint32_t a, uint32_t b) {
    return combine_pairs<T>(a, b, [](float x, float y) { return max(x, y); });
}

}  // namespace kittens::detail::ptx

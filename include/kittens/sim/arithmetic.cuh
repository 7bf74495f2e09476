// The functions of ptx/arithmetic.cuh, on the simulator. Their contracts are documented there.
#pragma once

#include <kittens/sim/interface.cuh>

namespace kittens::detail::ptx {

inline float flush_subnormal(float x) { return __builtin_fabsf(x) < 0x1p-126f ? __builtin_copysignf(0, x) : x; }

inline float exp2(float x) { return x < -126 ? 0 : __builtin_exp2f(x); }
inline float log2(float x) { return __builtin_log2f(flush_subnormal(x)); }
inline float tanh(float x) { return __builtin_tanhf(x); }
inline float reciprocal(float x) { return flush_subnormal(1 / flush_subnormal(x)); }

// As on the GPU, a number beats a NaN, and +0 is greater than -0.
[[gnu::noinline]] inline float max(float a, float b) {
    if (a == b) return bit_cast<float>(bit_cast<uint32_t>(a) & bit_cast<uint32_t>(b));
    return a > b || __builtin_isnan(b) ? a : b;
}
inline float min(float a, float b) { return -max(-a, -b); }

template <class T>
[[gnu::noinline]] uint32_t pack(float low, float high) {
    if (sim::comes_from_accumulator_in_flight(low) || sim::comes_from_accumulator_in_flight(high)) {
        sim::report_early_accumulator_read();
    }
    using bits = std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>;
    return bit_cast<bits>(T(low)) | uint32_t{bit_cast<bits>(T(high))} << 8 * sizeof(T);
}

template <class T>
[[gnu::noinline]] float unpack(uint32_t word, int index) {
    return static_cast<float>(bit_cast<packet<T, 4 / sizeof(T)>>(word).values[index]);
}

inline uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector) {
    const uint64_t bytes = uint64_t{high} << 32 | low;
    uint32_t result = 0;
    for (int index = 0; index < 4; ++index) result |= (bytes >> 8 * (selector >> 4 * index & 7) & 0xFF) << 8 * index;
    return result;
}

template <class Wide, class Narrow>
uint32_t widen_pair(uint16_t pair) {
    return pack<Wide>(unpack<Narrow>(pair, 0), unpack<Narrow>(pair, 1));
}

}  // namespace kittens::detail::ptx

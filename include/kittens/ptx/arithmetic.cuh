// Special functions and packed conversions.
#pragma once

#include <kittens/base/types.cuh>

namespace kittens::detail::ptx {

KITTENS_DEVICE float exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
KITTENS_DEVICE float log2(float x) {
    asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
KITTENS_DEVICE float tanh(float x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
}
KITTENS_DEVICE float reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
KITTENS_DEVICE float max(float a, float b) { return fmaxf(a, b); }
KITTENS_DEVICE float min(float a, float b) { return fminf(a, b); }

/// Rounds two values to nearest even and packs them from bit 0 up. FP8 saturates at its largest finite value.
template <class T>
KITTENS_DEVICE uint32_t pack(float low, float high) {
    if constexpr (std::is_same_v<T, bf16>) return bit_cast<uint32_t>(__floats2bfloat162_rn(low, high));
    if constexpr (std::is_same_v<T, fp16>) return bit_cast<uint32_t>(__floats2half2_rn(low, high));
    return __nv_cvt_float2_to_fp8x2({low, high}, __NV_SATFINITE, std::is_same_v<T, e4m3> ? __NV_E4M3 : __NV_E5M2);
}

/// Element `index` of a word that holds packed values of T.
template <class T>
KITTENS_DEVICE float unpack(uint32_t word, int index) {
    // The toolkit's conversion takes two instructions for the upper one.
    if constexpr (std::is_same_v<T, bf16>) return bit_cast<float>(index == 0 ? word << 16 : word & 0xFFFF0000);
    return static_cast<float>(bit_cast<packet<T, 4 / sizeof(T)>>(word).values[index]);
}

/// Byte i of the result is the byte of `low`, from 0, or of `high`, from 4, that digit i of the hex `selector` names.
KITTENS_DEVICE uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selector) {
    asm("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(selector));
    return low;
}

/// Two packed FP8 values as two packed 16-bit ones, which is exact.
template <class Wide, class Narrow>
KITTENS_DEVICE uint32_t widen_pair(uint16_t pair) {
    const __half2 halves = __nv_cvt_fp8x2_to_halfraw2(pair, std::is_same_v<Narrow, e4m3> ? __NV_E4M3 : __NV_E5M2);
    if constexpr (std::is_same_v<Wide, fp16>) return bit_cast<uint32_t>(halves);
    return pack<Wide>(__low2float(halves), __high2float(halves));
}

}  // namespace kittens::detail::ptx

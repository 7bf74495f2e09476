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
    return static_cast<float>(bit_cast<packet<T, 4 / sizeof(T)>>(word).values[index]);
}

}  // namespace kittens::detail::ptx

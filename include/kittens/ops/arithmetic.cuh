// Scalar functions for maps and reductions, each one instruction.
#pragma once

#include <kittens/check/hooks.cuh>

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

namespace kittens {

inline constexpr float infinity = __builtin_bit_cast(float, 0x7F800000);
inline constexpr float log2_e = 1.44269504f, ln_2 = 0.693147181f;

/// The hardware's approximations: about 22 bits (11 for tanh), with subnormal results flushed to zero.
namespace fast {
KITTENS_DEVICE float exp2(float x) { return detail::ptx::exp2(x); }
KITTENS_DEVICE float log2(float x) { return detail::ptx::log2(x); }
KITTENS_DEVICE float tanh(float x) { return detail::ptx::tanh(x); }
KITTENS_DEVICE float reciprocal(float x) { return detail::ptx::reciprocal(x); }
}  // namespace fast

struct plus {
    KITTENS_DEVICE float operator()(float a, float b) const { return a + b; }
};
struct times {
    KITTENS_DEVICE float operator()(float a, float b) const { return a * b; }
};
/// Of a number and a NaN, `maximum` and `minimum` give the number.
struct maximum {
    KITTENS_DEVICE float operator()(float a, float b) const { return detail::ptx::max(a, b); }
};
struct minimum {
    KITTENS_DEVICE float operator()(float a, float b) const { return detail::ptx::min(a, b); }
};

/// Adds to an int or a float in global or shared memory and returns its old value.
template <detail::one_of<int, float> T>
KITTENS_DEVICE T atomic_add(T* target, std::type_identity_t<T> value, KITTENS_CALLER) {
    detail::check::at(where);
    return detail::ptx::atomic_add(target, value);
}

/// Raises a float in global memory to `value`, if it is less. `value` must be +0 or more.
KITTENS_DEVICE void atomic_max(float* target, float value, KITTENS_CALLER) {
    detail::check::at(where);
    detail::ptx::atomic_max(target, value);
}

}  // namespace kittens

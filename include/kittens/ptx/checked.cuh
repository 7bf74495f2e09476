// What only checked and tracing builds use: time, traps, and global memory that blocks share.
#pragma once

#include <kittens/base/config.cuh>

namespace kittens::detail::ptx {

KITTENS_DEVICE uint64_t nanoseconds() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

KITTENS_DEVICE uint32_t cycles() {
    uint32_t now;
    asm volatile("mov.u32 %0, %%clock;" : "=r"(now)::"memory");
    return now;
}

/// A store to global memory under a predicate, which is never a branch.
KITTENS_DEVICE void store_if(bool wanted, void* word, uint64_t value) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; @p st.global.u64 [%1], %2; }" ::"r"(uint32_t{wanted}),
                 "l"(__cvta_generic_to_global(word)), "l"(value)
                 : "memory");
}

/// Sleeps for a moment.
KITTENS_DEVICE void nap() { __nanosleep(500); }

/// Ends the kernel, and the context with it, by a store to address 0. The `trap` instruction will not do: ptxas 13.0
/// ignores setmaxnreg on a path that ends in one, and there gives a producer registers that it no longer has.
[[noreturn]] KITTENS_DEVICE void trap() {
    asm volatile("st.volatile.global.u32 [%0], 0; exit;" ::"l"(uint64_t{0}) : "memory");
    __builtin_unreachable();
}

/// Differs between launches that run at the same time.
KITTENS_DEVICE uint64_t grid_serial() {
    uint64_t serial;
    asm("mov.u64 %0, %%gridid;" : "=l"(serial));
    return serial;
}

/// One T, at first zero, for the kernels of a translation unit.
template <class T>
KITTENS_DEVICE T& module_variable() {
    static T value;
    return value;
}

// Each of these three is ordered before the thread's later accesses, and the last two return the old value.
KITTENS_DEVICE uint64_t load_word(const uint64_t* word) {
    uint64_t value;
    asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(__cvta_generic_to_global(word)) : "memory");
    return value;
}
KITTENS_DEVICE uint64_t compare_and_swap(uint64_t* word, uint64_t expected, uint64_t desired) {
    uint64_t old;
    asm volatile("atom.acq_rel.gpu.global.cas.b64 %0, [%1], %2, %3;"
                 : "=l"(old)
                 : "l"(__cvta_generic_to_global(word)), "l"(expected), "l"(desired)
                 : "memory");
    return old;
}
KITTENS_DEVICE uint64_t add_to_word(uint64_t* word, uint64_t value) {
    uint64_t old;
    asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], %2;"
                 : "=l"(old)
                 : "l"(__cvta_generic_to_global(word)), "l"(value)
                 : "memory");
    return old;
}

KITTENS_DEVICE void fence_device() { __threadfence(); }
KITTENS_DEVICE void fence_system() { __threadfence_system(); }

}  // namespace kittens::detail::ptx

// Bulk and tensor copies. Coordinates are innermost first, and those past Rank are ignored.
#pragma once

#include <kittens/base/types.cuh>

#ifndef __CUDACC_RTC__
#include <cuda.h>
#endif

// The coordinates are operands 0 to 4 at every rank, so the other operands keep their numbers.
#define KITTENS_TENSOR_ASM(text, ...) \
    asm volatile(text ::"r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(at[4]), __VA_ARGS__ : "memory")
#define KITTENS_TENSOR_OP(opcode, before, after, ...)                                                    \
    if constexpr (Rank == 1) KITTENS_TENSOR_ASM(opcode ".1d" before "{%0}" after, __VA_ARGS__);          \
    if constexpr (Rank == 2) KITTENS_TENSOR_ASM(opcode ".2d" before "{%0,%1}" after, __VA_ARGS__);       \
    if constexpr (Rank == 3) KITTENS_TENSOR_ASM(opcode ".3d" before "{%0,%1,%2}" after, __VA_ARGS__);    \
    if constexpr (Rank == 4) KITTENS_TENSOR_ASM(opcode ".4d" before "{%0,%1,%2,%3}" after, __VA_ARGS__); \
    if constexpr (Rank == 5) KITTENS_TENSOR_ASM(opcode ".5d" before "{%0,%1,%2,%3,%4}" after, __VA_ARGS__)

namespace kittens::detail::ptx {

/// What createpolicy gives for a fraction of 1.
KITTENS_DEVICE uint64_t cache_policy(cache_hint hint) {
    if (hint == cache_hint::evict_first) return 0x12F0000000000000;
    return hint == cache_hint::evict_last ? 0x14F0000000000000 : 0x1000000000000000;
}

template <int Rank>
KITTENS_DEVICE void tensor_load(uint32_t address, const CUtensorMap* map, const int (&at)[5], uint32_t barrier,
                                cache_hint hint) {
    KITTENS_TENSOR_OP("cp.async.bulk.tensor",
                      ".shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%5], [%6, ", "], [%7], %8;",
                      "r"(address), "l"(map), "r"(barrier), "l"(cache_policy(hint)));
}

/// Writes the box to the same address, and signals the same barrier, in each block whose bit is set in `ranks`.
template <int Rank>
KITTENS_DEVICE void tensor_load_multicast(uint32_t address, const CUtensorMap* map, const int (&at)[5],
                                          uint32_t barrier, uint16_t ranks, cache_hint hint) {
    KITTENS_TENSOR_OP(
        "cp.async.bulk.tensor",
        ".shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster.L2::cache_hint [%5], [%6, ",
        "], [%7], %8, %9;", "r"(address), "l"(map), "r"(barrier), "h"(ranks), "l"(cache_policy(hint)));
}

template <int Rank>
KITTENS_DEVICE void tensor_store(const CUtensorMap* map, const int (&at)[5], uint32_t address, cache_hint hint) {
    KITTENS_TENSOR_OP("cp.async.bulk.tensor", ".global.shared::cta.bulk_group.L2::cache_hint [%5, ", "], [%6], %7;",
                      "l"(map), "r"(address), "l"(cache_policy(hint)));
}

template <int Rank>
KITTENS_DEVICE void tensor_reduce_add(const CUtensorMap* map, const int (&at)[5], uint32_t address, cache_hint hint) {
    KITTENS_TENSOR_OP("cp.reduce.async.bulk.tensor", ".global.shared::cta.add.bulk_group.L2::cache_hint [%5, ",
                      "], [%6], %7;", "l"(map), "r"(address), "l"(cache_policy(hint)));
}

template <int Rank>
KITTENS_DEVICE void tensor_prefetch(const CUtensorMap* map, const int (&at)[5]) {
    KITTENS_TENSOR_OP("cp.async.bulk.prefetch.tensor", ".L2.global [%5, ", "];", "l"(map));
}

KITTENS_DEVICE void prefetch_descriptor(const CUtensorMap* map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(map) : "memory");
}

KITTENS_DEVICE void bulk_load(uint32_t address, const void* source, int bytes, uint32_t barrier) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 :
                 : "r"(address), "l"(__cvta_generic_to_global(source)), "r"(bytes), "r"(barrier)
                 : "memory");
}
KITTENS_DEVICE void bulk_load(uint32_t address, const void* source, int bytes, uint32_t barrier, cache_hint hint) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%0], [%1], %2, [%3], %4;"
        :
        : "r"(address), "l"(__cvta_generic_to_global(source)), "r"(bytes), "r"(barrier), "l"(cache_policy(hint))
        : "memory");
}
KITTENS_DEVICE void bulk_prefetch(const void* source, int bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(__cvta_generic_to_global(source)), "r"(bytes)
                 : "memory");
}
KITTENS_DEVICE void bulk_store(void* target, uint32_t address, int bytes) {
    asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;"
                 :
                 : "l"(__cvta_generic_to_global(target)), "r"(address), "r"(bytes)
                 : "memory");
}
KITTENS_DEVICE void bulk_reduce_add(float* target, uint32_t address, int bytes) {
    asm volatile("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], %2;"
                 :
                 : "l"(__cvta_generic_to_global(target)), "r"(address), "r"(bytes)
                 : "memory");
}
KITTENS_DEVICE void bulk_copy_to_remote(uint32_t remote, uint32_t address, int bytes, uint32_t remote_barrier) {
    asm volatile("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                 :
                 : "r"(remote), "r"(address), "r"(bytes), "r"(remote_barrier)
                 : "memory");
}

KITTENS_DEVICE void bulk_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// Waits until all but this thread's newest Pending groups have read their source.
template <int Pending>
KITTENS_DEVICE void bulk_wait_read() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}
/// Waits until all but this thread's newest Pending groups have written their target.
template <int Pending>
KITTENS_DEVICE void bulk_wait() {
    asm volatile("cp.async.bulk.wait_group %0;" ::"n"(Pending) : "memory");
}

}  // namespace kittens::detail::ptx

#undef KITTENS_TENSOR_OP
#undef KITTENS_TENSOR_ASM

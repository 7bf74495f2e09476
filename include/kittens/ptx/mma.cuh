// The warp-level matrix instruction.
#pragma once

#include <kittens/ptx/opcode.cuh>

namespace kittens::detail::ptx {

template <class A, class B>
using warp_product =
    spelled<opcode(sizeof(A) == 2 ? "k16" : "k32", ".row.col.f32", type_suffix<A>(), type_suffix<B>())>;

/// d[16, 8] += a[16, 32 bytes] * b[8, 32 bytes]^T, with four values of d and four words of a in each lane.
template <class A, class B>
KITTENS_DEVICE void mma_sync(float* d, const uint32_t* a, uint32_t b_low, uint32_t b_high) {
    asm volatile("mma.sync.aligned.m16n8%10.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b_low), "r"(b_high), "C"(warp_product<A, B>::text));
}

}  // namespace kittens::detail::ptx

// mbarrier instructions. A `remote` address comes from map_to_rank.
#pragma once

#include <kittens/base/config.cuh>

namespace kittens::detail::ptx {

KITTENS_DEVICE void mbarrier_init(uint32_t barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}
KITTENS_DEVICE void fence_mbarrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

KITTENS_DEVICE void mbarrier_arrive(uint32_t barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}
KITTENS_DEVICE void mbarrier_arrive(uint32_t barrier, int count) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(count) : "memory");
}
KITTENS_DEVICE void mbarrier_arrive_expect(uint32_t barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

/// Publishing this thread's writes to the other block doubles the cost, so a mere "I have read it" does not.
template <bool PublishWrites>
KITTENS_DEVICE void mbarrier_arrive_remote(uint32_t remote) {
    if constexpr (PublishWrites) {
        asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(remote) : "memory");
    } else {
        asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(remote) : "memory");
    }
}
/// Publishes this thread's writes to the other block.
KITTENS_DEVICE void mbarrier_arrive_expect_remote(uint32_t remote, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [%0], %1;" ::"r"(remote), "r"(bytes)
                 : "memory");
}

/// Arrives once this thread's earlier cp.async copies have landed.
KITTENS_DEVICE void mbarrier_arrive_after_copies(uint32_t barrier) {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

template <bool FromCluster>
struct acquire_scope {
    static constexpr char text[] = "";
};
template <>
struct acquire_scope<true> {
    static constexpr char text[] = ".acquire.cluster";
};

/// Whether the phase with this parity is complete; may sleep for a short time first.
template <bool FromCluster>
KITTENS_DEVICE bool mbarrier_try_wait(uint32_t barrier, int parity) {
    uint32_t done;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity%3.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done)
                 : "r"(barrier), "r"(parity), "C"(acquire_scope<FromCluster>::text)
                 : "memory");
    return done != 0;
}

/// The loop stays inside the asm, so that the compiler still sees the warp as converged after it.
template <bool FromCluster>
KITTENS_DEVICE void mbarrier_wait(uint32_t barrier, int parity) {
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity%2.shared::cta.b64 p, [%0], %1; @!p bra again; }"
                 :
                 : "r"(barrier), "r"(parity), "C"(acquire_scope<FromCluster>::text)
                 : "memory");
}

}  // namespace kittens::detail::ptx

// An mbarrier: enough to build any pipeline by hand.
#pragma once

#include <kittens/exec/issuer.cuh>
#include <kittens/sync/mbarrier.cuh>

namespace kittens {

/// A member of a kernel's shared storage. It counts in rounds, from 0: a round ends once Arrivals arrivals have come
/// and every expected byte has landed.
template <int Arrivals = 1>
class semaphore {
    static_assert(Arrivals >= 1 && Arrivals < (1 << 20), "kittens: give a semaphore 1 to 2^20 - 1 arrivals");

public:
    /// Reports call it by `name`, a string literal.
    KITTENS_DEVICE semaphore(const char* name = "") {  // NOLINT(google-explicit-constructor)
        detail::mbarrier{detail::ptx::shared_address(this)}.init(Arrivals,
                                                                 {name, detail::check::barrier_use::semaphore, 0});
    }
    semaphore(const semaphore&) = delete;
    semaphore& operator=(const semaphore&) = delete;

    /// One arrival, which also makes the round wait for `bytes` of TMA traffic.
    KITTENS_DEVICE void expect_bytes(const issuer& /*me*/, int bytes, KITTENS_CALLER) {
        barrier().expect(bytes, where);
    }
    KITTENS_DEVICE void expect_bytes(const issuer& /*me*/, int bytes, peer target, KITTENS_CALLER) {
        barrier().expect(bytes, target, where);
    }

    /// One arrival. Whoever waits for the round sees what the issuer wrote, or saw, before it.
    KITTENS_DEVICE void arrive(const issuer& /*me*/, KITTENS_CALLER) { barrier().arrive(where); }
    KITTENS_DEVICE void arrive(const issuer& /*me*/, peer target, KITTENS_CALLER) {
        barrier().template arrive<true>(target, where);
    }

    /// Any thread may wait. Only the parity of `round` is compared, so the next round must not end meanwhile.
    KITTENS_DEVICE void wait(int round, KITTENS_CALLER) { barrier().wait(round & 1, where); }
    /// Also makes visible what peers wrote before they arrived.
    KITTENS_DEVICE void wait(cluster /*writers*/, int round, KITTENS_CALLER) {
        barrier().template wait<true>(round & 1, where);
    }

private:
    KITTENS_DEVICE detail::mbarrier barrier() const { return {detail::ptx::shared_address(this)}; }
    uint64_t state_;
};

}  // namespace kittens

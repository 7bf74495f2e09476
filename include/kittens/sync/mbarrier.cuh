// The one path by which semaphores, rings and TMA reach an mbarrier, so that a checked build sees all of its traffic.
#pragma once

#include <kittens/check/require.cuh>
#include <kittens/exec/issuer.cuh>

namespace kittens::detail {

struct mbarrier {
    uint32_t address;

    /// With `has_gatherer`, one of the arrivals is an `arrive_gathered`.
    KITTENS_DEVICE void init(int arrivals, check::barrier_label label, bool has_gatherer = false) const {
        ptx::mbarrier_init(address, arrivals + (has_gatherer ? check::gatherer_weight - 1 : 0));
        check::after_init(address, arrivals, label);
        trace::record(trace::kind::barrier, static_cast<uint32_t>(label.use), address, label.name);
    }

    KITTENS_DEVICE void arrive(site where) const {
        check::before_arrival(address, 0, where);
        ptx::mbarrier_arrive(address);
    }
    template <bool PublishWrites>
    KITTENS_DEVICE void arrive(peer target, site where) const {
        check::before_remote_arrival(address, target.rank, 0, where);
        ptx::mbarrier_arrive_remote<PublishWrites>(ptx::map_to_rank(address, target.rank));
    }

    KITTENS_DEVICE void expect(int bytes, site where) const {
        require_countable(bytes, where);
        check::before_arrival(address, bytes, where);
        ptx::mbarrier_arrive_expect(address, bytes);
    }
    KITTENS_DEVICE void expect(int bytes, peer target, site where) const {
        require_countable(bytes, where);
        check::before_remote_arrival(address, target.rank, bytes, where);
        ptx::mbarrier_arrive_expect_remote(ptx::map_to_rank(address, target.rank), bytes);
    }

    /// Comes before a copy of `bytes` that completes here, or in each block whose bit is set in `ranks`.
    KITTENS_DEVICE void before_copy(int bytes, site where) const { check::before_copy(address, bytes, where); }
    KITTENS_DEVICE void before_copy(int bytes, uint16_t ranks, site where) const {
        check::before_remote_copy(address, ranks, bytes, where);
    }

    /// Publishes the scope's stores and, once they land, its cp.async copies. It also synchronises the scope.
    template <tile_scope Scope>
    KITTENS_DEVICE void arrive_gathered(Scope scope, site where) const {
        check::at(where);
        ptx::mbarrier_arrive_after_copies(address);
        sync(scope, where);
        arrive_synced(scope, check::gatherer_weight - 32 * Scope::warps, where);
    }
    /// For a scope that has just synchronised. Racecheck takes an order only from each thread's own arrival.
    template <tile_scope Scope>
    KITTENS_DEVICE void arrive_synced(Scope scope, int weight, site where) const {
        if constexpr (for_racecheck) {
            arrive_gathered(where, weight / (32 * Scope::warps));
        } else {
            elect(scope, [&](const issuer& /*me*/) { arrive_gathered(where, weight); });
        }
        ptx::sync_warp();  // or the compiler takes the caller's loop for divergent
    }
    KITTENS_DEVICE void arrive_gathered(site where, int weight = check::gatherer_weight) const {
        check::before_arrival(address, 0, where);
        ptx::mbarrier_arrive(address, weight);
    }

    template <bool FromCluster = false>
    KITTENS_DEVICE void wait(int parity, site where) const {
        check::at(where);
        const uint32_t began = trace::now();
#ifdef KITTENS_CHECKED
        check::bounded_wait<FromCluster>(address, parity, where);
#else
        ptx::mbarrier_wait<FromCluster>(address, parity);
#endif
        trace::record(trace::kind::mbarrier, began, address);
    }

private:
    static KITTENS_DEVICE void require_countable(int bytes, site where) {
        require(bytes >= 0 && bytes < 1 << 20, "bytes", bytes, "a round takes 0 to 2^20 - 1", where);
    }
};

}  // namespace kittens::detail

// The two hardware barriers between a consumer and its store warp, on which nobody spins.
#pragma once

#include <kittens/exec/roles.cuh>

namespace kittens::detail {

struct handover {
    int consumer;

    /// The consumer signals the first, and the store warp the second.
    KITTENS_DEVICE int filled() const { return first_relay_barrier + consumer; }
    // Those of the producer warpgroup, of a fourth consumer and of its turn, none of which is in use.
    KITTENS_DEVICE int emptied() const { return first_warpgroup_barrier + 4 * consumer; }

    static KITTENS_DEVICE void wait(int barrier, site where) {
        check::before_named_barrier(barrier, 5, true, where);
        const uint32_t began = trace::now();
        ptx::barrier_sync(barrier, 5 * 32);
        trace::record(trace::kind::relay, began);
    }
    static KITTENS_DEVICE void signal(int barrier, site where) {
        if (for_racecheck) return wait(barrier, where);
        check::before_named_barrier(barrier, 5, false, where);
        ptx::barrier_arrive(barrier, 5 * 32);
    }
};

}  // namespace kittens::detail

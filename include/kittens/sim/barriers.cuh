// The block's sixteen hardware barriers, which count warps, and the cluster's barrier, which counts threads.
#pragma once

#include <kittens/sim/scheduler.cuh>

namespace kittens::detail::sim {

KITTENS_SIM_CALL void open_if_complete(block_state& block, named_barrier_state& barrier) {
    if (barrier.arrived == 0 || barrier.arrived < (barrier.needed != 0 ? barrier.needed : 32 * block.live_warps))
        return;
    for (uint32_t waiters = barrier.waiters; waiters != 0; waiters &= waiters - 1) {
        warp_state& warp = block.warps[__builtin_ctz(waiters)];
        warp.clock.join(barrier.gathering);
        wake(warp);
    }
    barrier.arrived = 0;
    barrier.arrivers = barrier.waiters = 0;
    barrier.gathering = {};
}

/// The lanes' `selector` is the barrier's id and `value` its thread count, or 0 for the whole block.
KITTENS_SIM_CALL void arrive_on_named_barrier(warp_state& warp, bool waits) {
    const thread_state& lane = warp.first_lane();
    const int id = static_cast<int>(lane.operands.selector), threads = static_cast<int>(lane.operands.value);
    if (id < 0 || id >= 16 || threads % 32 != 0) {
        fail(lane, "invalid barrier", phrase().add("hardware barrier %d for %d threads does not exist", id, threads));
    }
    named_barrier_state& barrier = warp.block->named_barriers[id];
    if (barrier.arrived > 0 && barrier.needed != threads) {
        fail(lane, "invalid barrier",
             phrase().add("hardware barrier %d counts %d threads here and %d elsewhere", id, threads, barrier.needed));
    }
    if ((barrier.arrivers >> warp.index & 1) != 0) {
        fail(lane, "too many arrivals", phrase().add("it comes to hardware barrier %d twice before that opens", id));
    }
    barrier.needed = threads;
    barrier.arrived += 32;
    barrier.arrivers |= 1u << warp.index;
    barrier.gathering.join(warp.clock);
    warp.tick();
    if (waits) {
        barrier.waiters |= 1u << warp.index;
        warp.first_lane().waits = waiting_for::named_barrier;
        warp.first_lane().awaited = id;
    }
    open_if_complete(*warp.block, barrier);
}

inline bool execute_bar_sync(warp_state& warp) {
    arrive_on_named_barrier(warp, true);
    return false;
}
inline bool execute_bar_arrive(warp_state& warp) {
    arrive_on_named_barrier(warp, false);
    return true;
}
inline constexpr collective bar_sync{"bar.sync", false, execute_bar_sync};
inline constexpr collective bar_arrive{"bar.arrive", false, execute_bar_arrive};

KITTENS_SIM_CALL void use_named_barrier(const collective& instruction, int id, int threads) {
    running->operands.selector = id;
    running->operands.value = threads;
    converge(instruction);
}

KITTENS_SIM_CALL void open_cluster_barrier_if_complete(cluster_state& cluster) {
    if (cluster.arrived_threads == 0 || cluster.arrived_threads < cluster.live_threads) return;
    cluster.arrived_threads = 0;
    ++cluster.barrier_round;
    cluster.released.join(cluster.gathering);
    for (warp_state& warp : cluster.warps) {
        for (thread_state* lane : warp.lanes) {
            if (lane->waits == waiting_for::cluster_barrier) wake(*lane);
        }
    }
}

KITTENS_SIM_CALL void arrive_on_cluster_barrier() {
    thread_state& me = *running;
    cluster_state& cluster = running_cluster();
    if (me.cluster_arrivals > cluster.barrier_round) {
        fail(me, "too many arrivals", phrase().add("it comes to the cluster barrier twice before that opens"));
    }
    ++me.cluster_arrivals;
    ++cluster.arrived_threads;
    cluster.gathering.join(me.warp->clock);
    me.warp->tick();
    open_cluster_barrier_if_complete(cluster);
}

KITTENS_SIM_CALL void wait_on_cluster_barrier() {
    thread_state& me = *running;
    if (me.cluster_arrivals > running_cluster().barrier_round) suspend(me, waiting_for::cluster_barrier);
    me.warp->clock.join(running_cluster().released);
}

}  // namespace kittens::detail::sim

// The block's sixteen hardware barriers, which count warps, and the cluster's barrier, which counts threads.
#pragma once

#include <kittens/sim/scheduler.cuh>

namespace kittens::detail::sim {

KITTENS_SIM_CALL void open_if_complete(block_state& block, named_barrier_state& barrier) {
    const int warps = barrier.needed != 0 ? barrier.needed / 32 : block.live_warps;
    if (barrier.arrivals.empty() || static_cast<int>(barrier.arrivals.size()) < warps) return;
    for (uint32_t waiters = barrier.waiters; waiters != 0; waiters &= waiters - 1) {
        warp_state& warp = block.warps[__builtin_ctz(waiters)];
        // The barrier knows all that the warp did when it arrived.
        for_each_live_lane(warp, [&](thread_state& lane) { lane.clock.others = barrier.gathering; });
        wake(warp);
    }
    barrier.previous_arrivals.swap(barrier.arrivals);
    barrier.arrivals.clear();
    barrier.previous_waiters = std::exchange(barrier.waiters, 0);
    barrier.gathering = {};
}

[[noreturn]] KITTENS_SIM_COLD void report_shared_barrier(const thread_state& lane, const deed& other, int id,
                                                         const phrase& why) {
    open_report("hardware barrier used for two purposes", *lane.block);
    add_deed(*lane.block, other, "arrives").add(" on hardware barrier %d", id);
    add_deed(*lane.block, deed_of(lane), "arrives").add(" on it too\n  %s", why.c_str());
    abandon_launch();
}

/// A barrier counts whoever comes, so an arrival that is not ordered after the last round could have been part of it.
inline void check_round_is_over(const thread_state& lane, const named_barrier_state& barrier, int id) {
    const warp_state& warp = *lane.warp;
    if ((barrier.previous_waiters >> warp.index() & 1) != 0) return;
    for (const named_barrier_state::arrival& other : barrier.previous_arrivals) {
        const moment arrival{agent::of_warp(other.by.block, other.by.warp), other.time};
        if (other.by.is(warp.who) || lane.clock.others.has_passed(&times::ended, arrival)) continue;
        report_shared_barrier(lane, other, id,
                              phrase().add("they belong to different rounds, but nothing keeps the second from being "
                                           "counted in the first's place"));
    }
}

/// The lanes' `selector` is the barrier's id and `value` its thread count, or 0 for the whole block.
KITTENS_SIM_CALL void arrive_on_named_barrier(warp_state& warp, bool waits) {
    thread_state& lane = warp.first_lane();
    const int id = static_cast<int>(lane.operands.selector), threads = static_cast<int>(lane.operands.value);
    if (id < 0 || id >= 16 || threads % 32 != 0) {
        fail(lane, "invalid barrier", phrase().add("hardware barrier %d for %d threads does not exist", id, threads));
    }
    named_barrier_state& barrier = warp.block->named_barriers[id];
    for (const deed& other : barrier.arrivals) {
        if (barrier.needed != threads) {
            report_shared_barrier(
                lane, other, id,
                phrase().add("the first counts %d threads and the second %d", barrier.needed, threads));
        }
        if (other.by.is(warp.who)) {
            fail(lane, "too many arrivals",
                 phrase().add("it comes to hardware barrier %d twice before that opens", id));
        }
    }
    check_round_is_over(lane, barrier, id);
    barrier.needed = threads;
    barrier.arrivals.push_back({deed_of(lane), lane.clock.of_warp.ended});
    release_into(barrier.gathering, warp);
    if (waits) {
        barrier.waiters |= 1u << warp.index();
        lane.waits = waiting_for::named_barrier;
        lane.awaited = id;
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
inline constexpr collective bar_sync{"bar.sync", false, lane_order::visible, false, execute_bar_sync};
inline constexpr collective bar_arrive{"bar.arrive", false, lane_order::visible, false, execute_bar_arrive};

KITTENS_SIM_ENTRY void use_named_barrier(int id, int threads, bool waits) {
    running->operands.selector = id;
    running->operands.value = threads;
    converge(waits ? bar_sync : bar_arrive);
}

KITTENS_SIM_CALL void open_cluster_barrier_if_complete(cluster_state& cluster) {
    if (cluster.arrived_threads == 0 || cluster.arrived_threads < cluster.live_threads) return;
    cluster.arrived_threads = 0;
    ++cluster.barrier_round;
    cluster.released = cluster.gathering;
    for (warp_state& warp : cluster.warps) {
        for (thread_state* lane : warp.lanes) {
            if (lane->waits == waiting_for::cluster_barrier) wake(*lane);
        }
    }
}

/// The lanes' `value` says whether they publish their writes.
inline bool execute_cluster_arrive(warp_state& warp) {
    cluster_state& cluster = *warp.block->cluster;
    const thread_state& first = warp.first_lane();
    if (first.cluster_arrivals > cluster.barrier_round) {
        fail(first, "too many arrivals", phrase().add("it comes to the cluster barrier twice before that opens"));
    }
    for_each_live_lane(warp, [](thread_state& lane) { ++lane.cluster_arrivals; });
    cluster.arrived_threads += __builtin_popcount(warp.alive);
    vector_clock known;
    release_into(known, warp);
    cluster.gathering.join(first.operands.value != 0 ? known : known.without_writes(cluster.serials));
    open_cluster_barrier_if_complete(cluster);
    return true;
}
inline constexpr collective cluster_arrive{"a cluster's sync", false, lane_order::visible, false,
                                           execute_cluster_arrive};

KITTENS_SIM_ENTRY void arrive_on_cluster_barrier(bool publishes) {
    running->operands.value = publishes ? 1 : 0;
    converge(cluster_arrive);
}

KITTENS_SIM_ENTRY void wait_on_cluster_barrier() {
    thread_state& me = *running;
    if (me.cluster_arrivals > running_cluster().barrier_round) suspend(me, waiting_for::cluster_barrier);
    acquire(me, running_cluster().released);
}

}  // namespace kittens::detail::sim

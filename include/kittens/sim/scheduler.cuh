// Which thread runs next, and when copies land. A warp keeps its turn until all of its lanes wait or meet.
#pragma once

#include <kittens/sim/deadlock.cuh>

namespace kittens::detail::sim {

inline void wake(thread_state& thread) {
    thread.waits = waiting_for::nothing;
    thread.warp->runnable |= 1u << thread.lane();
}

inline void wake(warp_state& warp) { warp.runnable = warp.alive; }

KITTENS_SIM_CALL void land_transfer(cluster_state& cluster, size_t index) {
    std::swap(cluster.transfers[index], cluster.transfers.back());
    cluster.transfers.back().land(cluster, cluster.transfers.back());
    cluster.transfers.pop_back();
}

/// Ends every wait that has a time limit, and says whether there was one. Threads that only ever retry are stuck too.
KITTENS_SIM_COLD bool let_time_pass(cluster_state& cluster) {
    // The steps grow while nothing happens, so a long time limit takes few of them and a short nap little time.
    launch_state& launch = *cluster.launch;
    if (launch.idle_steps == 40 * 8) return false;
    const int steps = launch.idle_steps++;
    launch.nanoseconds += uint64_t{8 + steps % 8u} << steps / 8;
    bool woke = false;
    for (warp_state& warp : cluster.warps) {
        for (thread_state* lane : warp.lanes) {
            if (lane->waits != waiting_for::time) continue;
            wake(*lane);
            woke = true;
        }
    }
    for (mbarrier_state& barrier : cluster.mbarriers) {
        size_t kept = 0;
        for (thread_state* waiter : barrier.waiters) {
            if (waiter->waits == waiting_for::mbarrier_briefly) {
                wake(*waiter);
                woke = true;
            } else {
                barrier.waiters[kept++] = waiter;
            }
        }
        while (barrier.waiters.size() > kept) barrier.waiters.pop_back();
    }
    return woke;
}

/// Null once the cluster has finished.
KITTENS_SIM_CALL warp_state* choose_warp(cluster_state& cluster) {
    launch_state& launch = *cluster.launch;
    const size_t warps = cluster.warps.size();
    bool idle = false;
    while (true) {
        const size_t in_flight = cluster.transfers.size();
        if (in_flight > 0 && (idle || in_flight > 256 || launch.random.one_in(launch.landing_odds))) {
            land_transfer(cluster, launch.random.below(in_flight));
        } else if (idle && cluster.live_threads == 0) {
            return nullptr;
        } else if (idle && !let_time_pass(cluster)) {
            report_deadlock(cluster);
        }
        size_t index = launch.random.below(warps);
        for (size_t left = warps; left > 0; --left, index = index + 1 == warps ? 0 : index + 1) {
            warp_state& warp = cluster.warps[index];
            warp.runnable |= std::exchange(warp.yielded, 0);
            if (warp.runnable == 0) continue;
            launch.lanes_descend = launch.random.one_in(2);
            return &warp;
        }
        idle = true;
    }
}

/// Runs other threads, and returns when the caller's turn comes again.
KITTENS_SIM_CALL void reschedule(bool end_turn = false) {
    thread_state& me = *running;
    cluster_state& cluster = *me.block->cluster;
    const warp_state* const warp = end_turn || me.warp->runnable == 0 ? choose_warp(cluster) : me.warp;
    if (warp == nullptr) {
        me.context.switch_to(cluster.launch->host);
        return;
    }
    const int lane = cluster.launch->lanes_descend ? 31 - __builtin_clz(warp->runnable) : __builtin_ctz(warp->runnable);
    thread_state& next = *warp->lanes[lane];
    if (&next == &me) return;
    running = &next;
    me.context.switch_to(next.context);
}

inline void suspend(thread_state& me, waiting_for what) {
    me.waits = what;
    me.warp->runnable &= ~(1u << me.lane());
    reschedule();
}

/// Lets others run, so that a loop that polls memory ends.
inline void yield() {
    running->warp->yielded |= 1u << running->lane();
    suspend(*running, waiting_for::nothing);
}

/// Executes the collective that all of the warp's remaining lanes have reached.
KITTENS_SIM_CALL void execute_collective(warp_state& warp) {
    const collective& instruction = *warp.converging_on;
    if (instruction.needs_every_lane && warp.alive != ~0u) {
        fail(warp.first_lane(), "divergent warp",
             phrase().add("%s needs all 32 lanes, and %d have exited", instruction.name,
                          32 - __builtin_popcount(warp.alive)));
    }
    warp.converged = 0;
    warp.runnable = 0;
    warp.block->cluster->launch->idle_steps = 0;
    if (instruction.execute(warp)) wake(warp);
}

[[noreturn]] KITTENS_SIM_COLD void report_divergence(const thread_state& me, const collective& instruction) {
    const thread_state& other = *me.warp->lanes[__builtin_ctz(me.warp->converged)];
    fail(me, "divergent warp",
         phrase().add("lane %d executes %s while lane %d waits in %s at %s", me.lane(), instruction.name, other.lane(),
                      me.warp->converging_on->name, name_of(other.where).c_str()));
}

/// Waits for the warp's other lanes; the last to come executes the instruction for all.
KITTENS_SIM_CALL void converge(const collective& instruction) {
    thread_state& me = *running;
    warp_state& warp = *me.warp;
    if (warp.converged != 0 && warp.converging_on != &instruction) report_divergence(me, instruction);
    warp.converging_on = &instruction;
    warp.converged |= 1u << me.lane();
    if (warp.converged != warp.alive) {
        suspend(me, waiting_for::lanes);
        return;
    }
    execute_collective(warp);
    launch_state& launch = *me.block->cluster->launch;
    reschedule(launch.random.one_in(launch.preemption_odds));
}

}  // namespace kittens::detail::sim

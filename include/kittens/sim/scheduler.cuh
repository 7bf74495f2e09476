// Which thread runs next, and when copies land. A warp keeps its turn until all of its lanes wait or meet, and a
// cluster for a random while, or until it uses an atomic or must wait for another.
#pragma once

#include <kittens/sim/deadlock.cuh>
#include <kittens/sim/hazards.cuh>

namespace kittens::detail::sim {

inline void wake(thread_state& thread) {
    thread.waits = waiting_for::nothing;
    thread.warp->runnable |= thread.lane_bit();
}

inline void wake(warp_state& warp) { warp.runnable = warp.alive; }

/// Ends every wait that has a time limit, and says whether there was one. Threads that only ever retry are stuck too.
KITTENS_SIM_COLD bool let_time_pass(cluster_state& cluster) {
    // The steps grow while nothing happens, so a long time limit takes few of them and a short nap little time.
    if (cluster.idle_steps == 40 * 8) return false;
    const int steps = cluster.idle_steps++;
    cluster.nanoseconds += uint64_t{8 + steps % 8u} << steps / 8;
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

/// A thread that has polled this often, with no progress in the whole launch, is taken to spin for ever.
inline constexpr int most_fruitless_polls = 10'000;

/// Lets the threads that poll memory try again, and says whether any had reason to.
KITTENS_SIM_CALL bool wake_pollers(launch_state& launch) {
    size_t woken = 0;
    for (cluster_state& cluster : launch.resident) {
        woken += std::erase_if(cluster.pollers, [&](thread_state* poller) {
            if (poller->polls.progress == launch.progress && poller->polls.tries >= most_fruitless_polls) return false;
            wake(*poller);
            return true;
        });
    }
    return woken > 0;
}

/// Null if the cluster has finished, or if only another can help it on.
inline warp_state* choose_warp(cluster_state& cluster) {
    launch_state& launch = *cluster.launch;
    const size_t warps = cluster.warps.size();
    bool idle = false;
    while (true) {
        const size_t in_flight = cluster.transfers.size();
        if (in_flight > 0 && (idle || in_flight > 256 || launch.random.one_in(cluster.landing_odds))) {
            land_transfer(cluster, launch.random.below(in_flight));
        } else if (idle && (cluster.live_threads == 0 || !cluster.pollers.empty())) {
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

inline bool can_admit(const launch_state& launch) {
    return launch.admitted < launch.clusters && launch.resident.size() < room_for_clusters(launch);
}

/// Gives the turn to any resident cluster, or to a new one.
KITTENS_SIM_CALL void switch_cluster(launch_state& launch) {
    constexpr size_t crowd = 8;  // more only cost memory, so they start only once all of these wait
    const size_t resident = launch.resident.size();
    const size_t choice = launch.random.below(resident + (resident < crowd && can_admit(launch) ? 1 : 0));
    launch.turn = std::next(launch.resident.begin(), static_cast<ptrdiff_t>(choice));
    if (choice == resident) admit_cluster(launch);
}

/// Null once the launch has finished.
KITTENS_SIM_CALL warp_state* choose_warp(launch_state& launch) {
    if (std::exchange(launch.switches_next, false) || launch.random.one_in(launch.switching_odds))
        switch_cluster(launch);
    while (!launch.lacks_memory) {
        for (size_t left = launch.resident.size(); left > 0; --left) {
            if (launch.turn == launch.resident.end()) launch.turn = launch.resident.begin();
            if (warp_state* const warp = choose_warp(*launch.turn)) return warp;
            launch.turn->live_threads == 0 ? retire_cluster(launch) : std::advance(launch.turn, 1);
        }
        if (can_admit(launch)) {
            admit_cluster(launch);
        } else if (launch.resident.empty()) {
            break;
        } else if (!wake_pollers(launch) &&
                   std::none_of(launch.resident.begin(), launch.resident.end(), let_time_pass)) {
            report_deadlock(launch);
        }
    }
    return nullptr;
}

/// Runs other threads, and returns when the caller's turn comes again.
KITTENS_SIM_CALL void reschedule(bool end_turn = false) {
    thread_state& me = *running;
    launch_state& launch = *me.launch;
    finish_writes(launch);
    const warp_state* const warp = end_turn || me.warp->runnable == 0 ? choose_warp(launch) : me.warp;
    if (warp == nullptr) {
        me.context.switch_to(launch.host);
        return;
    }
    const int lane = launch.lanes_descend ? 31 - __builtin_clz(warp->runnable) : __builtin_ctz(warp->runnable);
    thread_state& next = *warp->lanes[lane];
    if (&next == &me) return;
    running = &next;
    me.context.switch_to(next.context);
}

inline void suspend(thread_state& me, waiting_for what) {
    me.waits = what;
    me.warp->runnable &= ~me.lane_bit();
    reschedule();
}

/// Lets other threads run, and perhaps those of another cluster.
KITTENS_SIM_CALL void yield(thread_state& me) {
    me.launch->switches_next = me.launch->random.one_in(2);
    me.warp->yielded |= me.lane_bit();
    suspend(me, waiting_for::nothing);
}

/// A loop that reads one place again and again may be waiting for a write, which must get its chance to race with it.
KITTENS_SIM_COLD void interrupt_repeats(thread_state& me) {
    if (me.last_read.repeats == 1u << 24) {
        fail(me, "deadlock", phrase().add("it spins on an ordinary read, which need never see another thread's write"));
    }
    yield(me);
}

/// Whether an ordinary read needs no checks, as the thread's last was the same. One inside a `map` often is.
inline bool repeats_last_read(thread_state& me, const void* pointer, size_t bytes) {
    repeated_read& last = me.last_read;
    if (last.pointer != pointer || last.bytes != bytes || last.time != me.clock.now()) {
        last = {pointer, bytes, me.clock.now()};
        return false;
    }
    if (++last.repeats % 4096 == 0) interrupt_repeats(me);
    return true;
}

KITTENS_SIM_ENTRY void nap() { suspend(*running, waiting_for::time); }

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
    warp.block->cluster->idle_steps = 0;
    if (instruction.uses_registers) finish_loads(warp);
    if (instruction.order == lane_order::visible) meet(warp);
    if (instruction.order == lane_order::ended && warp.has_open_accesses) end_accesses(warp);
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
    warp.converged |= me.lane_bit();
    if (warp.converged != warp.alive) {
        suspend(me, waiting_for::lanes);
        return;
    }
    execute_collective(warp);
    reschedule(me.launch->random.one_in(me.block->cluster->preemption_odds));
}

}  // namespace kittens::detail::sim

// mbarriers: arrivals, bytes and rounds. A round is what PTX calls a phase.
#pragma once

#include <kittens/sim/scheduler.cuh>
#include <kittens/sim/shared_memory.cuh>

namespace kittens::detail::sim {

inline constexpr int max_mbarrier_count = (1 << 20) - 1;

inline int& mbarrier_slot(uint32_t address, reach scope) {
    const shared_place place = locate(*running, address, 8, 8, scope);
    return running_cluster().mbarrier_index[2 * place.block->chunks * place.block->rank + place.offset / 8];
}

KITTENS_SIM_CALL mbarrier_state& mbarrier_at(uint32_t address, reach scope = reach::own_block) {
    const int slot = mbarrier_slot(address, scope);
    if (slot == 0) {
        fail(*running, "uninitialised barrier",
             phrase().add("no semaphore has been constructed at byte %u", (address & window_mask) - window_start));
    }
    return running_cluster().mbarriers[slot - 1];
}

inline int index_of(const mbarrier_state& barrier) {
    return static_cast<int>(&barrier - barrier.block->cluster->mbarriers.data());
}

/// The moment at which the current round ends.
inline moment end_of_round(const mbarrier_state& barrier) { return {barrier.agent, barrier.round + 1}; }

KITTENS_SIM_COLD void initialise_mbarrier(uint32_t address, int arrivals) {
    if (arrivals < 1 || arrivals > max_mbarrier_count) {
        fail(*running, "invalid barrier", phrase().add("it counts %d arrivals; the limit is 1 to 2^20 - 1", arrivals));
    }
    cluster_state& cluster = running_cluster();
    mbarrier_state& barrier = cluster.mbarriers.emplace_back();
    barrier.block = running->block;
    barrier.agent = static_cast<uint32_t>(cluster.warps.size() + cluster.mbarriers.size() - 1);
    barrier.needed = arrivals;
    mbarrier_slot(address, reach::own_block) = static_cast<int>(cluster.mbarriers.size());
}

[[noreturn]] KITTENS_SIM_COLD void report_extra_arrival(const mbarrier_state& barrier, deed arrival, const char* why) {
    open_report("too many arrivals", *barrier.block);
    add_deed(*barrier.block, arrival, "arrives")
        .add(" on %s, which counts %d a round\n  %s", name_of(barrier).c_str(), as_reported(barrier, barrier.needed),
             why);
    abandon_launch();
}

[[noreturn]] KITTENS_SIM_COLD void report_extra_bytes(const mbarrier_state& barrier) {
    open_report("too many bytes", *barrier.block);
    add_deed(*barrier.block, barrier.last_copy, "starts a copy")
        .add(" for %s\n  %s", name_of(barrier).c_str(), byte_account(barrier, *barrier.block).c_str());
    abandon_launch();
}

/// Ends the round if it has all of its arrivals and bytes.
KITTENS_SIM_CALL void settle(mbarrier_state& barrier) {
    if (barrier.arrived < barrier.needed) return;
    if (barrier.issued > barrier.expected) report_extra_bytes(barrier);
    if (barrier.issued < barrier.expected || barrier.copies_in_flight > 0) return;
    // A waiter knows a round only by its parity, so it misses one if the next can end without regard to it.
    if (barrier.round > 0 && !barrier.gathering.has_seen({barrier.agent, barrier.round})) {
        report_extra_arrival(barrier, barrier.last_arrival, check::round_is_unseen);
    }
    barrier.released.join(barrier.gathering);
    barrier.released.advance_to(end_of_round(barrier));
    ++barrier.round;
    barrier.block->cluster->launch->idle_steps = 0;
    barrier.arrived = barrier.expected = barrier.issued = 0;
    barrier.previous_arrivers = std::exchange(barrier.arrivers, {});
    for (thread_state* waiter : barrier.waiters) wake(*waiter);
    barrier.waiters.clear();
}

KITTENS_SIM_CALL void arrive_on_mbarrier(uint32_t address, int bytes, reach scope, int count = 1) {
    const thread_state& me = *running;
    mbarrier_state& barrier = mbarrier_at(address, scope);
    const deed arrival{me.warp, me.where};
    if (barrier.block != me.block) add_traffic(*barrier.block, instant_access(me, access_kind::remote_arrival));
    if (barrier.arrived + count > barrier.needed) {
        report_extra_arrival(barrier, arrival, check::round_is_full);
    }
    if (bytes < 0 || bytes > max_mbarrier_count - barrier.expected) {
        fail(me, "invalid byte count", phrase().add("it expects %d bytes; a round takes 0 to 2^20 - 1", bytes));
    }
    if (bytes > 0) barrier.last_expect = arrival;
    barrier.expected += bytes;
    barrier.arrived += count;
    barrier.last_arrival = arrival;
    barrier.arrivers[me.warp->agent] = true;
    barrier.gathering.join(me.warp->clock);
    me.warp->tick();
    settle(barrier);
}

/// Keeps the round open until `finish_copy`.
KITTENS_SIM_CALL void start_copy(mbarrier_state& barrier, int bytes) {
    barrier.issued += bytes;
    ++barrier.copies_in_flight;
    barrier.last_copy = {running->warp, running->where};
    barrier.gathering.join(running->warp->clock);
    running->warp->tick();
    settle(barrier);
}

inline void finish_copy(mbarrier_state& barrier) {
    --barrier.copies_in_flight;
    settle(barrier);
}

/// Whether the last round to end has this parity. If so, the warp learns all that the round's arrivals knew.
inline bool observe(const mbarrier_state& barrier, int parity) {
    if ((barrier.round & 1) == static_cast<uint32_t>(parity & 1)) return false;
    warp_state& warp = *running->warp;
    if (barrier.round > 0 && !warp.clock.has_seen({barrier.agent, barrier.round})) {
        warp.clock.join(barrier.released);
        if (warp.last_early_wait_agent == barrier.agent) warp.last_early_wait = {};
    }
    return true;
}

/// Remembers a wait that teaches its warp nothing, as the likely cause if the warp then reads too early.
inline void note_if_early(const mbarrier_state& barrier) {
    thread_state& me = *running;
    const bool knew = barrier.round == 0 || me.warp->clock.has_seen({barrier.agent, barrier.round});
    const bool first_lane_to_ask = me.warp->runnable == me.warp->alive;
    if (!knew || !first_lane_to_ask) return;
    me.warp->last_early_wait = {me.warp, me.where};
    me.warp->last_early_wait_agent = barrier.agent;
}

/// A brief wait gives up, returning false, when nothing else can run.
KITTENS_SIM_CALL bool wait_on_mbarrier(uint32_t address, int parity, waiting_for how) {
    thread_state& me = *running;
    mbarrier_state* barrier = &mbarrier_at(address);
    if ((barrier->round & 1) != static_cast<uint32_t>(parity & 1)) note_if_early(*barrier);
    for (bool waited = false; !observe(*barrier, parity); waited = true) {
        if (waited && how == waiting_for::mbarrier_briefly) return false;
        me.awaited = index_of(*barrier);
        barrier->waiters.push_back(&me);
        suspend(me, how);
        barrier = &running_cluster().mbarriers[me.awaited];
    }
    return true;
}

}  // namespace kittens::detail::sim

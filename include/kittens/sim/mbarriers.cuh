// mbarriers: arrivals, bytes and rounds. A round is what PTX calls a phase.
#pragma once

#include <kittens/sim/scheduler.cuh>
#include <kittens/sim/shared_memory.cuh>

namespace kittens::detail::sim {

inline constexpr int max_mbarrier_count = (1 << 20) - 1;

inline int& mbarrier_slot(uint32_t address, reach scope) {
    const shared_range place = locate(*running, address, 8, 8, scope);
    return place.block->mbarrier_index[place.offset / 8];
}

[[noreturn]] KITTENS_SIM_COLD void report_early_use(const mbarrier_state& barrier, const char* missing) {
    open_report("uninitialised barrier", *barrier.block);
    add_deed(*barrier.block, *barrier.construction.by, "constructs it");
    add_deed(*barrier.block, deed_of(*running), "uses")
        .add("\n  no %s comes between them, for %s", missing, name_of(barrier).c_str());
    abandon_launch();
}

/// A peer needs the construction to be published, which its own kind of fence does more cheaply than a release.
KITTENS_SIM_CALL void check_first_use(const thread_state& me, mbarrier_state& barrier) {
    const bool is_fenced = barrier.block != me.block && barrier.construction_is_fenced;
    if (!has_passed(barrier.construction, is_fenced ? &times::ended : &times::visible, me)) {
        report_early_use(barrier, barrier.block == me.block ? "barrier" : "barrier of the cluster");
    }
    if (!barrier.construction.by->by.is(me.warp->who)) barrier.users[me.warp->index_in_cluster] = true;
}

inline mbarrier_state& mbarrier_at(uint32_t address, reach scope = reach::own_block) {
    const thread_state& me = *running;
    const int slot = mbarrier_slot(address, scope);
    if (slot == 0) {
        fail(me, "uninitialised barrier",
             phrase().add("no semaphore has been constructed at byte %u", (address & window_mask) - window_start));
    }
    mbarrier_state& barrier = me.block->cluster->mbarriers[slot - 1];
    if (!barrier.users[me.warp->index_in_cluster]) check_first_use(me, barrier);
    return barrier;
}

inline int index_of(const mbarrier_state& barrier) {
    return static_cast<int>(&barrier - barrier.block->cluster->mbarriers.data());
}

inline moment end_of_round(const mbarrier_state& barrier) { return {barrier.self, barrier.round + 1}; }

/// Whether the clock has seen the last round end, if there was one.
inline bool knows_last_round(const vector_clock& clock, const mbarrier_state& barrier, milestone stage) {
    return clock.of(barrier.self).*stage >= barrier.round;
}

KITTENS_SIM_ENTRY void initialise_mbarrier(uint32_t address, int arrivals) {
    thread_state& me = *running;
    if (arrivals < 1 || arrivals > max_mbarrier_count) {
        fail(me, "invalid barrier", phrase().add("it counts %d arrivals; the limit is 1 to 2^20 - 1", arrivals));
    }
    std::vector<mbarrier_state>& all = me.block->cluster->mbarriers;
    mbarrier_state& barrier = all.emplace_back();
    barrier.block = me.block;
    barrier.self = agent::of_mbarrier(me.warp->who.block, all.size());
    barrier.construction = {instant_access(me, access_kind::ordinary, {me.where}), me.lane_bit(), 0, effect::write};
    barrier.needed = arrivals;
    mbarrier_slot(address, reach::own_block) = static_cast<int>(all.size());
}

KITTENS_SIM_ENTRY void label_mbarrier(uint32_t address, check::barrier_label label) {
    mbarrier_at(address).label = label;
}

KITTENS_SIM_ENTRY void fence_mbarrier_init() {
    for (mbarrier_state& barrier : running_cluster().mbarriers) {
        barrier.construction_is_fenced |= has_passed(barrier.construction, &times::visible, *running);
    }
}

[[noreturn]] KITTENS_SIM_COLD void report_extra_arrival(const mbarrier_state& barrier, const deed& arrival,
                                                        const char* why) {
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
    if (!knows_last_round(barrier.gathering.for_all, barrier, &times::ended)) {
        report_extra_arrival(barrier, barrier.last_arrival, check::round_is_unseen);
    }
    ++barrier.round;
    barrier.released = barrier.gathering;
    barrier.released.for_all.raise(barrier.self, {barrier.round, barrier.round});
    barrier.block->cluster->idle_steps = 0;
    barrier.arrived = barrier.expected = barrier.issued = 0;
    barrier.previous_arrivers = std::exchange(barrier.arrivers, {});
    for (thread_state* waiter : barrier.waiters) wake(*waiter);
    barrier.waiters.clear();
}

/// A peer's writes reach a waiter only if the signal `publishes` them and the wait has cluster scope too.
KITTENS_SIM_CALL void release_into(mbarrier_state& barrier, thread_state& me, bool publishes) {
    if (barrier.block == me.block) return release_into(barrier.gathering.for_all, me);
    vector_clock known;
    release_into(known, me);
    barrier.gathering.for_all.join(known.without_writes(me.block->cluster->serials));
    if (publishes) barrier.gathering.from_peers.join(known);
}

KITTENS_SIM_CALL void count_arrival(mbarrier_state& barrier, int bytes, int count) {
    const thread_state& me = *running;
    if (barrier.arrived + count > barrier.needed) report_extra_arrival(barrier, deed_of(me), check::round_is_full);
    if (bytes < 0 || bytes > max_mbarrier_count - barrier.expected) {
        fail(me, "invalid byte count", phrase().add("it expects %d bytes; a round takes 0 to 2^20 - 1", bytes));
    }
    barrier.last_arrival = deed_of(me);
    if (bytes > 0) barrier.last_expect = barrier.last_arrival;
    barrier.expected += bytes;
    barrier.arrived += count;
    barrier.arrivers[me.warp->index_in_cluster] = true;
    settle(barrier);
}

KITTENS_SIM_ENTRY void arrive_on_mbarrier(uint32_t address, int bytes, int count) {
    mbarrier_state& barrier = mbarrier_at(address);
    release_into(barrier, *running, false);
    count_arrival(barrier, bytes, count);
}

KITTENS_SIM_ENTRY void arrive_on_remote_mbarrier(uint32_t address, int bytes, bool publishes) {
    thread_state& me = *running;
    mbarrier_state& barrier = mbarrier_at(address, reach::cluster);
    if (barrier.block != me.block) {
        add_traffic(*barrier.block, instant_access(me, access_kind::arrival, {me.where}), me.lane_bit(), effect::read);
    }
    release_into(barrier, me, publishes);
    count_arrival(barrier, bytes, 1);
}

/// Keeps the round open until `finish_copy`.
inline void start_copy(mbarrier_state& barrier, int bytes) {
    barrier.issued += bytes;
    ++barrier.copies_in_flight;
    barrier.last_copy = deed_of(*running);
    settle(barrier);
}

inline void finish_copy(mbarrier_state& barrier) {
    --barrier.copies_in_flight;
    settle(barrier);
}

inline void end_with_round(access& copy, const mbarrier_state& barrier) {
    copy.on_barrier = end_of_round(barrier);
    copy.barrier = barrier.label;
}

KITTENS_SIM_ENTRY bool wait_on_mbarrier(uint32_t address, int parity, reach writers, bool is_brief) {
    thread_state& me = *running;
    warp_state& warp = *me.warp;
    mbarrier_state* barrier = &mbarrier_at(address);
    for (bool waited = false; (barrier->round & 1) == static_cast<uint32_t>(parity & 1); waited = true) {
        if (waited && is_brief) return false;
        me.awaited = index_of(*barrier);
        barrier->waiters.push_back(&me);
        suspend(me, is_brief ? waiting_for::mbarrier_briefly : waiting_for::mbarrier);
        barrier = &running_cluster().mbarriers[me.awaited];
    }
    if (knows_last_round(me.clock.others, *barrier, &times::visible)) {
        // A wait that teaches nothing is the likely cause if the warp then reads too early.
        warp.last_early_wait = me.where;
        warp.last_early_wait_on = barrier->self;
    } else {
        acquire(me, barrier->released.for_all);
        if (warp.last_early_wait_on == barrier->self) warp.last_early_wait = {};
    }
    if (writers == reach::cluster) acquire(me, barrier->released.from_peers);
    return true;
}

}  // namespace kittens::detail::sim

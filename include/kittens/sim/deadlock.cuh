// The reports for a cluster or a launch in which nothing can move: who waits for what, and who should have come.
#pragma once

#include <kittens/sim/report.cuh>
#include <kittens/sim/residency.cuh>

namespace kittens::detail::sim {

/// The lane that says most about why its warp is stuck.
KITTENS_SIM_COLD const thread_state& stuck_lane(const warp_state& warp) {
    const uint32_t elsewhere = warp.alive & ~warp.converged;
    return *warp.lanes[__builtin_ctz(elsewhere != 0 ? elsewhere : warp.alive)];
}

KITTENS_SIM_COLD const mbarrier_state* awaited_mbarrier(const thread_state& thread) {
    const bool waits = thread.waits == waiting_for::mbarrier || thread.waits == waiting_for::mbarrier_briefly;
    return waits ? &thread.block->cluster->mbarriers[thread.awaited] : nullptr;
}

/// Whether the warp probably owes the barrier an arrival, judging by the last round or else by the barrier's use.
KITTENS_SIM_COLD bool owes_arrival(const warp_state& warp, const mbarrier_state& barrier) {
    if (barrier.arrivers[warp.index_in_cluster]) return false;
    if (barrier.round > 0) return barrier.previous_arrivers[warp.index_in_cluster];
    if (warp.block != barrier.block) return false;
    if (barrier.label.use == check::barrier_use::ring_full)
        return warp.who.role == check::role::producer && warp.index() == 0;
    return barrier.label.use == check::barrier_use::ring_empty && warp.who.role == check::role::consumer;
}

KITTENS_SIM_COLD void add_absentee(phrase& list, const warp_state& warp, const block_state& home) {
    phrase name = name_of(warp.who, home);
    if (warp.alive == 0) name.add(" (exited)");
    if (!list.contains(name.c_str())) list.add("%s%s", list.empty() ? "; missing: " : ", ", name.c_str());
}

KITTENS_SIM_COLD phrase why_closed(const mbarrier_state& barrier, const block_state& home) {
    if (barrier.arrived == barrier.needed) return byte_account(barrier, home);
    phrase absent;
    for (const warp_state& warp : home.cluster->warps) {
        if (owes_arrival(warp, barrier)) add_absentee(absent, warp, home);
    }
    phrase why = check::arrivals_phrase(as_reported(barrier, barrier.arrived), as_reported(barrier, barrier.needed))
                     .add("%s", absent.c_str());
    if (barrier.expected != barrier.issued) why.add("; %s", byte_account(barrier, home).c_str());
    return why;
}

KITTENS_SIM_COLD phrase why_closed(const named_barrier_state& barrier, const block_state& block) {
    const int needed = barrier.needed != 0 ? barrier.needed / 32 : block.live_warps;
    return check::warps_phrase(static_cast<int>(barrier.arrivals.size()), needed);
}

KITTENS_SIM_COLD void add_wait(report_text& report, const warp_state& warp, const block_state& home) {
    const thread_state& thread = stuck_lane(warp);
    phrase what, why;
    if (const mbarrier_state* barrier = awaited_mbarrier(thread)) {
        what = name_of(*barrier);
        why = why_closed(*barrier, home);
        const bool missed =
            barrier->round > 0 && !thread.clock.others.has_passed(&times::ended, {barrier->self, barrier->round});
        if (missed) why.add("; %s", check::missed_round);
    } else if (thread.waits == waiting_for::named_barrier) {
        what = check::barrier_phrase({"", check::barrier_use::hardware, thread.awaited});
        why = why_closed(warp.block->named_barriers[thread.awaited], *warp.block);
    } else {
        what.add("the cluster barrier");
        why.add("it has %d of its %d threads", home.cluster->arrived_threads, home.cluster->live_threads);
    }
    check::add_wait(report, name_of(warp.who, home), name_of(thread.where), what, why);
}

/// A wrong byte count is a cause, where most other waits are consequences.
KITTENS_SIM_COLD int blame(const warp_state& warp) {
    const mbarrier_state* const barrier = awaited_mbarrier(stuck_lane(warp));
    if (barrier == nullptr) return 0;
    return barrier->arrived == barrier->needed ? 2 : 1;
}

[[noreturn]] KITTENS_SIM_COLD void report_deadlock(const cluster_state& cluster) {
    const block_state* home = nullptr;
    for (int level = 2; level >= 0; --level) {
        for (const warp_state& warp : cluster.warps) {
            if (warp.alive == 0 || blame(warp) != level) continue;
            if (home == nullptr) {
                home = warp.block;
                open_report("deadlock", *home);
            }
            add_wait(cluster.launch->report, warp, *home);
        }
    }
    abandon_launch();
}

KITTENS_SIM_COLD void add_poll(const thread_state& poller, const block_state& home) {
    const polling& polls = poller.polls;
    report_text& report = add_deed(home, {poller.warp->who, polls.from}, "waits");
    if (polls.awaited_count) {
        report.add(" for the count at %p to reach %d", polls.word, *polls.awaited_count);
    } else {
        report.add(" for the word at %p to change", polls.word);
    }
    report.add("; it is %lld", static_cast<long long>(polls.value));
}

/// Every resident cluster has a thread that spins on memory.
[[noreturn]] KITTENS_SIM_COLD void report_deadlock(const launch_state& launch) {
    const block_state& home = *launch.resident.front().pollers.front()->block;
    report_text& report = open_report("deadlock", home);
    int spinning = 0;
    for (const cluster_state& cluster : launch.resident) {
        for (const warp_state& warp : cluster.warps) {
            const auto is_its_lane = [&](const thread_state* poller) { return poller->warp == &warp; };
            const auto poller = std::find_if(cluster.pollers.begin(), cluster.pollers.end(), is_its_lane);
            if (poller != cluster.pollers.end() && ++spinning <= 4) add_poll(**poller, home);
        }
    }
    if (spinning > 4) report.add("\n  %d more warps spin too", spinning - 4);
    const uint64_t left = (launch.clusters - launch.admitted) * launch.cluster_size;
    if (left == 0) {
        report.add("\n  every block has started, and has either exited or is waiting");
    } else {
        report.add(
            "\n  these blocks fill the GPU, so %llu more cannot start; blocks start in any order, so wait only for "
            "one that is known to have started",
            static_cast<unsigned long long>(left));
    }
    abandon_launch();
}

}  // namespace kittens::detail::sim

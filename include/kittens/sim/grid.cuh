// Running a grid, and the life of each thread.
#pragma once

#include <kittens/sim/barriers.cuh>
#include <kittens/sim/mbarriers.cuh>
#include <kittens/sim/streams.cuh>

namespace kittens::detail::sim {

KITTENS_SIM_COLD void check_warpgroups_agree(const block_state& block) {
    for (int index = 0; index < block.warp_count; ++index) {
        const warp_state &warp = block.warps[index], &first = block.warps[index & ~3];
        if (warp.products_retired == first.products_retired) continue;
        open_report("divergent warpgroup", block)
            .add("\n  warp %d ran %u WGMMAs and warp %d ran %u; all four warps must run each", first.index(),
                 first.products_retired, warp.index(), warp.products_retired);
        abandon_launch();
    }
}

/// A ring's writer has waited for every release by now, so any arrival that is left is one too many.
KITTENS_SIM_COLD void check_rings_are_drained(const block_state& block) {
    for (const mbarrier_state& barrier : block.cluster->mbarriers) {
        if (barrier.block != &block || barrier.label.use != check::barrier_use::ring_empty) continue;
        if (barrier.arrived > 0) report_extra_arrival(barrier, barrier.last_arrival, check::arrivals_left);
    }
}

KITTENS_SIM_COLD void exit_warp(const warp_state& warp) {
    block_state& block = *warp.block;
    if (!warp.products.empty()) {
        open_report("exit with traffic in flight", block);
        add_deed(block, {warp.who, {warp.products.back().where}}, "starts a WGMMA")
            .add("\n  it exits without waiting for it");
        abandon_launch();
    }
    --block.live_warps;
    open_if_complete(block, block.named_barriers[0]);
    if (block.live_warps > 0) return;
    check_warpgroups_agree(block);
    check_traffic_is_over(block);
    check_rings_are_drained(block);
    block.cluster->launch->holds_dependents_back |= block.has_waited_for_prior && !block.allows_dependents_early;
}

/// Whoever waits for all threads no longer waits for this one.
inline void exit_thread(thread_state& me) {
    warp_state& warp = *me.warp;
    cluster_state& cluster = *me.block->cluster;
    me.waits = waiting_for::nothing;
    warp.alive &= ~me.lane_bit();
    warp.runnable &= warp.alive;
    --cluster.live_threads;
    if (me.cluster_arrivals > cluster.barrier_round) --cluster.arrived_threads;
    open_cluster_barrier_if_complete(cluster);
    if (warp.alive == 0) {
        exit_warp(warp);
    } else if (warp.converged == warp.alive) {
        execute_collective(warp);
    }
}

/// A fiber serves one thread after another.
[[noreturn]] inline void run_threads() {
    while (true) {
        running->launch->body(running->launch->kernel);
        exit_thread(*running);
        reschedule();
    }
}

/// A launch that waits for this one would otherwise take it that the one before has ended too.
inline void check_someone_waited(const launch_state& launch) {
    if (!launch.dependent || launch.has_waited_for_prior) return;
    launch.report.add(
        "kittens: missing dependency wait, seed %llu\n  no thread of this dependent launch calls "
        "wait_for_prior_launch(), so it can end before the previous launch, and let the next overtake that one",
        static_cast<unsigned long long>(launch.seed));
}

KITTENS_SIM_ENTRY bool run_grid(const launch_request& request, report_text& report) {
    static thread_local uint64_t launches = 0;
    launch_state launch{request, report};
    launch.serial = ++launches;
    launch.thread_main = run_threads;
    launch.random = {launch.seed};
    launch.switching_odds = 16u << 4 * launch.random.below(3);
    choose_order_of_admission(launch);
    inherit_unfinished_launches(launch);

    if (const warp_state* const first = choose_warp(launch)) {
        running = first->lanes[0];
        __atomic_add_fetch(&launches_running, 1, __ATOMIC_RELAXED);
        launch.host.switch_to(running->context);
        __atomic_sub_fetch(&launches_running, 1, __ATOMIC_RELAXED);
        running = nullptr;
    }
    if (launch.lacks_memory || !report.empty()) {
        for (cluster_resources& resources : resource_pool()) resources.restart(run_threads);
        return !launch.lacks_memory;
    }
    check_someone_waited(launch);
    leave_unfinished_launches(launch);
    return true;
}

}  // namespace kittens::detail::sim

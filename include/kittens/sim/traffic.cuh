// Accesses to a block's shared memory that must be over before it exits: copies, and whatever its peers do there.
#pragma once

#include <kittens/sim/race_reports.cuh>

namespace kittens::detail::sim {

/// The access replaces an older one of its sort, which ends no later.
KITTENS_SIM_CALL void add_traffic(block_state& block, const counted<access>& added, uint32_t lanes, effect what) {
    const auto is_same_sort = [&](const touch& older) {
        // A cp.async learns its barrier only later.
        const bool same_end = added->on_barrier.time == never || older.by->on_barrier.of == added->on_barrier.of;
        return older.by->by.is(added->by) && older.by->kind == added->kind && same_end;
    };
    const auto older = std::find_if(block.traffic.begin(), block.traffic.end(), is_same_sort);
    touch& entry = older != block.traffic.end() ? *older : block.traffic.emplace_back();
    entry = {added, entry.by == added ? entry.lanes | lanes : lanes, 0, what};
    if (block.live_warps > 0) return;
    open_report("exit with traffic in flight", block);
    add_access(block, entry).add("\n  this block has exited before its cluster; sync(this_cluster()) first");
    abandon_launch();
}

/// Called as the block's last thread exits.
KITTENS_SIM_CALL void check_traffic_is_over(const block_state& block) {
    for (const touch& traffic : block.traffic) {
        const bool is_own = traffic.by->by.block == block.warps->who.block;
        if ((is_own && traffic.by->time != never) || find_witness(traffic, &times::ended, block) != nullptr) continue;
        open_report("exit with traffic in flight", block);
        add_access(block, traffic)
            .add("\n  %s", is_own ? "the block exits without waiting for it"
                                  : "this block may exit before its cluster; sync(this_cluster()) first");
        abandon_launch();
    }
}

}  // namespace kittens::detail::sim

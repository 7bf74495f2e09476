// cp.async: each thread's own copies of a few bytes, which end with a barrier's round or when it waits for them.
#pragma once

#include <kittens/sim/transfers.cuh>

namespace kittens::detail::sim {

/// The thread's copies from one line share an access, until they are given their end.
inline const counted<access>& small_copy_access(thread_state& me) {
    std::vector<counted<access>>& all = me.small_copy_accesses;
    if (all.empty() || all.back()->on_barrier.time != never || all.back()->from != origin{me.where}) {
        all.push_back(begin_access(me, access_kind::cp_async));
    }
    return all.back();
}

KITTENS_SIM_ENTRY void start_small_copy(uint32_t address, const void* source, int bytes, int source_bytes) {
    thread_state& me = *running;
    const shared_range target = locate(me, address, bytes, bytes);
    require_global_alignment(source, bytes);
    if (source_bytes < 0 || source_bytes > bytes) {
        fail(me, "invalid byte count", phrase().add("cp.async reads %d bytes of %d", source_bytes, bytes));
    }
    const counted<access>& copy = small_copy_access(me);
    touch_shared(me, target, copy, me.lane_bit(), effect::write);
    touch_global(me, source, source_bytes, copy, effect::read);
    me.small_copies.push_back({target.pointer(), source, bytes, source_bytes});
}

KITTENS_SIM_CALL void perform(std::vector<small_copy>& copies) {
    for (const small_copy& copy : copies) {
        memset(copy.target, 0, copy.bytes);
        if (copy.source_bytes > 0) memcpy(copy.target, copy.source, copy.source_bytes);
    }
    copies.clear();
}

inline void land_small_copies(cluster_state& cluster, transfer& copy) {
    perform(copy.small_copies);
    finish_copy(cluster.mbarriers[copy.barrier]);
}

/// The arrival speaks for the copies alone, and releases nothing else of the thread's.
KITTENS_SIM_ENTRY void arrive_after_small_copies(uint32_t barrier_address) {
    thread_state& me = *running;
    mbarrier_state& barrier = mbarrier_at(barrier_address);
    std::vector<counted<access>>& all = me.small_copy_accesses;
    // The older ones already end with an earlier round.
    for (auto copy = all.rbegin(); copy != all.rend() && (*copy)->on_barrier.time == never; ++copy) {
        end_with_round(**copy, barrier);
    }
    start_copy(barrier, 0);
    transfer& copy = new_transfer(land_small_copies);
    copy.barrier = index_of(barrier);
    copy.small_copies.swap(me.small_copies);
    count_arrival(barrier, 0, 1);
}

KITTENS_SIM_ENTRY void wait_for_small_copies() {
    thread_state& me = *running;
    for (transfer& copy : running_cluster().transfers) {
        if (copy.issuer == &me) perform(copy.small_copies);
    }
    perform(me.small_copies);
    for (const counted<access>& copy : me.small_copy_accesses) copy->time = me.clock.now();
    me.small_copy_accesses.clear();
}

}  // namespace kittens::detail::sim

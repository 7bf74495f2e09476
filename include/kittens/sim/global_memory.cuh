// Accesses to global memory, and through pointers, which may lead to either kind.
#pragma once

#include <kittens/sim/residency.cuh>
#include <kittens/sim/shared_memory.cuh>

namespace kittens::detail::sim {

/// Checks and records an access, in this launch and against those that may not have finished.
KITTENS_SIM_CALL void touch_global(const thread_state& me, const void* start, size_t bytes,
                                   const access_checker& checker) {
    launch_state& launch = *me.launch;
    if (launch.ignores_global_memory) return;
    const size_t unfinished = me.clock.others.follows_prior_launch ? 0 : launch.unfinished_launches.size();
    access_checker::for_each_chunk(reinterpret_cast<uintptr_t>(start), bytes, [&](uintptr_t address, uint16_t mask) {
        const auto* const chunk = reinterpret_cast<const unsigned char*>(address);
        for (size_t age = 1; age <= unfinished; ++age) {
            const std::vector<touch>* const theirs = launch.unfinished_launches[unfinished - age].find(address);
            if (theirs != nullptr) checker.check_against_launch(*theirs, chunk, mask, age);
        }
        history& past = launch.shadow.at(address);
        if (!past) ++launch.progress;
        checker.visit(past, chunk, mask);
    });
}

inline void touch_global(const thread_state& me, const void* start, size_t bytes, const counted<access>& done,
                         effect what) {
    touch_global(me, start, bytes, access_checker(me, done, me.lane_bit(), what, nullptr));
}

/// Whether the pointer leads to the thread's own stack or to the kernel's arguments, where there is nothing to check.
inline bool is_private(const thread_state& me, const void* pointer) {
    const uintptr_t offset = reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(me.launch->kernel);
    return offset < me.launch->kernel_bytes || me.context.holds(pointer);
}

KITTENS_SIM_CALL void touch_through_pointer(const thread_state& me, const void* pointer, size_t bytes, effect what,
                                            const origin& from) {
    const counted<access>& done = instant_access(me, access_kind::ordinary, from);
    const uintptr_t offset = reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(me.block->memory);
    if (offset + cluster_resources::margin_bytes >= cluster_resources::block_bytes) {
        touch_global(me, pointer, bytes, done, what);
    } else if (offset < me.block->bytes && bytes <= me.block->bytes - offset) {
        touch_shared(me, {me.block, static_cast<uint32_t>(offset), static_cast<uint32_t>(bytes)}, done, me.lane_bit(),
                     what);
    } else {
        report_out_of_range(me, from, static_cast<ptrdiff_t>(offset), bytes);
    }
}

KITTENS_SIM_ENTRY void before_plain_access(const void* pointer, size_t bytes, bool writes) {
    const thread_state& me = *running;
    if (is_private(me, pointer)) return;
    touch_through_pointer(me, pointer, bytes, writes ? effect::write : effect::read, {me.where});
}

}  // namespace kittens::detail::sim

// TMA's copies, with and without a tensor map. They are checked as they are issued, and move their bytes late.
#pragma once

#include <kittens/sim/mbarriers.cuh>
#include <kittens/sim/tensor_map.cuh>

namespace kittens::detail::sim {

KITTENS_SIM_CALL transfer& new_transfer(void (*land)(cluster_state&, transfer&)) {
    transfer& copy = running_cluster().transfers.emplace_back();
    copy.land = land;
    copy.issuer = running;
    return copy;
}

inline void set_box(transfer& copy, const CUtensorMap* map, int rank, const int* corner, uint32_t address) {
    copy.map = map;
    copy.address = address;
    memcpy(copy.corner, corner, rank * sizeof(int));
}

inline void require_global_alignment(const void* pointer, int alignment) {
    if (reinterpret_cast<uintptr_t>(pointer) % alignment == 0) return;
    fail(*running, "misaligned global access",
         phrase().add("the address is %p; this copy needs a multiple of %d", pointer, alignment));
}

inline void require_bulk_size(int bytes) {
    if (bytes > 0 && bytes % 16 == 0) return;
    fail(*running, "invalid TMA instruction", phrase().add("it copies %d bytes; TMA needs a multiple of 16", bytes));
}

/// Starts the running thread's `latest_copy`, an access that ends with the barrier's current round.
KITTENS_SIM_CALL void touch_until_round_ends(shared_range range, access_kind kind, effect what,
                                             const mbarrier_state& barrier) {
    thread_state& me = *running;
    me.latest_copy = begin_access(me, kind);
    end_with_round(*me.latest_copy, barrier);
    touch_shared(me, range, me.latest_copy, me.lane_bit(), what);
}

inline void land_bulk_load(cluster_state& cluster, transfer& copy) {
    memcpy(copy.shared, copy.other, copy.bytes);
    finish_copy(cluster.mbarriers[copy.barrier]);
}

inline void land_tensor_load(cluster_state& cluster, transfer& copy) {
    load_box(description_in(copy.map), copy.corner, copy.shared, copy.address);
    finish_copy(cluster.mbarriers[copy.barrier]);
}

KITTENS_SIM_CALL transfer& start_load(void (*land)(cluster_state&, transfer&), uint32_t address, int bytes,
                                      int alignment, uint32_t barrier_address) {
    thread_state& me = *running;
    const shared_range target = locate(me, address, bytes, alignment, reach::cluster);
    mbarrier_state& barrier = mbarrier_at(barrier_address, reach::cluster);
    if (barrier.block != target.block) {
        fail(me, "invalid TMA instruction", phrase().add("its barrier and its destination are in different blocks"));
    }
    if (!has_passed(barrier.construction, &times::fenced_shared, me)) report_early_use(barrier, "proxy fence");
    release_into(barrier, me, false);
    start_copy(barrier, bytes);
    touch_until_round_ends(target, access_kind::tma_load, effect::write, barrier);
    transfer& copy = new_transfer(land);
    copy.barrier = index_of(barrier);
    copy.shared = target.pointer();
    copy.bytes = bytes;
    return copy;
}

KITTENS_SIM_ENTRY void start_tensor_load(uint32_t address, const CUtensorMap* map, int rank, const int* corner,
                                         uint32_t barrier) {
    const tensor_description tensor = checked_tensor(map, rank, corner, box_direction::load);
    transfer& copy = start_load(land_tensor_load, address, tensor.rows() * tensor.row_bytes(), 128, barrier);
    set_box(copy, map, rank, corner, address);
    touch_box(tensor, corner, running->latest_copy, effect::read);
}

KITTENS_SIM_ENTRY void start_multicast(uint32_t address, const CUtensorMap* map, int rank, const int* corner,
                                       uint32_t barrier, uint32_t blocks) {
    for (; blocks != 0; blocks &= blocks - 1) {
        const int block = __builtin_ctz(blocks);
        start_tensor_load(address_in_rank(address, block), map, rank, corner, address_in_rank(barrier, block));
    }
}

KITTENS_SIM_ENTRY void start_bulk_load(uint32_t address, const void* source, int bytes, uint32_t barrier) {
    require_bulk_size(bytes);
    require_global_alignment(source, 16);
    start_load(land_bulk_load, address, bytes, 16, barrier).other =
        static_cast<unsigned char*>(const_cast<void*>(source));
    touch_global(*running, source, bytes, running->latest_copy, effect::read);
}

KITTENS_SIM_ENTRY void start_copy_to_remote(uint32_t remote, uint32_t address, int bytes, uint32_t barrier) {
    require_bulk_size(bytes);
    const shared_range source = locate(*running, address, bytes, 16);
    touch_until_round_ends(source, access_kind::tma_store, effect::read, mbarrier_at(barrier, reach::cluster));
    start_load(land_bulk_load, remote, bytes, 16, barrier).other = source.pointer();
}

inline void land_store(cluster_state& /*cluster*/, transfer& copy) {
    const unsigned char* const source = copy.payload.empty() ? copy.shared : copy.payload.data();
    if (copy.map == nullptr && copy.adds) {
        for (int offset = 0; offset < copy.bytes; offset += sizeof(float)) {
            float value = 0;
            memcpy(&value, source + offset, sizeof(float));
            *reinterpret_cast<float*>(copy.other + offset) += value;
        }
    } else if (copy.map == nullptr) {
        memcpy(copy.other, source, copy.bytes);
    } else {
        store_box(description_in(copy.map), copy.corner, source, copy.address, copy.adds);
    }
}

/// Adds one end of a store to those that last until the running thread waits for its present group.
inline const counted<access>& begin_grouped_access(std::vector<grouped_access>& all, bool adds) {
    all.push_back(
        {running->store_groups, begin_access(*running, adds ? access_kind::tma_reduce : access_kind::tma_store)});
    return all.back().pending;
}

/// `touch_target(access, effect)` checks the global end, and `describe(transfer)` says where that is.
template <class TouchTarget, class Describe>
void start_store(uint32_t address, int bytes, int alignment, bool adds, TouchTarget&& touch_target,
                 Describe&& describe) {
    thread_state& me = *running;
    const shared_range source = locate(me, address, bytes, alignment);
    touch_shared(me, source, begin_grouped_access(me.store_reads, adds), me.lane_bit(), effect::read);
    touch_target(begin_grouped_access(me.store_writes, adds), adds ? effect::atomic_write : effect::write);
    transfer& copy = new_transfer(land_store);
    copy.is_store = true;
    copy.adds = adds;
    copy.group = me.store_groups;
    copy.shared = source.pointer();
    copy.bytes = bytes;
    describe(copy);
    if (!me.launch->rewrites.empty()) land_stores(*me.block->cluster);  // whose values are to be compared
}

KITTENS_SIM_ENTRY void start_tensor_store(const CUtensorMap* map, int rank, const int* corner, uint32_t address,
                                          bool adds) {
    const tensor_description tensor = checked_tensor(map, rank, corner, box_direction::store);
    if (adds && tensor.element_bytes == 1)
        fail(*running, "invalid TMA instruction", phrase().add("TMA cannot add bytes"));
    start_store(
        address, tensor.rows() * tensor.row_bytes(), 128, adds,
        [&](const counted<access>& done, effect what) { touch_box(tensor, corner, done, what); },
        [&](transfer& copy) { set_box(copy, map, rank, corner, address); });
}

KITTENS_SIM_ENTRY void start_bulk_store(void* target, uint32_t address, int bytes, bool adds) {
    require_bulk_size(bytes);
    require_global_alignment(target, 16);
    start_store(
        address, bytes, 16, adds,
        [&](const counted<access>& done, effect what) { touch_global(*running, target, bytes, done, what); },
        [&](transfer& copy) { copy.other = static_cast<unsigned char*>(target); });
}

KITTENS_SIM_ENTRY void commit_stores() { ++running->store_groups; }

inline void end_groups(std::vector<grouped_access>& all, const thread_state& me, uint32_t pending) {
    auto next = all.begin();
    for (; next != all.end() && next->group + pending < me.store_groups; ++next) next->pending->time = me.clock.now();
    all.erase(all.begin(), next);
}

KITTENS_SIM_ENTRY void wait_for_stores(uint32_t pending, store_progress progress) {
    thread_state& me = *running;
    cluster_state& cluster = running_cluster();
    for (size_t index = cluster.transfers.size(); index-- > 0;) {
        transfer& copy = cluster.transfers[index];
        if (!copy.is_store || copy.issuer != &me || copy.group + pending >= me.store_groups) continue;
        if (progress == store_progress::target_written) {
            land_transfer(cluster, index);
        } else if (copy.payload.empty()) {
            copy.payload.assign(copy.shared, copy.shared + copy.bytes);
        }
    }
    end_groups(me.store_reads, me, pending);
    if (progress == store_progress::target_written) end_groups(me.store_writes, me, pending);
}

}  // namespace kittens::detail::sim

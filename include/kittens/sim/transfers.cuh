// Asynchronous copies: TMA, bulk copies and cp.async. They are checked as they are issued, and move their bytes late.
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

/// Records an access that ends with the barrier's current round.
KITTENS_SIM_CALL void touch_until_round_ends(shared_place place, int bytes, access_kind kind,
                                             const mbarrier_state& barrier) {
    const access_id id = begin_access(*running, kind);
    running_cluster().accesses[id].on_barrier = end_of_round(barrier);
    add_traffic(*place.block, id);
    touch_range(place, bytes, id);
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
    const shared_place place = locate(*running, address, bytes, alignment, reach::cluster);
    mbarrier_state& barrier = mbarrier_at(barrier_address, reach::cluster);
    if (barrier.block != place.block) {
        fail(*running, "invalid TMA instruction",
             phrase().add("its barrier and its destination are in different blocks"));
    }
    start_copy(barrier, bytes);
    touch_until_round_ends(place, bytes, access_kind::tma_write, barrier);
    transfer& copy = new_transfer(land);
    copy.barrier = index_of(barrier);
    copy.shared = place.pointer();
    copy.bytes = bytes;
    return copy;
}

KITTENS_SIM_CALL void start_tensor_load(uint32_t address, const CUtensorMap* map, int rank, const int* corner,
                                        uint32_t barrier) {
    const tensor_description tensor = checked_tensor(map, rank, corner, box_direction::load);
    transfer& copy = start_load(land_tensor_load, address, tensor.rows() * tensor.row_bytes(), 128, barrier);
    set_box(copy, map, rank, corner, address);
}

KITTENS_SIM_CALL void start_multicast(uint32_t address, const CUtensorMap* map, int rank, const int* corner,
                                      uint32_t barrier, uint32_t blocks) {
    for (; blocks != 0; blocks &= blocks - 1) {
        const int block = __builtin_ctz(blocks);
        start_tensor_load(address_in_rank(address, block), map, rank, corner, address_in_rank(barrier, block));
    }
}

KITTENS_SIM_CALL void start_bulk_load(uint32_t address, const void* source, int bytes, uint32_t barrier) {
    require_bulk_size(bytes);
    require_global_alignment(source, 16);
    start_load(land_bulk_load, address, bytes, 16, barrier).other =
        static_cast<unsigned char*>(const_cast<void*>(source));
}

KITTENS_SIM_CALL void start_copy_to_remote(uint32_t remote, uint32_t address, int bytes, uint32_t barrier) {
    require_bulk_size(bytes);
    const shared_place source = locate(*running, address, bytes, 16);
    touch_until_round_ends(source, bytes, access_kind::tma_read, mbarrier_at(barrier, reach::cluster));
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

KITTENS_SIM_CALL transfer& start_store(uint32_t address, int bytes, int alignment) {
    thread_state& me = *running;
    const shared_place place = locate(me, address, bytes, alignment);
    const access_id id = begin_access(me, access_kind::tma_read);
    add_traffic(*me.block, id);
    touch_range(place, bytes, id);
    me.store_reads.emplace_back(me.store_groups, id);
    transfer& copy = new_transfer(land_store);
    copy.is_store = true;
    copy.group = me.store_groups;
    copy.shared = place.pointer();
    copy.bytes = bytes;
    return copy;
}

KITTENS_SIM_CALL void start_tensor_store(const CUtensorMap* map, int rank, const int* corner, uint32_t address,
                                         bool adds) {
    const tensor_description tensor = checked_tensor(map, rank, corner, box_direction::store);
    if (adds && tensor.element_bytes == 1)
        fail(*running, "invalid TMA instruction", phrase().add("TMA cannot add bytes"));
    transfer& copy = start_store(address, tensor.rows() * tensor.row_bytes(), 128);
    set_box(copy, map, rank, corner, address);
    copy.adds = adds;
}

KITTENS_SIM_CALL void start_bulk_store(void* target, uint32_t address, int bytes, bool adds = false) {
    require_bulk_size(bytes);
    require_global_alignment(target, 16);
    transfer& copy = start_store(address, bytes, 16);
    copy.other = static_cast<unsigned char*>(target);
    copy.adds = adds;
}

enum class store_progress { source_read, target_written };

/// Brings all but the thread's newest `pending` groups of stores this far.
KITTENS_SIM_CALL void wait_for_stores(uint32_t pending, store_progress progress) {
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
    auto read = me.store_reads.begin();
    for (; read != me.store_reads.end() && read->first + pending < me.store_groups; ++read) {
        cluster.accesses[read->second].in_warp = me.warp->now();
    }
    me.store_reads.erase(me.store_reads.begin(), read);
}

KITTENS_SIM_CALL void start_small_copy(uint32_t address, const void* source, int bytes, int source_bytes) {
    thread_state& me = *running;
    const shared_place place = locate(me, address, bytes, bytes);
    require_global_alignment(source, bytes);
    if (source_bytes < 0 || source_bytes > bytes) {
        fail(me, "invalid byte count", phrase().add("cp.async reads %d bytes of %d", source_bytes, bytes));
    }
    const access_id id = begin_access(me, access_kind::cp_async_write);
    add_traffic(*me.block, id);
    touch_range(place, bytes, id);
    me.small_copy_writes.push_back(id);
    me.small_copies.push_back({place.pointer(), source, bytes, source_bytes});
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

KITTENS_SIM_CALL void attach_small_copies(uint32_t barrier_address) {
    thread_state& me = *running;
    cluster_state& cluster = running_cluster();
    mbarrier_state& barrier = mbarrier_at(barrier_address);
    // The older ones already end with an earlier round.
    for (size_t index = me.small_copy_writes.size(); index-- > 0;) {
        moment& end = cluster.accesses[me.small_copy_writes[index]].on_barrier;
        if (end.time != moment::never) break;
        end = end_of_round(barrier);
    }
    start_copy(barrier, 0);
    transfer& copy = new_transfer(land_small_copies);
    copy.barrier = index_of(barrier);
    copy.small_copies.swap(me.small_copies);
}

KITTENS_SIM_CALL void wait_for_small_copies() {
    thread_state& me = *running;
    cluster_state& cluster = running_cluster();
    for (transfer& copy : cluster.transfers) {
        if (copy.issuer == &me) perform(copy.small_copies);
    }
    perform(me.small_copies);
    for (const access_id id : me.small_copy_writes) cluster.accesses[id].in_warp = me.warp->now();
    me.small_copy_writes.clear();
}

}  // namespace kittens::detail::sim

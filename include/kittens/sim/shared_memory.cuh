// Shared-memory addresses, and ordinary loads and stores.
#pragma once

#include <kittens/sim/hazards.cuh>

namespace kittens::detail::sim {

// As on the hardware, the first KiB is the system's, and an address carries its block's rank from bit 24 up.
inline constexpr uint32_t window_start = 1024;
inline constexpr int rank_shift = 24;
inline constexpr uint32_t window_mask = (1u << rank_shift) - 1;

enum class reach { own_block, cluster };

struct shared_place {
    block_state* block;
    uint32_t offset;

    unsigned char* pointer() const { return block->memory + offset; }
};

[[noreturn]] KITTENS_SIM_COLD void report_bad_address(const thread_state& thread, uint32_t address, uint32_t bytes,
                                                      uint32_t alignment) {
    const int offset = static_cast<int>(address - (thread.block->rank << rank_shift) - window_start);
    if (address % alignment != 0) {
        fail(thread, "misaligned shared-memory access",
             phrase().add("the access starts at byte %d; it needs a multiple of %u", offset, alignment));
    }
    fail(thread, "shared-memory access out of range",
         phrase().add("%u bytes from byte %d; the block has %u", bytes, offset, thread.block->bytes));
}

inline uint32_t address_of(const void* pointer) {
    const block_state& block = *running->block;
    const uintptr_t offset = reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(block.memory);
    // A pointer from elsewhere gives an address that every access refuses.
    const uintptr_t address = offset + window_start > window_mask ? 0 : offset + window_start;
    return static_cast<uint32_t>(block.rank << rank_shift | address);
}

KITTENS_SIM_CALL uint32_t address_in_rank(uint32_t address, int rank) {
    const int size = running_cluster().size;
    if (rank < 0 || rank >= size) {
        fail(*running, "no such block", phrase().add("the rank is %d; the cluster has %d blocks", rank, size));
    }
    return static_cast<uint32_t>(rank) << rank_shift | (address & window_mask);
}

inline shared_place locate(const thread_state& thread, uint32_t address, uint32_t bytes, uint32_t alignment,
                           reach scope = reach::own_block) {
    cluster_state& cluster = *thread.block->cluster;
    const int rank = static_cast<int>(address >> rank_shift);
    const uint32_t offset = (address & window_mask) - window_start;
    const bool reachable = scope == reach::cluster ? rank < cluster.size : rank == thread.block->rank;
    if (!reachable || (address & (alignment - 1)) != 0 || uint64_t{offset} + bytes > thread.block->bytes) {
        report_bad_address(thread, address, bytes, alignment);
    }
    return {&cluster.blocks[rank], offset};
}

/// Checks and records an access to a range of bytes.
KITTENS_SIM_CALL void touch_range(shared_place place, uint32_t bytes, access_id id) {
    access_checker checker(*place.block, id);
    const bool writes = is_write(place.block->cluster->accesses[id].kind);
    for (uint32_t offset = place.offset, end = offset + bytes; offset < end;) {
        const uint32_t first = offset % 16, count = end - offset < 16 - first ? end - offset : 16 - first;
        const auto mask = static_cast<uint16_t>(((1u << count) - 1) << first);
        if (writes) {
            checker.write(offset / 16, mask);
        } else {
            checker.read(offset / 16, mask);
        }
        offset += count;
    }
}

/// The bytes of an ordinary load or store, once it has passed every check.
KITTENS_SIM_CALL unsigned char* use_shared(const thread_state& thread, access_kind kind, uint32_t address,
                                           uint32_t bytes, uint32_t alignment, reach scope = reach::own_block) {
    const shared_place place = locate(thread, address, bytes, alignment, scope);
    const access_id id = instant_access(thread, kind);
    if (place.block != thread.block) add_traffic(*place.block, id);
    touch_range(place, bytes, id);
    return place.pointer();
}

KITTENS_SIM_CALL void fence_proxies() {
    running->warp->clock.fence();
    running->warp->tick();
}

/// The hardware's swizzles of 32, 64 and 128 bytes XOR one, two or three address bits from bit 7 up into bit 4 up.
inline uint32_t apply_swizzle(uint32_t address, int bits) { return address ^ (address >> 7 & ((1u << bits) - 1)) << 4; }

}  // namespace kittens::detail::sim

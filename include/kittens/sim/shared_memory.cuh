// Shared-memory addresses, and ordinary loads and stores.
#pragma once

#include <kittens/sim/scheduler.cuh>
#include <kittens/sim/traffic.cuh>

namespace kittens::detail::sim {

// As on the hardware, the first KiB is the system's, and an address carries its block's rank from bit 24 up.
inline constexpr uint32_t window_start = 1024;
inline constexpr int rank_shift = 24;
inline constexpr uint32_t window_mask = (1u << rank_shift) - 1;

struct shared_range {
    block_state* block;
    uint32_t offset, bytes;

    unsigned char* pointer() const { return block->memory + offset; }
};

[[noreturn]] KITTENS_SIM_COLD void report_out_of_range(const thread_state& thread, const origin& from, ptrdiff_t offset,
                                                       size_t bytes) {
    fail(*thread.block, {thread.warp->who, from}, "shared-memory access out of range",
         phrase().add("%zu bytes from byte %td; the block has %u", bytes, offset, thread.block->bytes));
}

[[noreturn]] KITTENS_SIM_COLD void report_bad_address(const thread_state& thread, uint32_t address, uint32_t bytes,
                                                      uint32_t alignment) {
    const int offset = static_cast<int>(address - (thread.block->rank << rank_shift) - window_start);
    if (address % alignment == 0) report_out_of_range(thread, {thread.where}, offset, bytes);
    fail(thread, "misaligned shared-memory access",
         phrase().add("the access starts at byte %d; it needs a multiple of %u", offset, alignment));
}

KITTENS_SIM_ENTRY void* shared_base() { return running->block->memory; }

KITTENS_SIM_ENTRY uint32_t address_of(const void* pointer) {
    const block_state& block = *running->block;
    const uintptr_t offset = reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(block.memory);
    // A pointer from elsewhere gives an address that every access refuses.
    const uintptr_t address = offset + window_start > window_mask ? 0 : offset + window_start;
    return static_cast<uint32_t>(block.rank << rank_shift | address);
}

KITTENS_SIM_ENTRY uint32_t address_in_rank(uint32_t address, int rank) {
    const int size = running->launch->cluster_size;
    if (rank < 0 || rank >= size) {
        fail(*running, "no such block", phrase().add("the rank is %d; the cluster has %d blocks", rank, size));
    }
    return static_cast<uint32_t>(rank) << rank_shift | (address & window_mask);
}

inline shared_range locate(const thread_state& thread, uint32_t address, uint32_t bytes, uint32_t alignment,
                           reach scope = reach::own_block) {
    const int rank = static_cast<int>(address >> rank_shift);
    const uint32_t offset = (address & window_mask) - window_start;
    const bool reachable = scope == reach::cluster ? rank < thread.launch->cluster_size : rank == thread.block->rank;
    if (!reachable || (address & (alignment - 1)) != 0 || uint64_t{offset} + bytes > thread.block->bytes) {
        report_bad_address(thread, address, bytes, alignment);
    }
    return {thread.block + (rank - thread.block->rank), offset, bytes};
}

/// Checks and records an access that `me` makes with the `lanes`.
KITTENS_SIM_CALL void touch_shared(const thread_state& me, shared_range range, const counted<access>& done,
                                   uint32_t lanes, effect what) {
    block_state& block = *range.block;
    if (&block != me.block || done->is_asynchronous()) add_traffic(block, done, lanes, what);
    if (what == effect::read && !done->is_asynchronous() && !done->finished) {
        if (!me.unfinished_loads) me.unfinished_loads.edit();
        done->finished = me.unfinished_loads;
        done->loads_tile = range.bytes > 4 && done->from.callers[0] == nullptr;
    }
    const access_checker checker(me, done, lanes, what, &block);
    access_checker::for_each_chunk(range.offset, range.bytes, [&](uintptr_t chunk, uint16_t bytes) {
        checker.visit(block.shadow[chunk / chunk_bytes], block.memory + chunk, bytes);
    });
}

KITTENS_SIM_CALL void touch_ordinarily(const thread_state& me, shared_range range, effect what) {
    touch_shared(me, range, instant_access(me, access_kind::ordinary, {me.where}), me.lane_bit(), what);
}

[[gnu::always_inline]] inline void read_shared(void* value, uint32_t address, uint32_t bytes, uint32_t alignment,
                                               reach scope) {
    thread_state& me = *running;
    const shared_range range = locate(me, address, bytes, alignment, scope);
    if (!repeats_last_read(me, range.pointer(), bytes)) touch_ordinarily(me, range, effect::read);
    memcpy(value, range.pointer(), bytes);
}

KITTENS_SIM_ENTRY void load_shared(void* value, uint32_t address, uint32_t bytes, uint32_t alignment) {
    read_shared(value, address, bytes, alignment, reach::own_block);
}

KITTENS_SIM_ENTRY uint32_t load_shared_word(uint32_t address, reach scope) {
    uint32_t word = 0;
    read_shared(&word, address, 4, 4, scope);
    return word;
}

KITTENS_SIM_ENTRY void store_shared(uint32_t address, const void* value, uint32_t bytes, uint32_t alignment,
                                    reach scope) {
    const shared_range range = locate(*running, address, bytes, alignment, scope);
    touch_ordinarily(*running, range, effect::write);
    memcpy(range.pointer(), value, bytes);
}

/// The hardware's swizzles of 32, 64 and 128 bytes XOR one, two or three address bits from bit 7 up into bit 4 up.
inline uint32_t apply_swizzle(uint32_t address, int bits) { return address ^ (address >> 7 & ((1u << bits) - 1)) << 4; }

}  // namespace kittens::detail::sim

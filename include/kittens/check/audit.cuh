// What a checked kernel does as its blocks start and exit, and in place of a wait that could last for ever.
#pragma once

#include <kittens/check/ledger.cuh>

namespace kittens::detail::check {

/// Hardware barriers take pages under addresses that no mbarrier has: the first KiB of shared memory is the system's.
KITTENS_DEVICE uint32_t hardware_barrier_address(int id) { return 8 * id; }

/// Each exiting thread adds this to its block's `exits`. Another block's additions then spoil the total, not fake it.
KITTENS_DEVICE uint64_t exit_weight(uint64_t block) { return block * 0x9E3779B97F4A7C15 | 1; }

/// Called by every thread before the block's first sync.
KITTENS_DEVICE void enter_block(const context& given) {
    if (ptx::thread_index() >= 32) return;  // the first warp sets the barriers up
    this_context() = given;
    ledger_of(block_number(ptx::cluster_rank())).exits = 0;
    KITTENS_ROLLED
    for (int id = 0; id < 16 && ptx::thread_index() == 0; ++id) {
        account::open(hardware_barrier_address(id), 1, {nullptr, barrier_use::hardware, id});
    }
    ptx::fence_device();
}

KITTENS_DEVICE void leave_block() {
    const uint64_t block = block_number(ptx::cluster_rank()), weight = exit_weight(block);
    if (ptx::add_to_word(&ledger_of(block).exits, weight) == weight * (ptx::block_threads() - 1)) {
        account::close_all(block);
    }
}

KITTENS_DEVICE void note_roles() {
    const uint64_t block = block_number(ptx::cluster_rank());
    if (this_context().book != nullptr) ledger_of(block).block_with_roles = block;
}

/// What is wrong, if anything, with signalling the cluster's block `rank` now.
KITTENS_DEVICE fault fault_of_peer(int rank) {
    if (rank < 0 || rank >= ptx::cluster_size()) return fault::no_such_peer;
    if (this_context().book == nullptr) return fault::none;
    const uint64_t block = block_number(rank);
    const bool gone = ptx::load_word(&ledger_of(block).exits) == exit_weight(block) * ptx::block_threads();
    return gone ? fault::peer_gone : fault::none;
}

/// Once one warp has a finding, others that have waited a good while add theirs, since the cause may be among them.
KITTENS_DEVICE bool has_waited_too_long(uint64_t waited) {
    if (waited < wait_limit() / 4) return false;
    const ledger* const book = this_context().book;
    return waited >= wait_limit() || (book != nullptr && ptx::load_word(&book->reporting_cluster) != 0);
}

template <bool FromCluster>
KITTENS_DEVICE void bounded_wait(uint32_t address, int parity, site where) {
    const uint64_t start = ptx::nanoseconds();
    bool stalled = false;
    KITTENS_ROLLED
    while (!stalled && !ptx::mbarrier_try_wait<FromCluster>(address, parity)) {
        stalled = has_waited_too_long(ptx::nanoseconds() - start);
    }
    account(address, ptx::cluster_rank())
        .enter(finished_wait{parity}, where, stalled ? fault::stall : fault::none, parity);
}

/// A hardware barrier has no time limit, so one lane first waits, with a limit, for the ledger to count its warps.
KITTENS_DEVICE void meet_in_ledger(int id, int warps, bool waits, site where) {
    if (ptx::thread_index() % 32 != 0) return;
    const account barrier(hardware_barrier_address(id), ptx::cluster_rank());
    warp_arrival mine{warps};
    barrier.enter(mine, where);
    const uint64_t start = ptx::nanoseconds();
    KITTENS_ROLLED
    while (waits && barrier.is_in_round(mine.parity)) {
        if (has_waited_too_long(ptx::nanoseconds() - start)) barrier.enter(mine, where, fault::stall, warps);
        ptx::nap();
    }
}

}  // namespace kittens::detail::check

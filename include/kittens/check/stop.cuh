// How a checked kernel files a finding and stops. It never calls printf, which would serialise the kernel's WGMMAs, and
// all of it is inlined, since a call could need more registers than a producer has kept.
#pragma once

#include <kittens/check/records.cuh>
#include <kittens/ptx/ptx.cuh>

#ifdef KITTENS_SIMULATED
#include <kittens/sim/checked.cuh>
#else
#include <kittens/ptx/checked.cuh>
#endif

namespace kittens::detail::check {

/// All zero in a kernel that `launch` did not start.
KITTENS_DEVICE context& this_context() { return ptx::module_variable<context>(); }

KITTENS_DEVICE uint64_t wait_limit() {
    const uint64_t limit = this_context().wait_limit;
    return limit != 0 ? limit : context::default_wait_limit;
}

/// Not 0, and different for all blocks that run at one time. A cluster's blocks have consecutive numbers.
KITTENS_DEVICE uint64_t block_number(int rank) {
    const grid_index block = ptx::block_index(), grid = ptx::grid_size();
    const uint64_t in_grid = (static_cast<uint64_t>(block.z) * grid.y + block.y) * grid.x + block.x;
    return (ptx::grid_serial() * 0x9E3779B97F4A7C15 >> 28) + 1 + in_grid + rank - ptx::cluster_rank();
}

KITTENS_DEVICE block_ledger& ledger_of(uint64_t block) {
    return this_context().book->blocks[block % ledger::block_count];
}

/// Copies the text or, if `is_path`, its last component.
template <int Size>
KITTENS_DEVICE void copy_text(char (&to)[Size], const char* from, bool is_path = false) {
    if (from == nullptr) return;
    int length = 0;
    KITTENS_ROLLED
    for (char next = *from; next != '\0'; next = *++from) {
        to[length] = next;
        length = is_path && next == '/' ? 0 : length < Size - 1 ? length + 1 : length;
    }
    to[length] = '\0';
}

KITTENS_DEVICE void copy_site(copied_site& to, site from) {
    copy_text(to.file, from.file, true);
    to.line = from.line;
}

/// The warp's place in the report, or null. The first cluster to ask gets the whole report.
KITTENS_DEVICE finding* begin_finding(site where, int64_t value) {
    ledger* const book = this_context().book;
    if (book == nullptr) return nullptr;
    const uint64_t cluster = block_number(0), owner = ptx::compare_and_swap(&book->reporting_cluster, 0, cluster);
    const int rank = ptx::cluster_rank(), warp = rank * 32 + ptx::thread_index() / 32;
    if ((owner != 0 && owner != cluster) || ptx::add_to_word(&book->warp_has_reported[warp], 1) != 0) return nullptr;
    finding& found = this_context().out->findings[warp];
    found.block = ptx::block_index();
    found.warp = warp % 32;
    found.has_roles = ledger_of(cluster + rank).block_with_roles == cluster + rank;
    found.value = value;
    copy_site(found.where, where);
    return &found;
}

/// Completes the finding, if there is one, and ends the kernel once the cluster's other warps have had time for theirs.
[[noreturn]] KITTENS_DEVICE void stop(finding* found, fault kind) {
    if (found != nullptr) {
        ptx::fence_system();
        found->kind = kind;
        ptx::fence_system();
    }
    const uint64_t end = ptx::nanoseconds() + 100'000'000 + wait_limit() / 32;
    KITTENS_ROLLED
    while (ptx::nanoseconds() < end) ptx::nap();
    ptx::trap();
}

}  // namespace kittens::detail::check

// What the library tells the simulator and checked builds. Every hook is empty in a release build.
#pragma once

#include <kittens/check/labels.cuh>
#include <kittens/ptx/ptx.cuh>

#ifdef KITTENS_CHECKED
#include <kittens/check/audit.cuh>
#endif

namespace kittens::detail::check {

/// This thread's next instructions belong to the operation called at `where`.
KITTENS_DEVICE void at([[maybe_unused]] site where) {
#ifdef KITTENS_SIMULATED
    sim::set_site(where);
#endif
}

/// Called by every thread of a warpgroup as it takes up its role.
KITTENS_DEVICE void enter_role([[maybe_unused]] role kind, int /*index*/) {
#ifdef KITTENS_SIMULATED
    sim::set_role(kind);
#endif
#ifdef KITTENS_CHECKED
    note_roles();
#endif
}

/// Comes before a warp arrives on, and perhaps `waits` at, a hardware barrier that joins warps of different roles.
KITTENS_DEVICE void before_named_barrier([[maybe_unused]] int id, [[maybe_unused]] int warps,
                                         [[maybe_unused]] bool waits, site where) {
    at(where);
#ifdef KITTENS_CHECKED
    meet_in_ledger(id, warps, waits, where);
#endif
}

/// Made as a product starts, for its wait.
struct product_mark {
#ifdef KITTENS_SIMULATED
    uint32_t started = sim::product_groups();
#endif
};

KITTENS_DEVICE void before_product_wait([[maybe_unused]] product_mark mark, [[maybe_unused]] int newer, site where) {
    at(where);
#ifdef KITTENS_SIMULATED
    sim::check_product_wait(mark.started, newer);
#endif
}

/// Gives back the place in global memory that the caller is about to read, or to write. The simulator so sees the
/// library's own plain accesses, even where the compiler calls no hooks.
template <class T>
KITTENS_DEVICE const T& to_read(const T& place) {
#if defined(KITTENS_SIMULATED) && !defined(KITTENS_SIM_HOOKS)
    sim::before_plain_access(&place, sizeof(T), false);
#endif
    return place;
}
template <class T>
KITTENS_DEVICE T& to_write(T& place) {
#if defined(KITTENS_SIMULATED) && !defined(KITTENS_SIM_HOOKS)
    sim::before_plain_access(&place, sizeof(T), true);
#endif
    return place;
}

/// Comes before TMA moves boxes of this shape through the tensor map.
KITTENS_DEVICE void before_boxes([[maybe_unused]] const CUtensorMap* map, [[maybe_unused]] int rows,
                                 [[maybe_unused]] int row_bytes, [[maybe_unused]] int swizzle_bytes, site where) {
    at(where);
#ifdef KITTENS_SIMULATED
    sim::check_box(map, rows, row_bytes, swizzle_bytes);
#endif
}

/// This thread's next atomic load serves only to ask whether a count is at least `least`.
KITTENS_DEVICE void before_count_test([[maybe_unused]] int least) {
#ifdef KITTENS_SIMULATED
    sim::announce_count_test(least);
#endif
}

// The rest are for the mbarrier at `address`, in this block or in another of its cluster.

KITTENS_DEVICE void after_init([[maybe_unused]] uint32_t address, [[maybe_unused]] int arrivals,
                               [[maybe_unused]] barrier_label label) {
#ifdef KITTENS_SIMULATED
    sim::label_mbarrier(address, label);
#endif
#ifdef KITTENS_CHECKED
    account::open(address, arrivals, label);
#endif
}

#ifdef KITTENS_CHECKED

KITTENS_DEVICE void before_arrival(uint32_t address, int bytes, site where) {
    at(where);
    const account mine(address, ptx::cluster_rank());
    if (bytes > 0) mine.note_expectation(where);
    mine.enter(arrival{bytes}, where);
}
KITTENS_DEVICE void before_remote_arrival(uint32_t address, int rank, int bytes, site where) {
    at(where);
    const account theirs(address, rank);
    if (bytes > 0) theirs.note_expectation(where);
    theirs.enter(arrival{bytes}, where, fault_of_peer(rank), rank);
}
KITTENS_DEVICE void before_copy(uint32_t address, int bytes, site where) {
    at(where);
    account(address, ptx::cluster_rank()).enter(issued_copy{bytes}, where);
}
KITTENS_DEVICE void before_remote_copy(uint32_t address, uint32_t ranks, int bytes, site where) {
    at(where);
    KITTENS_ROLLED
    for (int rank = 0; ranks >> rank != 0; ++rank) {
        if ((ranks >> rank & 1) != 0)
            account(address, rank).enter(issued_copy{bytes}, where, fault_of_peer(rank), rank);
    }
}

#else

KITTENS_DEVICE void before_arrival(uint32_t /*address*/, int /*bytes*/, site where) { at(where); }
KITTENS_DEVICE void before_remote_arrival(uint32_t /*address*/, int /*rank*/, int /*bytes*/, site where) { at(where); }
KITTENS_DEVICE void before_copy(uint32_t /*address*/, int /*bytes*/, site where) { at(where); }
KITTENS_DEVICE void before_remote_copy(uint32_t /*address*/, uint32_t /*ranks*/, int /*bytes*/, site where) {
    at(where);
}

#endif

}  // namespace kittens::detail::check

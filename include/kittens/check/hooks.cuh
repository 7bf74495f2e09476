// What the library tells the simulator and checked builds. Every hook is empty in a release build.
#pragma once

#include <kittens/check/labels.cuh>
#include <kittens/ptx/ptx.cuh>

namespace kittens::detail::check {

/// This thread's next instructions belong to the operation called at `where`.
KITTENS_DEVICE void at([[maybe_unused]] site where) {
#ifdef KITTENS_SIMULATED
    sim::running->where = where;
#endif
}

/// Called by every thread of a warpgroup as it takes up its role.
KITTENS_DEVICE void enter_role([[maybe_unused]] role kind, int /*index*/) {
#ifdef KITTENS_SIMULATED
    sim::running->warp->role = kind;
#endif
}

/// Called once the mbarrier at `address` is initialised.
KITTENS_DEVICE void name_barrier([[maybe_unused]] uint32_t address, [[maybe_unused]] barrier_label label) {
#ifdef KITTENS_SIMULATED
    sim::mbarrier_at(address).label = label;
#endif
}

}  // namespace kittens::detail::check

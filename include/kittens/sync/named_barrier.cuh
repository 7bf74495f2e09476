// A hardware barrier for some of a block's warps.
#pragma once

#include <kittens/exec/scope.cuh>

namespace kittens {

/// Opens once Warps warps have called `arrive` or `sync`. It has no storage: equal Ids are the same barrier.
template <int Id, int Warps>
struct named_barrier {
    static_assert(Id >= 0 && detail::first_user_barrier + Id < detail::hardware_barriers,
                  "kittens: use a named barrier Id from 0 to 2; the library holds the others");
    static_assert(Warps >= 1 && Warps <= 32, "kittens: a named barrier joins 1 to 32 warps; change Warps");

    /// Counts the scope's warps and goes on.
    template <detail::thread_scope Scope>
    static KITTENS_DEVICE void arrive(Scope /*scope*/, KITTENS_CALLER) {
        detail::check::before_named_barrier(detail::first_user_barrier + Id, Warps, false, where);
        detail::ptx::barrier_arrive(detail::first_user_barrier + Id, 32 * Warps);
    }

    /// Counts the scope's warps and waits for the rest.
    template <detail::thread_scope Scope>
    static KITTENS_DEVICE void sync(Scope /*scope*/, KITTENS_CALLER) {
        detail::check::before_named_barrier(detail::first_user_barrier + Id, Warps, true, where);
        const uint32_t began = detail::trace::now();
        detail::ptx::barrier_sync(detail::first_user_barrier + Id, 32 * Warps);
        detail::trace::record(detail::trace::kind::named_barrier, began, Id);
    }
};

}  // namespace kittens

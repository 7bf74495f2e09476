// A count in global memory, by which blocks hand work to each other.
#pragma once

#include <kittens/exec/issuer.cuh>

namespace kittens {

/// Whoever sees a count also sees what was written before the `raise` that led to it, by TMA too once the raiser has
/// called `tma::wait_for_writes`. Only wait for a block that is known to have started: others may get no SM.
struct global_counter {
    int* count;

    KITTENS_DEVICE int value(const issuer& /*me*/, KITTENS_CALLER) const {
        detail::check::at(where);
        return detail::ptx::load_acquire(count);
    }
    KITTENS_DEVICE void raise(const issuer& /*me*/, int by = 1, KITTENS_CALLER) const {
        detail::check::at(where);
        detail::ptx::add_release(count, by);
    }
    /// If so, the caller sees what came before the raises that took the count that far.
    KITTENS_DEVICE bool has_reached(const issuer& me, int least, KITTENS_CALLER) const {
        detail::check::before_count_test(least);
        return value(me, where) >= least;
    }
    KITTENS_DEVICE void wait_for(const issuer& me, int least, KITTENS_CALLER) const {
        while (!has_reached(me, least, where)) {
        }
    }
};

}  // namespace kittens

// Groups of threads as values. An operation that takes one must be called by all of its threads.
#pragma once

#include <kittens/check/hooks.cuh>
#include <kittens/trace/record.cuh>

namespace kittens {

namespace detail {

// The sixteen hardware barriers: 0 for the block, then one per warpgroup, the turnstile's, the relay's, and the user's.
// Only teams with roles have the middle two, and they have at most five warpgroups.
inline constexpr int first_warpgroup_barrier = 1;
inline constexpr int first_turnstile_barrier = 6;
inline constexpr int first_relay_barrier = 10;
inline constexpr int first_user_barrier = 13;
inline constexpr int hardware_barriers = 16;

/// The one way to make scopes and issuers.
struct make {
    template <class T, class... Arguments>
    static KITTENS_DEVICE T a(Arguments... arguments) {
        return T(arguments...);
    }
};

KITTENS_DEVICE int lane() { return ptx::thread_index() & 31; }

/// The shuffle tells the compiler that the result is warp-uniform, so what follows from it uses uniform registers.
KITTENS_DEVICE int uniform_warp_index() {
    return static_cast<int>(ptx::shuffle(static_cast<uint32_t>(ptx::thread_index()) / 32, 0));
}

}  // namespace detail

class warp {
public:
    static constexpr int warps = 1;

    /// The warp's number in its block.
    KITTENS_DEVICE int index() const { return index_; }
    /// The calling thread's number in the warp.
    KITTENS_DEVICE int thread() const { return detail::lane(); }
    KITTENS_DEVICE int threads() const { return 32; }

private:
    friend detail::make;
    KITTENS_DEVICE explicit warp(int index) : index_(index) {}
    int index_;
};

class warpgroup {
public:
    static constexpr int warps = 4;

    /// The warpgroup's number within its role or, without roles, in its block.
    KITTENS_DEVICE int index() const { return index_; }
    /// The calling thread's number in the warpgroup.
    KITTENS_DEVICE int thread() const { return detail::ptx::thread_index() & 127; }
    KITTENS_DEVICE int threads() const { return 128; }
    /// The calling thread's warp.
    KITTENS_DEVICE warp my_warp() const { return warp_; }

private:
    friend detail::make;
    KITTENS_DEVICE warpgroup(warp mine, int index) : warp_(mine), index_(index) {}
    warp warp_;
    int index_;
};

class block {
public:
    KITTENS_DEVICE grid_index index() const { return detail::ptx::block_index(); }
    KITTENS_DEVICE grid_index grid() const { return detail::ptx::grid_size(); }
    KITTENS_DEVICE int thread() const { return detail::ptx::thread_index(); }
    KITTENS_DEVICE int threads() const { return detail::ptx::block_threads(); }
};

class cluster {
public:
    /// The calling block's number in the cluster.
    KITTENS_DEVICE int rank() const { return detail::ptx::cluster_rank(); }
    KITTENS_DEVICE int size() const { return detail::ptx::cluster_size(); }
};

/// A block of the calling thread's cluster.
struct peer {
    int rank;
};

KITTENS_DEVICE warp this_warp() { return detail::make::a<warp>(detail::uniform_warp_index()); }
KITTENS_DEVICE warpgroup this_warpgroup() {
    const warp mine = this_warp();
    return detail::make::a<warpgroup>(mine, mine.index() >> 2);
}
KITTENS_DEVICE block this_block() { return {}; }
KITTENS_DEVICE cluster this_cluster() { return {}; }

namespace detail {

/// A scope that can hold a register tile.
template <class T>
concept tile_scope = one_of<T, warp, warpgroup>;
/// A scope whose threads can share out a copy.
template <class T>
concept thread_scope = one_of<T, warp, warpgroup, block>;

/// The calling warp's number in `scope`.
KITTENS_DEVICE int warp_in(warp /*scope*/) { return 0; }
KITTENS_DEVICE int warp_in(warpgroup scope) { return scope.my_warp().index() & 3; }
KITTENS_DEVICE int warp_in(block /*scope*/) { return uniform_warp_index(); }

}  // namespace detail

/// Waits for every thread of the scope, and makes their memory accesses visible to each other.
KITTENS_DEVICE void sync(warp /*scope*/, KITTENS_CALLER) {
    detail::check::at(where);
    detail::ptx::sync_warp();
}
KITTENS_DEVICE void sync(warpgroup scope, KITTENS_CALLER) {
    detail::check::at(where);
    detail::ptx::barrier_sync(detail::first_warpgroup_barrier + (scope.my_warp().index() >> 2), 128);
}
KITTENS_DEVICE void sync(block /*scope*/, KITTENS_CALLER) {
    detail::check::at(where);
    detail::ptx::sync_block();
}
KITTENS_DEVICE void sync(cluster /*scope*/, KITTENS_CALLER) {
    detail::check::at(where);
    detail::ptx::cluster_arrive();
    detail::ptx::cluster_wait();
}

/// A `sync` after which TMA and WGMMA, too, see what the scope's threads wrote to shared memory.
template <class Scope>
KITTENS_DEVICE void publish(Scope scope, KITTENS_CALLER) {
    detail::ptx::fence_async_proxy();
    sync(scope, where);
}

/// Whether `value` is true in any lane.
KITTENS_DEVICE bool any(warp /*scope*/, bool value) { return detail::ptx::vote_any(value); }

/// Lets a dependent launch that follows in the stream start its set-up. It still waits for this kernel's results.
KITTENS_DEVICE void allow_dependent_launch() { detail::ptx::launch_dependents(); }

/// Waits until the stream's previous kernel has ended and its writes are visible. Only the threads of a kernel that
/// `starts_early` call it themselves.
KITTENS_DEVICE void wait_for_prior_launch(KITTENS_CALLER) {
    detail::check::at(where);
    detail::ptx::wait_for_prior_grid();
    detail::ptx::schedule_fence();  // or ptxas hoists read-only loads above the wait
}

}  // namespace kittens

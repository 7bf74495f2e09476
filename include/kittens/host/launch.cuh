// Launching a kernel object. Its type says all that is fixed about the launch:
//
//     struct my_kernel {
//         using team = warps<4>;                    // or roles<...>: the block and the cluster
//         struct shared { ... };                    // shared memory; rings and semaphores set themselves up
//         tensor_map<...> input;                    // members are the arguments
//         KITTENS_DEVICE void operator()(shared&) const;
//         KITTENS_DEVICE void prepare(const issuer&) const;  // optional: prefetches maps; reads no global memory
//     };
#pragma once

#include <kittens/exec/roles.cuh>
#include <kittens/host/driver.cuh>

#include <new>

namespace kittens {

struct launch_options {
    /// The grid, in blocks. `x` is a multiple of the team's cluster size.
    grid_index blocks;
    cudaStream_t stream = nullptr;
    /// Lets the set-up overlap the end of the stream's previous kernel. The body still starts after that has finished.
    bool dependent = false;
};

/// Sets up a Shared in the block's dynamic shared memory. `launch` does this; a hand-written `__global__` function
/// calls it first, in all threads, and is launched with `sizeof(Shared)` bytes.
template <class Shared, class Team>
KITTENS_DEVICE Shared& make_shared_storage() {
    static_assert(sizeof(Shared) <= max_shared_bytes,
                  "kittens: this needs more than the 227 KiB of shared memory that a block can have; use fewer "
                  "stages or smaller tiles");
    void* const memory = detail::ptx::shared_base();
    elect(this_block(), [&](const issuer& /*me*/) {
        new (memory) Shared;
        detail::ptx::fence_mbarrier_init();
        detail::ptx::fence_async_proxy();
    });
    sync(this_block());
    if constexpr (Team::cluster_size > 1) {
        detail::ptx::cluster_arrive_relaxed();
        detail::ptx::cluster_wait();
    }
    return *static_cast<Shared*>(memory);
}

namespace detail {

struct kernel_body {
    template <class Kernel>
    static KITTENS_DEVICE void run(const Kernel& kernel) {
        if constexpr (requires { &Kernel::prepare; }) {
            elect(this_block(), [&](const issuer& me) { kernel.prepare(me); });
        }
        auto& shared = make_shared_storage<typename Kernel::shared, typename Kernel::team>();
        ptx::wait_for_prior_grid();
        kernel(shared);
    }
};

}  // namespace detail

/// The number of SMs of the current GPU. Fails unless that is a Hopper.
inline status count_sms(int& sms) { return detail::driver::count_sms(sms); }

/// Starts the kernel. An empty grid succeeds and does nothing.
template <class Kernel>
status launch(const Kernel& kernel, const launch_options& options = {}) {
    using team = typename Kernel::team;
    static_assert(sizeof(typename Kernel::shared) <= max_shared_bytes,
                  "kittens: this needs more than the 227 KiB of shared memory that a block can have; use fewer "
                  "stages or smaller tiles");
    const auto [x, y, z] = options.blocks;
    if (x < 0 || y < 0 || z < 0 || y > 65535 || z > 65535 || x % team::cluster_size != 0) {
        return {status_code::invalid_argument,
                "blocks: the grid is (%d, %d, %d); x must be a multiple of the cluster size, %d, y and z at most "
                "65535, and none negative",
                x,
                y,
                z,
                team::cluster_size};
    }
    int sms = 0;
    KITTENS_TRY(count_sms(sms));
    if (x == 0 || y == 0 || z == 0) return {};
    return detail::driver::launch_grid<Kernel, detail::kernel_body>(
        kernel, {options.blocks, team::threads, team::cluster_size, sizeof(typename Kernel::shared), options.stream,
                 options.dependent});
}

/// Waits for the stream, and returns the report of any kernel that failed.
inline status synchronize(cudaStream_t stream = nullptr) { return detail::driver::synchronize(stream); }

}  // namespace kittens

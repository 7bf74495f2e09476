// Launching a kernel object. Its type says all that is fixed about the launch:
//
//     struct my_kernel {
//         using team = warps<4>;                    // or roles<...>: the block and the cluster
//         struct shared { ... };                    // shared memory; rings and semaphores set themselves up
//         tensor_map<...> input;                    // members are the arguments
//         KITTENS_DEVICE void operator()(shared&) const;
//         KITTENS_DEVICE void prepare(const issuer&) const;  // optional: prefetches maps; reads no global memory
//         static constexpr bool starts_early = true;         // optional: it calls wait_for_prior_launch() itself
//     };
#pragma once

#include <kittens/exec/kernel_body.cuh>
#include <kittens/host/driver.cuh>

namespace kittens {

namespace detail {

template <class T>
concept kernel_object = requires {
    typename T::team;
    typename T::shared;
};

inline status check_launch(grid_index blocks, int cluster_size) {
    const auto [x, y, z] = blocks;
    if (x < 0 || y < 0 || z < 0 || y > 65535 || z > 65535 || x % cluster_size != 0) {
        return {status_code::invalid_argument,
                "blocks: the grid is (%d, %d, %d); x must be a multiple of the cluster size, %d, y and z at most "
                "65535, and none negative",
                x,
                y,
                z,
                cluster_size};
    }
    int sms = 0;
    return driver::count_sms(sms);
}

inline bool is_empty(grid_index blocks) { return blocks.x == 0 || blocks.y == 0 || blocks.z == 0; }

}  // namespace detail

struct launch_options {
    /// The grid, in blocks. `x` is a multiple of the team's cluster size.
    grid_index blocks;
    cudaStream_t stream = nullptr;
    /// Lets the set-up overlap the end of the stream's previous kernel. The body still starts after that has finished.
    bool dependent = false;
    /// Smaller clusters than the team's, for a kernel that asks `this_cluster().size()`; 0 for the team's.
    int cluster_size = 0;
};

namespace detail {

inline status choose_cluster_size(const launch_options& options, int of_team, int& size) {
    size = options.cluster_size == 0 ? of_team : options.cluster_size;
    if (size >= 1 && size <= of_team) return {};
    return {status_code::invalid_argument, "cluster_size: it is %d; it must be from 1 to the team's, %d, or 0 for that",
            size, of_team};
}

}  // namespace detail

/// The number of SMs of the current GPU. Fails unless that is a Hopper.
inline status count_sms(int& sms) { return detail::driver::count_sms(sms); }

/// Asks the driver what fits in the stream's context. Fails unless the current GPU is a Hopper.
template <class Unused = void>
status query_capacity(cudaStream_t stream, stream_capacity& capacity) {
    return detail::driver::query_capacity<Unused>(stream, capacity);
}

/// Starts the kernel. An empty grid succeeds and does nothing.
template <class Kernel>
status launch(const Kernel& kernel, const launch_options& options = {}) {
    static_assert(detail::kernel_object<Kernel>,
                  "kittens: give the kernel a type named team, such as warps<4>, and a struct named shared");
    using team = typename Kernel::team;
    static_assert(sizeof(typename Kernel::shared) <= max_shared_bytes,
                  "kittens: this needs more than the 227 KiB of shared memory that a block can have; use fewer "
                  "stages or smaller tiles");
    int cluster_size = 0;
    KITTENS_TRY(detail::choose_cluster_size(options, team::cluster_size, cluster_size));
    KITTENS_TRY(detail::check_launch(options.blocks, cluster_size));
    if (detail::is_empty(options.blocks)) return {};
    detail::driver::grid_shape shape{options.blocks, team::threads,    cluster_size, sizeof(typename Kernel::shared),
                                     options.stream, options.dependent};
#ifdef KITTENS_TRACED
    shape.dependent = false;  // kernels that overlapped would write to each other's logs
#endif
#ifdef KITTENS_RECORDS_TRACES
    return detail::driver::launch_grid<detail::traced_kernel<Kernel>, detail::traced_body>(
        {kernel, detail::trace::supply::of_thread().take()}, shape);
#else
    return detail::driver::launch_grid<Kernel, detail::kernel_body>(kernel, shape);
#endif
}

/// Waits for the stream, and returns the report of any kernel that failed.
inline status synchronize(cudaStream_t stream = nullptr) { return detail::driver::synchronize(stream); }

}  // namespace kittens

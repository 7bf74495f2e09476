// What a block does around a kernel object's call operator.
#pragma once

#include <kittens/exec/roles.cuh>

#ifndef __CUDACC_RTC__
#include <new>
#endif

namespace kittens {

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

/// How many of a kernel's blocks the compiler must leave registers for. Checks need more than that would allow.
template <class Kernel>
KITTENS_HOST_DEVICE constexpr int blocks_per_sm_of() {
#if !defined(KITTENS_CHECKED) && !defined(KITTENS_TRACED)
    if constexpr (requires { Kernel::blocks_per_sm; }) return Kernel::blocks_per_sm;
#endif
    return 1;
}

struct kernel_body {
    template <class Kernel>
    static KITTENS_DEVICE void run(const Kernel& kernel) {
        static_assert(std::is_invocable_v<const Kernel&, typename Kernel::shared&>,
                      "kittens: give the kernel the member KITTENS_DEVICE void operator()(shared&) const");
        if constexpr (requires { &Kernel::prepare; }) {
            // In the last warp, as the first sets up the storage meanwhile.
            const warp mine = this_warp();
            if (mine.index() == Kernel::team::threads / 32 - 1)
                elect(mine, [&](const issuer& me) { kernel.prepare(me); });
        }
        auto& shared = make_shared_storage<typename Kernel::shared, typename Kernel::team>();
        if constexpr (!requires { requires Kernel::starts_early; }) wait_for_prior_launch();
        kernel(shared);
    }
};

/// What the host must know to launch a kernel whose type it has not seen.
struct exported_shape {
    int threads, cluster_size, shared_bytes, object_bytes;
    bool is_traced;
};

#ifdef KITTENS_RECORDS_TRACES

template <class Kernel>
struct traced_kernel {
    using team = typename Kernel::team;
    Kernel kernel;
    trace::target logs;
};

struct traced_body {
    template <class Kernel>
    static KITTENS_DEVICE void run(const Kernel& kernel, const trace::target& logs) {
        trace::enter_block(logs);
        kernel_body::run(kernel);
        trace::leave_block();
    }
    template <class Kernel>
    static KITTENS_DEVICE void run(const traced_kernel<Kernel>& both) {
        run(both.kernel, both.logs);
    }
};

#endif

template <class Kernel>
KITTENS_DEVICE void run_exported(const Kernel& kernel, [[maybe_unused]] const trace::target& logs) {
#ifdef KITTENS_TRACED
    traced_body::run(kernel, logs);
#else
    kernel_body::run(kernel);
#endif
}

template <class Kernel>
KITTENS_HOST_DEVICE constexpr exported_shape exported_shape_of() {
    exported_shape shape{Kernel::team::threads, Kernel::team::cluster_size, sizeof(typename Kernel::shared),
                         sizeof(Kernel), false};
#ifdef KITTENS_TRACED
    shape.is_traced = true;
#endif
    return shape;
}

}  // namespace detail

}  // namespace kittens

/// Ends a source for NVRTC, so that a `loaded_kernel` can launch Kernel from its cubin.
#define KITTENS_EXPORT_KERNEL(Kernel)                                                                       \
    extern "C" {                                                                                            \
    __device__ auto kittens_shape = ::kittens::detail::exported_shape_of<Kernel>();                         \
    __global__ void __launch_bounds__(Kernel::team::threads, ::kittens::detail::blocks_per_sm_of<Kernel>()) \
        kittens_entry(const __grid_constant__ Kernel kernel, ::kittens::detail::trace::target logs) {       \
        ::kittens::detail::run_exported(kernel, logs);                                                      \
    }                                                                                                       \
    }

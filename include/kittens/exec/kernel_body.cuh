// What a block does around a kernel object's call operator.
#pragma once

#include <kittens/exec/roles.cuh>

#ifndef __CUDACC_RTC__
#include <new>
#endif

namespace kittens {

namespace detail {

template <class Shared, class Team, int MakingWarp>
KITTENS_DEVICE Shared& make_storage() {
    static_assert(sizeof(Shared) <= max_shared_bytes,
                  "kittens: this needs more than the 227 KiB of shared memory that a block can have; use fewer "
                  "stages or smaller tiles");
    void* const memory = ptx::shared_base();
    if (this_warp().index() == MakingWarp && ptx::elect()) {
        new (memory) Shared;
        ptx::fence_mbarrier_init();
        ptx::fence_async_proxy();
    }
    sync(this_block());
    if constexpr (Team::cluster_size > 1) {
        ptx::cluster_arrive_relaxed();
        ptx::cluster_wait();
    }
    return *static_cast<Shared*>(memory);
}

}  // namespace detail

/// Sets up a Shared in the block's dynamic shared memory. `launch` does this; a hand-written `__global__` function
/// calls it first, in all threads, and is launched with `sizeof(Shared)` bytes.
template <class Shared, class Team>
KITTENS_DEVICE Shared& make_shared_storage() {
    return detail::make_storage<Shared, Team, 0>();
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

/// Until a block's first sync, only its first warp can reach a checked build's ledger.
#ifdef KITTENS_CHECKED
inline constexpr bool shares_set_up = false;
#else
inline constexpr bool shares_set_up = true;
#endif

struct kernel_body {
    /// Three warps share the set-up: one makes the first task, one prepares, and one makes the storage.
    template <class Kernel, class Team = typename Kernel::team>
    static KITTENS_DEVICE void run(const Kernel& kernel) {
        const warp mine = this_warp();
        if constexpr (requires { &Kernel::prepare; }) {
            if (mine.index() == (shares_set_up && Team::threads > 64 ? 1 : 0))
                elect(mine, [&](const issuer& me) { kernel.prepare(me); });
        }
        if constexpr (requires(typename Kernel::shared & memory) { kernel(memory, kernel.first_task()); }) {
            decltype(kernel.first_task()) first{};
            if (mine.index() == 0) first = kernel.first_task();
            kernel(enter<Kernel>(), first);
        } else {
            static_assert(std::is_invocable_v<const Kernel&, typename Kernel::shared&>,
                          "kittens: give the kernel the member KITTENS_DEVICE void operator()(shared&) const");
            kernel(enter<Kernel>());
        }
    }

private:
    template <class Kernel, class Team = typename Kernel::team>
    static KITTENS_DEVICE auto& enter() {
        constexpr int making_warp = shares_set_up ? Team::threads / 32 - 1 : 0;
        auto& memory = make_storage<typename Kernel::shared, Team, making_warp>();
        if constexpr (!requires { requires Kernel::starts_early; }) wait_for_prior_launch();
        return memory;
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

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

struct kernel_body {
    template <class Kernel>
    static KITTENS_DEVICE void run(const Kernel& kernel) {
        static_assert(std::is_invocable_v<const Kernel&, typename Kernel::shared&>,
                      "kittens: give the kernel the member KITTENS_DEVICE void operator()(shared&) const");
        if constexpr (requires { &Kernel::prepare; }) {
            elect(this_block(), [&](const issuer& me) { kernel.prepare(me); });
        }
        auto& shared = make_shared_storage<typename Kernel::shared, typename Kernel::team>();
        ptx::wait_for_prior_grid();
        kernel(shared);
    }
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

}  // namespace detail

}  // namespace kittens

// What the library tells the simulator and checked builds. Every hook is empty in a release build.
#pragma once

#include <kittens/check/site.cuh>
#include <kittens/ptx/ptx.cuh>

namespace kittens::detail::check {

enum class role { producer, consumer };
enum class barrier_use { semaphore, ring_full, ring_empty };

/// What a report calls an mbarrier.
struct barrier_label {
    const char* name;
    barrier_use use;
    int stage;
};

/// This thread's next instructions belong to the operation called at `where`.
KITTENS_DEVICE void at(site /*where*/) {}

/// Called by every thread of a warpgroup as it takes up its role.
KITTENS_DEVICE void enter_role(role /*kind*/, int /*index*/) {}

}  // namespace kittens::detail::check

// What reports call threads and barriers.
#pragma once

#include <kittens/check/site.cuh>

namespace kittens::detail::check {

enum class role { none, producer, consumer };
enum class barrier_use { semaphore, ring_full, ring_empty };

/// What a report calls an mbarrier.
struct barrier_label {
    const char* name;
    barrier_use use;
    int stage;
};

}  // namespace kittens::detail::check

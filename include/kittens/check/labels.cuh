// What reports call threads and barriers.
#pragma once

#include <kittens/check/site.cuh>

namespace kittens::detail::check {

inline constexpr int max_cluster_warps = 8 * 32;

enum class role { none, producer, consumer };
enum class barrier_use { semaphore, ring_full, ring_empty, hardware };

/// What a report calls a barrier.
struct barrier_label {
    const char* name;
    barrier_use use;
    int stage;  // or a hardware barrier's id
};

/// What a ring's gatherer adds to the hardware's count, whatever its size: one for each thread's copies, and the rest.
inline constexpr int gatherer_weight = 256;

}  // namespace kittens::detail::check

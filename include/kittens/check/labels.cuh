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

}  // namespace kittens::detail::check

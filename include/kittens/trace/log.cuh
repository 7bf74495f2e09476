// What a tracing build writes: a log in global memory for each warp of a launch's first blocks.
#pragma once

#include <kittens/base/config.cuh>

#if defined(KITTENS_TRACED) || defined(KITTENS_SIMULATED)
#define KITTENS_RECORDS_TRACES 1
#endif

namespace kittens::detail::trace {

enum class kind : uint32_t {
    role,     // the warp takes up the role `name`, as its member number `subject`
    barrier,  // the mbarrier at address `subject` belongs to `name`; `begin` holds its barrier_use
    span,     // the user's `name`
    // The rest are waits.
    mbarrier,
    named_barrier,
    turn,
    relay,
    product,
};

inline constexpr int name_length = 16;

/// Times are the low 32 bits of the SM's cycle counter.
struct alignas(32) event {
    uint32_t begin, end;
    kind what;
    uint32_t subject;
    uint64_t name[name_length / 8];  // padded with zeros
};

/// Zero before the launch. The warp's events follow it.
struct alignas(32) warp_log {
    uint32_t count;     // of events, those that found no room included
    uint32_t recorder;  // 1 + the lane that writes
    uint32_t first_cycle, last_cycle;
    uint64_t first_nanosecond, last_nanosecond;
};

/// Where one launch records. With no blocks, it records nothing.
struct target {
    static constexpr uint32_t warps = 32;

    warp_log* logs = nullptr;
    uint32_t blocks = 0;
    uint32_t capacity = 0;  // events in each log

    KITTENS_HOST_DEVICE warp_log* log_of(uint32_t block, uint32_t warp) const {
        return logs + (block * warps + warp) * (capacity + 1);
    }
};

#ifndef __CUDACC_RTC__

/// Room for the calling host thread's next launches, one after another.
struct supply {
    target next;
    int launches = 0;

    static supply& of_thread() {
        static thread_local supply mine;
        return mine;
    }

    target take() {
        if (launches == 0) return {};
        const target taken = next;
        next.logs = taken.log_of(taken.blocks, 0);
        --launches;
        return taken;
    }
};

#endif

}  // namespace kittens::detail::trace

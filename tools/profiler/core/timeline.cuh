// The logs of a traced call, brought to the host and given names.
#pragma once

#include <kittens/trace/log.cuh>

#include <string>
#include <vector>

namespace kittens::profiler::detail {

struct interval {
    /// Cycles since the block's first warp started.
    double begin = 0, end = 0;
    bool is_wait = false;
    std::string name;
};

struct warp_timeline {
    int warp = 0;
    std::string role = "warp";
    /// If its log overflowed, the warp's time ends with the last event that was kept.
    double begin = 0, end = 0;
    std::vector<interval> intervals;
    uint32_t dropped = 0;
};

struct block_timeline {
    int launch = 0, block = 0;
    uint64_t first_nanosecond = 0;
    /// 0 if the block was too brief for the GPU's timer.
    double nanoseconds_per_cycle = 0;
    std::vector<warp_timeline> warps;
};

/// Reads what `launches` launches wrote from `first` on. Blocks that did not run, and idle warps, are left out.
std::vector<block_timeline> read_timelines(kittens::detail::trace::target first, int launches);

}  // namespace kittens::profiler::detail

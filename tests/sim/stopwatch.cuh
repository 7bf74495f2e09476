// Times the simulator by the processor time of its thread, which other programs on the machine hardly change.
#pragma once

#include <algorithm>
#include <ctime>

namespace kittens::test {

/// The shortest of three runs, in seconds.
template <class Action>
double processor_seconds(Action action) {
    const auto now = [] {
        timespec time{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
    };
    double shortest = 1e9;
    for (int run = 0; run < 3; ++run) {
        const double start = now();
        action();
        shortest = std::min(shortest, now() - start);
    }
    return shortest;
}

}  // namespace kittens::test

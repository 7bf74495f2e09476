// A schedule for work of uneven or unknown cost: each worker takes the next task when it is ready for one.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/ops/arithmetic.cuh>

namespace kittens {

/// Deals out the numbers from 0 to `tasks` - 1, in order, from a counter in global memory that is 0 at the launch. So a
/// task may wait for one with a lower number: some block has started it. There are at most 2^30 tasks.
class queue_schedule {
public:
    /// One worker's tasks; both a range and its iterator. Making it takes the first, and `++` the next.
    class range {
    public:
        struct sentinel {};
        KITTENS_DEVICE range begin() const { return *this; }
        KITTENS_DEVICE sentinel end() const { return {}; }
        KITTENS_DEVICE bool operator!=(sentinel /*end*/) const { return !empty(); }

        KITTENS_DEVICE bool empty() const { return task_ >= tasks_; }
        KITTENS_DEVICE int operator*() const { return task_; }
        KITTENS_DEVICE range& operator++() {
            task_ = atomic_add(taken_, 1);
            return *this;
        }

    private:
        friend queue_schedule;
        KITTENS_DEVICE range(int* taken, int tasks) : taken_(taken), tasks_(tasks) { ++*this; }

        int* taken_;
        int tasks_, task_ = 0;
    };

    queue_schedule() = default;
    KITTENS_HOST_DEVICE constexpr queue_schedule(int* taken, int tasks, int max_workers)
        : taken_(taken), tasks_(tasks), workers_(clamp(tasks, 1, max_workers)) {}

    KITTENS_HOST_DEVICE constexpr int workers() const { return workers_; }
    /// Only one thread of the worker calls this. It tells the others through a `task_ring`.
    KITTENS_DEVICE range of(int /*worker*/) const { return {taken_, tasks_}; }

private:
    int* taken_ = nullptr;
    int tasks_ = 0, workers_ = 1;
};

}  // namespace kittens

#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using QueueSchedule = device_test;

/// Each task waits for the one before it, and then notes who ran it.
struct chained_tasks {
    using team = warps<1>;
    struct shared {};

    queue_schedule queue;
    int *done, *worker_of;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        const int worker = this_block().index().x;
        elect(this_warp(), [&](const issuer& me) {
            for (const int task : queue.of(worker)) {
                global_counter{done}.wait_for(me, task);
                worker_of[task] += worker + 1;
                global_counter{done}.raise(me);
            }
        });
    }
};

TEST_F(QueueSchedule, DealsEachTaskOnceAndLetsItWaitForEarlierOnes) {
    // With more workers than SMs, a fixed deal would wait for blocks that cannot start.
    for (const auto [tasks, workers] :
         {position{0, 3}, {1, 3}, {50, 1}, {simulated ? 50 : 9000, simulated ? 20 : 8000}}) {
        const device_buffer<int> counters(std::vector<int>(2)), worker_of{std::vector<int>(tasks, -1)};
        const queue_schedule queue(counters.data(), tasks, workers);
        EXPECT_EQ(queue.workers(), std::clamp(tasks, 1, workers));
        ASSERT_TRUE(runs(chained_tasks{queue, counters.data() + 1, worker_of.data()}, queue.workers()));
        EXPECT_EQ(counters.download(), (std::vector{tasks + queue.workers(), tasks}));
        for (const int worker : worker_of.download()) ASSERT_TRUE(worker >= 0 && worker < queue.workers());
    }
}

}  // namespace
}  // namespace kittens::test

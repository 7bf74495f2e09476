#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Launch = device_test;

struct count_blocks {
    using team = warps<1, cluster_of<2>>;
    struct shared {};
    int* count;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        elect(this_block(), [&](const issuer& /*me*/) { atomic_add(count, 1); });
    }
};

TEST(LaunchRefusal, NamesTheGridAndTheRule) {
    const count_blocks kernel{nullptr};
    EXPECT_TRUE(refused(launch(kernel, {.blocks = {3}}),
                        "blocks: the grid is (3, 1, 1); x must be a multiple of the cluster size, 2"));
    EXPECT_TRUE(refused(launch(kernel, {.blocks = {2, 65536}}), "(2, 65536, 1)"));
    EXPECT_TRUE(refused(launch(kernel, {.blocks = {2, 1, 65536}}), "(2, 1, 65536)"));
    EXPECT_TRUE(refused(launch(kernel, {.blocks = {-2}}), "(-2, 1, 1)"));
}

TEST(LaunchRefusal, NamesTheDeviceWhenThereIsNoHopper) {
    int sms = 0;
    if (count_sms(sms).ok()) GTEST_SKIP() << "skipped: there is a device to run on";
    EXPECT_TRUE(refused(launch(count_blocks{nullptr}, {.blocks = {2}}), "device: ", status_code::no_device));
}

TEST_F(Launch, RunsEachBlockOnceAndNoneOfAnEmptyGrid) {
    ASSERT_GT(sms, 0);
    for (const grid_index blocks : {grid_index{0}, {2, 0}, {2, 1, 0}, {2}, {4 * sms, 2, 3}}) {
        const device_buffer<int> count(std::vector<int>{0});
        ASSERT_TRUE(completed(launch(count_blocks{count.data()}, {.blocks = blocks})));
        EXPECT_EQ(count.download()[0], blocks.x * blocks.y * blocks.z);
    }
}

/// A real `prepare` only prefetches, which a test cannot see.
struct count_preparations {
    using team = warps<3>;
    struct shared {};
    int *count, *seen;

    KITTENS_DEVICE void prepare(const issuer& /*me*/) const { atomic_add(count + this_block().index().x, 1); }
    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        atomic_add(seen, atomic_add(count + this_block().index().x, 0));
    }
};

TEST_F(Launch, PreparesOnceInEachBlockBeforeTheBody) {
    const device_buffer<int> count(std::vector<int>(2, 0)), seen(std::vector<int>{0});
    ASSERT_TRUE(runs(count_preparations{count.data(), seen.data()}, 2));
    EXPECT_EQ(count.download(), std::vector<int>(2, 1));
    EXPECT_EQ(seen.download()[0], 2 * 96);
}

struct use_first_task {
    using team = roles<producer<40>, consumers<1, 232>>;
    struct shared {};
    int* sums;

    KITTENS_DEVICE position first_task() const { return {this_block().index().x, 7}; }
    KITTENS_DEVICE void operator()(shared& /*unused*/, position first) const {
        team::run([&](const issuer& /*me*/) { atomic_add(sums + first.row, first.col); },
                  [&](warpgroup /*wg*/) { atomic_add(sums + 2, 1 + first.col); });
    }
};

TEST_F(Launch, TheFirstWarpAloneGetsTheFirstTask) {
    const device_buffer<int> sums(std::vector<int>(3, 0));
    ASSERT_TRUE(runs(use_first_task{sums.data()}, 2));
    EXPECT_EQ(sums.download(), (std::vector{7, 7, 2 * 128}));
}

struct use_all_shared_memory {
    using team = warps<1>;
    static constexpr int size = max_shared_bytes / 4;
    struct shared {
        shared_vector<int, size> values;
    };
    int* out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const int lane = this_warp().thread();
        s.values.set(size - 1 - lane, lane);
        sync(this_warp());
        out[lane] = s.values.get(size - 32 + lane);
    }
};

TEST_F(Launch, GivesABlockAllOfItsSharedMemory) {
    const device_buffer<int> out(32);
    ASSERT_TRUE(runs(use_all_shared_memory{out.data()}));
    const std::vector<int> seen = out.download();
    for (int lane = 0; lane < 32; ++lane) ASSERT_EQ(seen[lane], 31 - lane);
}

/// Lets its successor start at once, and dawdles before it writes what that will read.
struct slow_increment {
    using team = warps<1>;
    struct shared {};
    const int* in;
    int *out, *busywork;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        allow_dependent_launch();
        elect(this_block(), [&](const issuer& /*me*/) {
            const int value = *in;
            while (atomic_add(busywork, 1) % 100 != 99) {
            }
            *out = value + 1;
        });
    }
};

TEST_F(Launch, ADependentLaunchSeesItsPredecessorsOutput) {
    constexpr int launches = 20;
    const device_buffer<int> chain(std::vector<int>(launches + 1, 0)), busywork(std::vector<int>{0});
    for (int index = 0; index < launches; ++index) {
        const slow_increment kernel{chain.data() + index, chain.data() + index + 1, busywork.data()};
        ASSERT_TRUE(succeeded(launch(kernel, {.blocks = {1}, .dependent = true})));
    }
    ASSERT_TRUE(succeeded(synchronize()));
    EXPECT_EQ(chain.download().back(), launches);
}

/// Reads a constant before the previous launch has ended, and that launch's result after.
struct early_sum {
    using team = warps<1>;
    struct shared {};
    static constexpr bool starts_early = true;
    const int *constant, *in;
    int* out;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        const int addend = *constant;
        wait_for_prior_launch();
        elect(this_block(), [&](const issuer& /*me*/) { *out = *in + addend; });
    }
};

TEST_F(Launch, AKernelThatStartsEarlySeesItsPredecessorsOutputAfterItsWait) {
    const device_buffer<int> chain(std::vector<int>{5, 0, 0}), constant(std::vector<int>{100});
    const device_buffer<int> busywork(std::vector<int>{0});
    ASSERT_TRUE(succeeded(launch(slow_increment{chain.data(), chain.data() + 1, busywork.data()})));
    const early_sum second{constant.data(), chain.data() + 1, chain.data() + 2};
    ASSERT_TRUE(completed(launch(second, {.blocks = {1}, .dependent = true})));
    EXPECT_EQ(chain.download().back(), 106);
}

TEST_F(Launch, AStreamHasRoomForClustersOfEverySizeUpToItsSms) {
    stream_capacity capacity;
    ASSERT_TRUE(succeeded(query_capacity(nullptr, capacity)));
    EXPECT_EQ(capacity.sms, sms);
    EXPECT_EQ(capacity.clusters[1], sms);
    for (int size = 2; size <= 8; ++size) {
        EXPECT_LE(capacity.clusters[size], sms / size);
        EXPECT_GE(capacity.clusters[size], sms / size * 3 / 4) << "clusters of " << size;
    }
}

}  // namespace
}  // namespace kittens::test

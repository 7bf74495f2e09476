#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Scope = device_test;

struct identify {
    using team = warps<8, cluster_of<2>>;
    struct shared {};
    static constexpr int facts = 16;
    int* out;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        const warp mine = this_warp();
        const warpgroup group = this_warpgroup();
        const grid_index at = this_block().index(), grid = this_block().grid();
        int* next = out + facts * (((at.z * grid.y + at.y) * grid.x + at.x) * 256 + this_block().thread());
        const int known[facts] = {mine.index(),
                                  mine.thread(),
                                  mine.threads(),
                                  group.index(),
                                  group.thread(),
                                  group.threads(),
                                  group.my_warp().index(),
                                  this_block().threads(),
                                  this_cluster().rank(),
                                  this_cluster().size(),
                                  at.x,
                                  at.y,
                                  at.z,
                                  grid.x,
                                  grid.y,
                                  grid.z};
        for (const int fact : known) *next++ = fact;
    }
};

TEST_F(Scope, EveryThreadKnowsItsPlace) {
    std::vector<int> expected;
    for (int block = 0; block < 4 * 2 * 3; ++block) {
        for (int thread = 0; thread < 256; ++thread) {
            expected.insert(expected.end(), {thread / 32, thread % 32, 32, thread / 128, thread % 128, 128, thread / 32,
                                             256, block % 2, 2, block % 4, block / 4 % 2, block / 8, 4, 2, 3});
        }
    }
    const device_buffer<int> out(expected.size());
    ASSERT_TRUE(completed(launch(identify{out.data()}, {.blocks = {4, 2, 3}})));
    EXPECT_EQ(out.download(), expected);
}

/// In each step, every thread takes the value of the one 33 places on in its scope. Scopes take different numbers of
/// steps, so a sync that joined two of them would hang.
template <class Group>
struct rotate {
    using team = warps<32>;
    struct shared {
        shared_vector<int, 1024> values;
    };
    int* out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const auto group = this_scope<Group>();
        const int me = this_block().thread(), first = me - group.thread();
        int value = me;
        for (int step = 0; step < 2 + first / group.threads() % 3; ++step) {
            s.values.set(me, value);
            sync(group);
            value = s.values.get(first + (group.thread() + 33) % group.threads());
            sync(group);
        }
        out[me] = value;
    }
};

template <class Group>
void check_sync(int threads) {
    std::vector<int> expected(1024);
    for (int me = 0; me < 1024; ++me)
        expected[me] = me / threads * threads + (me + 33 * (2 + me / threads % 3)) % threads;
    const device_buffer<int> out(1024);
    ASSERT_TRUE(runs(rotate<Group>{out.data()}));
    EXPECT_EQ(out.download(), expected);
}

TEST_F(Scope, SyncJoinsAWarp) { check_sync<warp>(32); }
TEST_F(Scope, SyncJoinsEachOfEightWarpgroups) { check_sync<warpgroup>(128); }
TEST_F(Scope, SyncJoinsABlock) { check_sync<block>(1024); }

struct pass_around_cluster {
    using team = warps<1, cluster_of<8>>;
    struct shared {};
    int *scratch, *out;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        const int me = 32 * this_cluster().rank() + this_warp().thread();
        scratch[me] = me;
        sync(this_cluster());
        out[me] = scratch[255 - me];
    }
};

TEST_F(Scope, SyncJoinsACluster) {
    const device_buffer<int> scratch(256), out(256);
    ASSERT_TRUE(runs(pass_around_cluster{scratch.data(), out.data()}));
    const std::vector<int> seen = out.download();
    for (int me = 0; me < 256; ++me) ASSERT_EQ(seen[me], 255 - me);
}

struct vote {
    using team = warps<2>;
    struct shared {};
    int* out;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        out[this_block().thread()] = any(this_warp(), this_block().thread() == 45) ? 1 : 0;
    }
};

TEST_F(Scope, AnyReachesOnlyItsOwnWarp) {
    const device_buffer<int> out(64);
    ASSERT_TRUE(runs(vote{out.data()}));
    const std::vector<int> seen = out.download();
    for (int thread = 0; thread < 64; ++thread) ASSERT_EQ(seen[thread], thread / 32);
}

}  // namespace
}  // namespace kittens::test

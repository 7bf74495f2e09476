#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Semaphore = device_test;

constexpr int rounds = 5;

/// In each round, three warps each post a number and the fourth adds them up.
struct collect_from_warps {
    using team = warps<4>;
    struct shared {
        shared_vector<int, 3> posts;
        semaphore<3> posted{"posted"};
        semaphore<> taken{"taken"};
    };
    int* sums;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warp mine = this_warp();
        elect(mine, [&](const issuer& me) {
            for (int round = 0; round < rounds; ++round) {
                if (mine.index() < 3) {
                    s.posts.set(mine.index(), (round + 1) << 4 * mine.index());
                    s.posted.arrive(me);
                    s.taken.wait(round);
                } else {
                    s.posted.wait(round);
                    sums[round] = s.posts.get(0) + s.posts.get(1) + s.posts.get(2);
                    s.taken.arrive(me);
                }
            }
        });
    }
};

TEST_F(Semaphore, ARoundEndsAfterEveryArrival) {
    const device_buffer<int> sums(rounds);
    ASSERT_TRUE(runs(collect_from_warps{sums.data()}));
    EXPECT_EQ(sums.download(), (std::vector<int>{0x111, 0x222, 0x333, 0x444, 0x555}));
}

/// Two warps each expect and load one half.
struct expect_twice {
    using team = warps<2>;
    using half = shared_vector<int, 32>;
    struct shared {
        half halves[2];
        semaphore<2> landed{"landed"};
    };
    const int* in;
    int* out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warp mine = this_warp();
        elect(mine, [&](const issuer& me) {
            s.landed.expect_bytes(me, half::bytes);
            tma::load(me, s.halves[mine.index()], in + 32 * mine.index(), s.landed);
        });
        s.landed.wait(0);
        out[32 * (1 - mine.index()) + mine.thread()] = s.halves[1 - mine.index()].get(mine.thread());
    }
};

TEST_F(Semaphore, ExpectedBytesAddUp) {
    const std::vector<int> values = random_integers<int>(64, 1, 1000);
    const device_buffer<int> in(values), out(64);
    ASSERT_TRUE(runs(expect_twice{in.data(), out.data()}));
    EXPECT_EQ(out.download(), values);
}

/// In each round, every block hands its tile to the next.
struct pass_around {
    using team = warps<4, cluster_of<4>>;
    struct shared {
        shared_tile<float, 64, 8> inbox;
        semaphore<> delivered{"delivered"}, read{"read"};
    };
    global_view<float, 2> in, out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup mine = this_warpgroup();
        const int rank = this_cluster().rank();
        const peer next{(rank + 1) % 4}, previous{(rank + 3) % 4};
        // Racecheck takes no order from an arrival in another block.
        const auto meet = [] { detail::for_racecheck ? sync(this_cluster()) : sync(this_block()); };
        reg_tile<float, 64, 8> tile;
        load(mine, tile, in.at({64 * rank, 0}));
        for (int round = 0; round < rounds; ++round) {
            store(mine, in_peer(s.inbox, next), tile);
            meet();
            elect(mine, [&](const issuer& me) { s.delivered.arrive(me, next); });
            s.delivered.wait(this_cluster(), round);
            load(mine, tile, s.inbox);
            meet();
            elect(mine, [&](const issuer& me) { s.read.arrive(me, previous); });
            s.read.wait(this_cluster(), round);
        }
        store(mine, out.at({64 * rank, 0}), tile);
        sync(this_cluster());
    }
};

TEST_F(Semaphore, PublishesWritesAcrossACluster) {
    const matrix values = integer_matrix(256, 8, 2, 1000);
    const device_matrix<float> in(values), out(256, 8);
    ASSERT_TRUE(runs(pass_around{in.view(), out.view()}));
    const matrix expected = tabulate(256, 8, [&](int row, int col) { return values((row + 192 * rounds) % 256, col); });
    EXPECT_TRUE(same(out.download(), expected));
}

}  // namespace
}  // namespace kittens::test

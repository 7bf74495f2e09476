#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using TmaInCluster = device_test;

using cluster_tile = shared_tile<bf16, 16, 128>;

/// Block 1 loads for the blocks in `ranks`, which need not include it.
struct multicast_tile {
    using team = warps<2, cluster_of<4>>;
    struct shared {
        cluster_tile tile;
        semaphore<> landed{"landed"};
    };
    tensor_map<cluster_tile> map;
    uint16_t ranks;
    global_view<bf16, 2> out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const int rank = this_cluster().rank();
        const bool receives = (ranks >> rank & 1) != 0;
        elect(this_block(), [&](const issuer& me) {
            if (receives) s.landed.expect_bytes(me, cluster_tile::bytes);
            if (rank == 1) tma::multicast(me, s.tile, map.at({0, 0}, cache_hint::evict_first), s.landed, ranks);
        });
        if (receives) {
            s.landed.wait(0);
            get_elements(out.at({16 * rank, 0}), s.tile);
        }
        sync(this_cluster());
    }
};

TEST_F(TmaInCluster, MulticastReachesTheChosenBlocks) {
    const matrix values = integer_matrix(13, 120, 1), tile = window_of(values, {0, 0}, 16, 128);
    const device_matrix<bf16> in(values);
    for (const uint16_t ranks : {0b1111, 0b0110, 0b1001}) {
        const device_matrix<bf16> out(64, 128);
        ASSERT_TRUE(runs(multicast_tile{map_for<cluster_tile>(in.view()), ranks, out.view()}));
        const matrix expected = tabulate(64, 128, [&](int row, int col) {
            return (ranks >> row / 16 & 1) != 0 ? tile(row % 16, col) : not_written;
        });
        EXPECT_TRUE(same(out.download(), expected)) << "ranks " << ranks;
    }
}

/// Each block sends its tile to the next. Either of the two may be the one to expect the bytes.
struct send_to_next {
    using team = warps<2, cluster_of<3>>;
    struct shared {
        cluster_tile mine, received;
        semaphore<> landed{"landed"};
    };
    bool sender_expects;
    global_view<bf16, 2> in, out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const int rank = this_cluster().rank();
        const peer next{(rank + 1) % 3};
        set_elements(s.mine, in.at({16 * rank, 0}));
        elect(this_block(), [&](const issuer& me) {
            if (sender_expects) {
                s.landed.expect_bytes(me, cluster_tile::bytes, next);
            } else {
                s.landed.expect_bytes(me, cluster_tile::bytes);
            }
            tma::send(me, s.received, s.mine, s.landed, next);
        });
        s.landed.wait(this_cluster(), 0);
        get_elements(out.at({16 * rank, 0}), s.received);
        sync(this_cluster());
    }
};

TEST_F(TmaInCluster, SendCopiesATileToAPeer) {
    const matrix values = integer_matrix(48, 128, 2);
    const matrix expected = tabulate(48, 128, [&](int row, int col) { return values((row + 32) % 48, col); });
    for (const bool sender_expects : {false, true}) {
        const device_matrix<bf16> in(values), out(48, 128);
        ASSERT_TRUE(runs(send_to_next{sender_expects, in.view(), out.view()}));
        EXPECT_TRUE(same(out.download(), expected));
    }
}

}  // namespace
}  // namespace kittens::test

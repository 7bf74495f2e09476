#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Pipeline = device_test;

/// A persistent GEMM of every piece together. Its 192 accumulators fit only in the registers that the producer gives
/// up.
struct persistent_product {
    using team = roles<producer<40>, consumers<2, 232>, cluster_of<2>>;
    using a_tile = shared_tile<bf16, 256, 32>;
    using b_tile = shared_tile<bf16, 192, 32>;
    using way_out = outbox<team, fp16, 64, 2>;
    struct shared {
        ring<2, team, a_tile, multicast<b_tile>> in{"in"};
        way_out out;
    };
    tensor_map<a_tile> a;
    tensor_map<b_tile> b;
    tensor_map<way_out::tile> d;
    grid_schedule tiles;
    int depth;

    static KITTENS_DEVICE int first_row(position tile) { return 512 * tile.row + 256 * this_cluster().rank(); }

    KITTENS_DEVICE void produce(const issuer& me, shared& s) const {
        auto in = s.in.open_writer(me);
        for (const position tile : my_tiles<team>(tiles)) {
            for (int k = 0; k < depth; k += 32) in.push(a.at({first_row(tile), k}), b.at({192 * tile.col, k}));
        }
    }

    KITTENS_DEVICE void consume(warpgroup consumer, shared& s) const {
        auto in = s.in.open_reader(consumer);
        auto out = s.out.open(consumer);
        const turnstile<team> turn(consumer);
        for (const position tile : my_tiles<team>(tiles)) {
            reg_tile<float, 128, 192> sum{};
            for (int k = 0; k < depth; k += 32) {
                const auto stage = in.pop();
                const auto my_rows = subtile<128, 32>(slot<0>(stage), {consumer.index(), 0});
                turn.wait();
                const auto product = mma(consumer, sum, my_rows, transposed(slot<1>(stage)), write_mode::accumulate);
                turn.pass();
                wait(product);
                stage.release();
            }
            out.send(d.at({first_row(tile) + 128 * consumer.index(), 192 * tile.col}), sum);
        }
    }

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run([&](const issuer& me) { produce(me, s); }, [&](warpgroup consumer) { consume(consumer, s); });
    }
};

TEST_F(Pipeline, MultipliesRaggedMatrices) {
    using kernel = persistent_product;
    const int m = 600, n = 200, k = 72;
    const matrix a = integer_matrix(m, k, 1, 4), b = integer_matrix(n, k, 2, 4);
    const device_matrix<bf16> left(a), right(b);
    const device_matrix<fp16> out(m, n);
    const grid_schedule tiles(ceil_div(m, 512), ceil_div(n, 192), 3);
    ASSERT_TRUE(runs(kernel{map_for<kernel::a_tile>(left.view()), map_for<kernel::b_tile>(right.view()),
                            map_for<kernel::way_out::tile>(out.view()), tiles, k},
                     2 * tiles.workers()));
    EXPECT_TRUE(same(out.download(), product_of(a, transpose_of(b))));
}

}  // namespace
}  // namespace kittens::test

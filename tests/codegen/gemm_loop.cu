// A ring, a turnstile and an outbox cost only the instructions that a hand-written GEMM has.
//
// ptx: 4 wgmma.mma_async.sync.aligned.m64n256k32.f32.e4m3.e4m3
// ptx: 1 wgmma.commit_group
// ptx: 1 wgmma.wait_group
// ptx: 1 mbarrier.arrive.expect_tx
// ptx: 2 cp.async.bulk.tensor.2d.shared::cluster
// ptx: 1 multicast::cluster
// ptx: 16 stmatrix.sync.aligned.m8n8.x4
// ptx: 4 cp.async.bulk.tensor.2d.global
// ptx: 1 setmaxnreg.dec.sync.aligned.u32 40
// ptx: 1 setmaxnreg.inc.sync.aligned.u32 232
// ptx: 0 \.local|call|trap|ld\.shared|ld\.global|div\.|rem\.
// ptx: 0 %clock|%globaltimer|st\.global
// sass: 4 QGMMA.64x256x32
// sass: 1 WARPGROUP.DEPBAR
// sass: 2 UTMALDG
// sass: 4 UTMASTG
// sass: 2 USETMAXREG
// sass: 0 STL|LDL|CALL
#include <kittens/kittens.cuh>

namespace kittens::test::gemm_loop {

struct kernel {
    using team = roles<producer<40>, consumers<2, 232>, cluster_of<2>>;
    using a_tile = shared_tile<e4m3, 128, 128>;
    using b_tile = shared_tile<e4m3, 256, 128>;
    using way_out = outbox<team, bf16, 128>;
    struct shared {
        ring<4, team, a_tile, multicast<b_tile>> in{"in"};
        way_out out;
    };
    tensor_map<a_tile> a;
    tensor_map<b_tile> b;
    tensor_map<way_out::tile> d;
    grid_schedule tiles;
    int steps;

    KITTENS_DEVICE void produce(const issuer& me, shared& s) const {
        auto in = s.in.open_writer(me);
        for (const position tile : my_tiles<team>(tiles)) {
            for (int k = 0; k < steps; ++k) in.push(a.at({128 * tile.row, 128 * k}), b.at({256 * tile.col, 128 * k}));
        }
    }

    KITTENS_DEVICE void consume(warpgroup consumer, shared& s) const {
        auto in = s.in.open_reader(consumer);
        auto out = s.out.open(consumer);
        const turnstile<team> turn(consumer);
        for (const position tile : my_tiles<team>(tiles)) {
            reg_tile<float, 64, 256> sum{};
            for (int k = 0; k < steps; ++k) {
                const auto stage = in.pop();
                const auto my_rows = subtile<64, 128>(slot<0>(stage), {consumer.index(), 0});
                turn.wait();
                const auto product = mma(consumer, sum, my_rows, transposed(slot<1>(stage)), write_mode::accumulate);
                turn.pass();
                wait(product);
                stage.release_after_mma();
            }
            out.send(d.at({128 * tile.row + 64 * consumer.index(), 256 * tile.col}), sum);
        }
    }

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run([&](const issuer& me) { produce(me, s); }, [&](warpgroup consumer) { consume(consumer, s); });
    }
};

status instantiate(const kernel& arguments) { return launch(arguments); }

}  // namespace kittens::test::gemm_loop

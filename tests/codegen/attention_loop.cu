// Softmax arithmetic overlaps a product from registers, at one instruction for each step of the formula.
//
// ptx: 4 wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16
// ptx: 8 wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16
// ptx: 1 wgmma.wait_group.sync.aligned 1
// ptx: 1 wgmma.wait_group.sync.aligned 0
// ptx: 64 ex2.approx.ftz
// ptx: 32 cvt.rn.bf16x2.f32
// ptx: 4 shfl.sync.bfly
// ptx: 4 ldmatrix.sync.aligned.m8n8.x4
// ptx: 1+ cp.async.cg.shared.global
// ptx: 0 \.local|call|trap
// sass: 12 HGMMA.64x
// sass: 2 WARPGROUP.DEPBAR
// sass: 64 MUFU.EX2
// sass: 0 STL|LDL|CALL
#include <kittens/kittens.cuh>

namespace kittens::test::attention_loop {

struct kernel {
    using team = warps<4>;
    struct shared {
        shared_tile<bf16, 64, 64> q;
        shared_tile<bf16, 128, 64> k, v;
        shared_tile<float, 64, 64> out;
    };
    global_view<const bf16, 2> q, k, v;
    global_view<float, 2> out;
    int steps;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup group = this_warpgroup();
        load_async(group, s.q, q);
        load_async(group, s.k, k);
        load_async(group, s.v, v);
        wait_for_loads(group);

        reg_tile<bf16, 64, 64> queries;
        reg_tile<bf16, 64, 128> weights{};
        reg_tile<float, 64, 64> sum{};
        const auto exponential = [](float score, float largest) { return fast::exp2(score - largest); };
        load(group, queries, s.q);
        for (int step = 0; step < steps; ++step) {
            reg_tile<float, 64, 128> scores;
            const auto scoring = mma(group, scores, queries, transposed(s.k), write_mode::overwrite);
            const auto summing = mma(group, sum, weights, s.v, write_mode::accumulate);
            wait<1>(scoring);
            map(scores, exponential, scores, reduce_rows(group, scores, maximum{}));
            wait(summing);
            weights = convert<bf16>(group, scores);
        }
        store(group, s.out, sum);
        sync(group);
        store(group, out, s.out);
    }
};

status instantiate(const kernel& arguments) { return launch(arguments); }

}  // namespace kittens::test::attention_loop

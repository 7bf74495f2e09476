// D = A * B^T in BF16: persistent, warp-specialised, in clusters of two. docs/writing-a-kernel.md walks through it.
#include "support/gemm_driver.cuh"

using namespace kittens;

struct gemm_kernel {
    using team = roles<producer<40>, consumers<2, 232>, cluster_of<2>>;
    using a_tile = shared_tile<bf16, 128, 64>;
    using b_tile = shared_tile<bf16, 256, 64>;
    using d_outbox = outbox<team, bf16, 64, 2>;

    struct shared {
        ring<4, team, a_tile, multicast<b_tile>> in{"in"};
        d_outbox out;
    };

    tensor_map<a_tile> a;
    tensor_map<b_tile> b;
    tensor_map<d_outbox::tile> d;
    grid_schedule tiles;  // of 256 by 256, one for each cluster
    int steps;

    KITTENS_DEVICE void operator()(shared& memory) const {
        team::run([&](const issuer& me) { produce(me, memory); }, [&](warpgroup wg) { consume(wg, memory); });
    }

    static KITTENS_DEVICE int first_row(position tile) { return 256 * tile.row + 128 * this_cluster().rank(); }

    KITTENS_DEVICE void produce(const issuer& me, shared& memory) const {
        auto in = memory.in.open_writer(me);
        for (const position tile : my_tiles<team>(tiles)) {
            for (int k = 0; k < steps; ++k) in.push(a.at({first_row(tile), 64 * k}), b.at({256 * tile.col, 64 * k}));
        }
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        auto in = memory.in.open_reader(wg);
        auto out = memory.out.open(wg);
        reg_tile<float, 64, 256> sum;
        const auto start = [&](const auto& stage, write_mode mode) {
            return mma(wg, sum, subtile<64, 64>(slot<0>(stage), {wg.index(), 0}), transposed(slot<1>(stage)), mode);
        };
        for (const position tile : my_tiles<team>(tiles)) {
            auto stage = in.pop();
            auto running = start(stage, write_mode::overwrite);
            for (int k = 1; k < steps; ++k) {
                auto next = in.pop();
                const auto newer = start(next, write_mode::accumulate);
                wait<1>(running);  // the tensor cores go straight on to the newer product
                stage.release_after_mma();
                stage = std::move(next), running = newer;
            }
            wait(running);
            stage.release_after_mma();
            out.send(d.at({first_row(tile) + 64 * wg.index(), 256 * tile.col}), sum);
        }
    }
};

/// Starts d[M, N] = a[M, K] * b[N, K]^T. The caller sees to it that the shapes agree.
status start_gemm(global_view<const bf16, 2> a, global_view<const bf16, 2> b, global_view<bf16, 2> d) {
    int sms = 0;
    gemm_kernel kernel{};
    KITTENS_TRY(count_sms(sms));
    KITTENS_TRY(make_tensor_map("a", kernel.a, a));
    KITTENS_TRY(make_tensor_map("b", kernel.b, b));
    KITTENS_TRY(make_tensor_map("d", kernel.d, d));
    const int rows = ceil_div<int>(d.extents[0], 256), cols = ceil_div<int>(d.extents[1], 256);
    kernel.tiles = grid_schedule(rows, cols, ceil_div(sms, 2), /*band=*/8);
    kernel.steps = ceil_div<int>(a.extents[1], 64);
    return launch(kernel, {.blocks = {2 * kernel.tiles.workers()}});
}

int main() { return example::drive_gemm(start_gemm); }

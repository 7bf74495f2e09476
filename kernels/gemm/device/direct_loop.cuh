// A GEMM consumer that leaves its sums in the tensor cores for all of K.
#pragma once

#include <kittens/kernels/gemm/device/work.cuh>

namespace kittens::kernels {

template <class Kernel>
KITTENS_DEVICE void multiply_directly(const Kernel& kernel, warpgroup wg, typename Kernel::shared& memory) {
    using d_type = typename Kernel::d_type;
    constexpr int results = Kernel::paired ? 1 : Kernel::parts;
    // Narrowed, a tile's results fit beside the next tile's sums, and leave while the tensor cores work on those.
    constexpr bool defers = sizeof(d_type) < 4;
    auto in = memory.in.open_reader(wg);
    auto out = memory.out.open(wg);
    const float tensor_scale = kernel.tensor_scale();
    reg_tile<float, 64, Kernel::tile_n> sums;
    reg_tile<d_type, 64, Kernel::part_n> held[results];
    bool holding = false;

    const auto start = [&](const auto& stage, write_mode mode) {
        return mma(wg, sums, Kernel::left_of(stage, wg), Kernel::right_of(stage), mode);
    };
    for (typename Kernel::walk list(kernel.work); !list.empty(); ++list) {
        const gemm_tile& tile = *list;
        auto stage = in.pop();
        auto running = start(stage, write_mode::overwrite);
        const auto step = [&] {
            const auto spent = std::move(stage);
            stage = in.pop();
            const auto earlier = running;
            running = start(stage, write_mode::accumulate);
            wait<1>(earlier);
            spent.release_after_mma();
        };
        if (holding) out.send(held[0]);
        KITTENS_ROLLED
        for (int done = 1; done < tile.steps; ++done) {
            step();
            // The first part needs some time to clear the relay.
            if (results == 2 && holding && done == 2) out.send(held[results - 1]);
        }
        if (results == 2 && holding && tile.steps <= 2) out.send(held[results - 1]);
        wait(running);
        stage.release_after_mma();

        typename Kernel::part_tile parts[Kernel::parts];
        KITTENS_UNROLL
        for (int part = 0; part < Kernel::parts; ++part) parts[part] = columns<Kernel::part_n>(sums, part);
        if (!Kernel::collect(wg, memory, parts[0], tile)) continue;
        KITTENS_UNROLL
        for (int part = 0; part < results; ++part) {
            kernel.finish(wg, parts, part, tile, tensor_scale);
            held[part] = convert<d_type>(wg, parts[part]);
            if constexpr (!defers) out.send(held[part]);
        }
        holding = defers;
    }
    KITTENS_UNROLL
    for (int part = 0; part < results; ++part) {
        if (holding) out.send(held[part]);
    }
}

}  // namespace kittens::kernels

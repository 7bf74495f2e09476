// A GEMM consumer that moves its FP8 sums to FP32 after every step.
//
// One consumer's product runs while the other promotes its last one. That keeps the tensor cores busy only if nothing
// else lies between a wait and the next product, so all other work is fenced into a product's shadow.
#pragma once

#include <kittens/kernels/gemm/device/work.cuh>

namespace kittens::kernels {

template <class Kernel>
KITTENS_DEVICE void multiply_promoting(const Kernel& kernel, warpgroup wg, typename Kernel::shared& memory) {
    constexpr int parts = Kernel::parts, part_n = Kernel::part_n, last_part = parts - 1;
    // Left alone, consumers with one part fall into step and promote together; those with two stay apart.
    constexpr bool takes_turns = parts == 1;
    auto in = memory.in.open_reader(wg);
    auto out = memory.out.open(wg);
    const turnstile<typename Kernel::team> turn(wg);
    typename Kernel::walk list(kernel.work);
    if (list.empty()) return;

    const float tensor_scale = kernel.tensor_scale();
    typename Kernel::part_tile sums[parts], product, scales[parts];
    const auto& fixed_scales = scales;
    const auto clear = [&](int part) {
        fill(sums[part], 0);
        schedule_fence(sums[part]);  // sums known to be zero would share the running product's registers
    };
    KITTENS_UNROLL
    for (int part = 0; part < parts; ++part) clear(part);
    auto stage = in.pop();
    auto left = Kernel::left_of(stage, wg);
    auto right = Kernel::right_of(stage);

    const auto start = [&](int part) {
        if constexpr (takes_turns) turn.wait();
        const auto running =
            mma(wg, product, left, subtile<Kernel::tile_k, part_n>(right, {0, part}), write_mode::overwrite);
        if constexpr (takes_turns) turn.pass();
        schedule_fence();
        return running;
    };
    const auto read_scales = [&](int part) {
        if constexpr (Kernel::has_scales) {
            col_vector<64> row_scales;
            load(wg, row_scales, slot<Kernel::a_scale_slot>(stage), 64 * wg.index());
            const auto scale = [&](float row_scale, position at) {
                return row_scale * slot<Kernel::b_scale_slot>(stage).get((part * part_n + at.col) / Kernel::group_n);
            };
            map(scales[part], scale, row_scales, coordinates(wg));
        } else {
            fill(scales[part], 1);
        }
    };
    const auto promote = [&](int part) {
        const auto add_scaled = [](float sum, float value, float scale) { return sum + value * scale; };
        map(sums[part], add_scaled, sums[part], product, scales[part]);
    };
    const auto send = [&](const gemm_tile& tile, int part) {
        if (Kernel::collect(wg, memory, sums[part], tile)) {
            kernel.finish(wg, sums, part, tile, tensor_scale);
            out.send(sums[part]);
        }
        clear(part);
        if constexpr (Kernel::paired) clear(1);
    };

    auto running = start(0);
    const auto begin_step = [&] {
        if constexpr (parts == 2) {
            read_scales(0);
            read_scales(1);
            schedule_fence(fixed_scales[0], fixed_scales[1]);
            wait(running);
            promote(0);
            running = start(1);
        }
    };
    const auto end_step = [&] {
        if constexpr (parts == 1) read_scales(0);
        const auto spent = std::move(stage);
        stage = in.pop();
        left = Kernel::left_of(stage, wg), right = Kernel::right_of(stage);
        schedule_fence(left, right, fixed_scales[last_part]);
        wait(running);
        promote(last_part);
        running = start(0);
        spent.release_after_mma();
    };

    // A tile's two parts leave a whole step apart, which gives the first time to clear the relay.
    begin_step();
    gemm_tile tile;
    while (true) {
        tile = *list;
        KITTENS_ROLLED
        for (int steps_left = tile.steps - 1; steps_left > 0; --steps_left) {
            end_step();
            begin_step();
        }
        if constexpr (parts == 2 && !Kernel::paired) send(tile, 0);
        if ((++list).empty()) break;
        end_step();
        if constexpr (Kernel::paired) send(tile, 0);
        begin_step();
        if constexpr (!Kernel::paired) send(tile, last_part);
    }
    if constexpr (parts == 1) read_scales(0);
    wait(running);
    stage.release_after_mma();
    promote(last_part);
    send(tile, Kernel::paired ? 0 : last_part);
}

}  // namespace kittens::kernels

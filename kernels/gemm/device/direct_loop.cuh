// A GEMM consumer that leaves its sums in the tensor cores for all of K.
#pragma once

#include <kittens/kernels/gemm/device/operands.cuh>

namespace kittens::kernels {

/// Zeroes what a step holds of other groups along K, in both operands, as it may be NaN. All consumers call it.
template <gemm_key Key, class Stage>
KITTENS_DEVICE void trim_step(warpgroup wg, const Stage& stage, const gemm_kind& kind, column_range keep) {
    using tiles = operand_tiles<Key>;
    constexpr int consumers = consumers_of(Key.config);
    if (keep.begin <= 0 && keep.end >= 64) return;
    if (wg.index() == 0) {
        with_answer<transposes_a(Key)>(kind.a_transposed, [&](auto flag) {
            trim(wg, tiles::template a_of<input_form<bf16, bf16, decltype(flag)::value, false>>(stage), keep);
        });
    }
    if (wg.index() == consumers - 1) {
        with_answer<transposes_b(Key)>(kind.b_transposed, [&](auto flag) {
            trim(wg, tiles::template b_of<input_form<bf16, bf16, false, decltype(flag)::value>>(stage), keep);
        });
    }
    publish(wg.my_warp());
    named_barrier<0, 4 * consumers>::sync(wg);
}

/// A tile's results stay in registers, narrowed, and leave while the tensor cores work on the next tile. So its steps
/// come in runs, with anything but products between the runs, and only the loop over one run exists for each form.
template <gemm_key Key, class Tiles, class Reader, class Results>
KITTENS_DEVICE void multiply_directly(warpgroup wg, const gemm_operands& given, Tiles& tiles, Reader& in,
                                      Results& out) {
    using operands = operand_tiles<Key>;
    constexpr bool may_trim = size_of(Key.kind.a) == 2;
    // The first part needs some time to clear the staging buffer.
    constexpr int second_part_after = Results::parts == 2 ? 3 : 1;
    const bool gathers = given.a_rows != nullptr, trims = may_trim && given.trims;
    reg_tile<float, 64, sum_cols(Key.config)> sums;

    for (const gemm_tile& tile : tiles) {
        const int steps = tile.steps;
        auto stage = in.pop();
        in_flight<decltype(sums)> running{};
        KITTENS_ROLLED
        for (int step = 0;;) {
            if (gathers) publish(wg.my_warp());
            if constexpr (may_trim) {
                const int k = tile.first_k + 64 * step;
                if (trims) trim_step<Key>(wg, stage, given.kind, {tile.begin_k - k, tile.end_k - k});
            }
            const int end = gathers || trims || step == 0             ? step + 1
                            : step < second_part_after && out.holds() ? clamp(steps, 1, second_part_after)
                                                                      : steps;
            with_input_form<Key>(given.kind, [&]<class Form>(Form /*form*/) {
                KITTENS_ROLLED
                while (true) {
                    const auto earlier = running;
                    running = mma(wg, sums, operands::template left_of<Form>(stage, wg),
                                  operands::template right_of<Form>(stage),
                                  step == 0 ? write_mode::overwrite : write_mode::accumulate);
                    if (step > 0) {
                        wait<1>(in_flight<decltype(sums)>{&sums, nullptr, earlier.mark});
                        stage.previous().release_after_mma();
                    }
                    if (++step == end) break;
                    stage = in.pop();
                }
            });
            if (step == 1) out.send_held(0);
            if (Results::parts == 2 && step == clamp(steps, 1, second_part_after)) out.send_held(1);
            if (step == steps) break;
            stage = in.pop();
        }
        wait(running);
        stage.release_after_mma();
        out.finish(sums, tile, 0);
    }
    KITTENS_UNROLL
    for (int part = 0; part < Results::parts; ++part) out.send_held(part);
}

}  // namespace kittens::kernels

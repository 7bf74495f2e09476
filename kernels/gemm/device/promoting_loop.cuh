// A GEMM consumer that moves its FP8 sums to FP32 after every step (promotion).
//
// One consumer's product runs while the other promotes its last one. That keeps the tensor cores busy only if nothing
// else lies between a wait and the next product, so all other work is fenced into a product's shadow.
#pragma once

#include <kittens/kernels/gemm/device/operands.cuh>

namespace kittens::kernels {

/// Sets each element of a part of the sums' shape to the product of its two scales in this stage.
template <gemm_key Key, int Cols, class Stage>
KITTENS_DEVICE void read_scales(warpgroup wg, reg_tile<float, 64, Cols>& scales, const Stage& stage, int first_col) {
    constexpr int scale_n = operand_tiles<Key>::scale_n;
    if constexpr (!scales_each_step(Key.kind)) {
        fill(scales, 1);
    } else if constexpr (Key.config.swap != 0) {
        row_vector<Cols> of_a;
        load(wg, of_a, slot<a_scale_slot>(stage), first_col);
        const auto scale = [&](float a, position at) {
            return a * slot<b_scale_slot>(stage).get(64 * wg.index() / scale_n + (scale_n == 1 ? at.row : 0));
        };
        map(scales, scale, of_a, coordinates(wg));
    } else {
        col_vector<64> of_a;
        load(wg, of_a, slot<a_scale_slot>(stage), 64 * wg.index());
        const auto scale = [&](float a, position at) {
            return a * slot<b_scale_slot>(stage).get((first_col + at.col) / scale_n);
        };
        map(scales, scale, of_a, coordinates(wg));
    }
}

template <gemm_key Key, class Team, class Tiles, class Reader, class Results>
KITTENS_DEVICE void multiply_promoting(warpgroup wg, const gemm_operands& given, Tiles& tiles, Reader& in,
                                       Results& out) {
    using operands = operand_tiles<Key>;
    using usual_form = input_form<element_of<Key.kind.a>, element_of<Key.kind.b>>;
    constexpr int cols = sum_cols(Key.config), part_n = part_cols(cols), parts = cols / part_n, last_part = parts - 1;
    // Left alone, consumers with one part fall into step and promote together; those with two stay apart. So only the
    // former play ping-pong.
    constexpr bool takes_turns = parts == 1;
    // Two parts of fine scales do not fit in registers, so there each is read as it is used.
    constexpr bool reads_ahead = parts == 1 || Key.kind.summing != gemm_summing::fine;
    const turnstile<Team> turn(wg);
    auto tile = tiles.pop();
    if (!tile) return tile.release();

    reg_tile<float, 64, part_n> sums[parts], product, scales[parts];
    const auto& fixed_scales = scales;
    const auto clear = [&](int part) {
        fill(sums[part], 0);
        schedule_fence(sums[part]);  // sums known to be zero would share the running product's registers
    };
    KITTENS_UNROLL
    for (int part = 0; part < parts; ++part) clear(part);
    const bool gathers = given.a_rows != nullptr;
    const auto pop = [&](bool is_gathered) {
        auto popped = in.pop();
        if (is_gathered) publish(wg.my_warp());
        return popped;
    };
    auto stage = pop(gathers);

    const auto start = [&](int part) {
        in_flight<decltype(product)> started{};
        if constexpr (takes_turns) turn.wait();
        with_input_form<Key>(given.kind, [&]<class Form>(Form /*form*/) {
            const auto right = subtile<step_bytes, part_n>(operands::template right_of<Form>(stage), {0, part});
            started = mma(wg, product, operands::template left_of<Form>(stage, wg), right, write_mode::overwrite);
        });
        if constexpr (takes_turns) turn.pass();
        schedule_fence();
        return in_flight<decltype(product)>{&product, nullptr, started.mark};
    };
    const auto promote = [&](int part, [[maybe_unused]] const auto& from) {
        if constexpr (!reads_ahead) read_scales<Key>(wg, scales[part], from, part * part_n);
        const auto add_scaled = [](float sum, float value, float scale) { return fmaf(value, scale, sum); };
        map(sums[part], add_scaled, sums[part], product, scales[part]);
    };
    // Left to itself the compiler would call this, and ptxas then serialises the products.
    const auto finish = [&](int part, bool is_overlapped) __attribute__((always_inline)) {
        if constexpr (Key.paired && parts == 2) {
            reg_tile<float, 64, cols> both;
            set_columns(both, 0, sums[0]), set_columns(both, 1, sums[1]);
            out.finish(both, *tile, 0, is_overlapped);
            clear(1);
        } else {
            out.finish(sums[part], *tile, part, is_overlapped);
        }
        clear(part);
    };

    in_flight<decltype(product)> running{};
    const auto begin_step = [&] {
        if constexpr (parts == 2) {
            if constexpr (reads_ahead) {
                read_scales<Key>(wg, scales[0], stage, 0);
                read_scales<Key>(wg, scales[1], stage, part_n);
                schedule_fence(fixed_scales[0], fixed_scales[1]);
            }
            wait(running);
            promote(0, stage);
            running = start(1);
        }
    };
    const auto end_step = [&](bool has_next, bool is_gathered) {
        if constexpr (parts == 1) read_scales<Key>(wg, scales[0], stage, 0);
        const auto spent = std::move(stage);
        if (has_next) {
            stage = pop(is_gathered);
            const auto left = operands::template left_of<usual_form>(stage, wg);
            const auto right = operands::template right_of<usual_form>(stage);
            if constexpr (reads_ahead) schedule_fence(left, right, fixed_scales[last_part]);
        }
        wait(running);
        promote(last_part, spent);
        if (has_next) running = start(0);
        spent.release_after_mma();
    };

    const auto run_steps = [&](bool is_gathered) {
        KITTENS_ROLLED
        for (int left = tile->steps - 1; left > 0; --left) end_step(true, is_gathered), begin_step();
    };

    // From one tile to the next a product is always running, but not after the last tile or a divided one.
    while (true) {
        running = start(0);
        begin_step();
        while (true) {
            // Two loops, as a branch around the fence would lie on the way from one product to the next.
            gathers ? run_steps(true) : run_steps(false);
            auto next = tiles.pop();
            if (!next || Results::adds_parts(*tile)) {
                end_step(false, false);
                finish(0, false);
                if constexpr (parts == 2 && !Key.paired) finish(1, false);
                tile.release(), tile = std::move(next);
                break;
            }
            // A tile's two parts leave a whole step apart, which gives the first time to clear the staging buffer.
            if constexpr (parts == 2 && !Key.paired) finish(0, true);
            end_step(true, gathers);
            if constexpr (Key.paired) finish(0, true);
            begin_step();
            if constexpr (!Key.paired) finish(last_part, true);
            tile.release(), tile = std::move(next);
        }
        if (Key.config.stream_k == 0 || !tile) return tile.release();
        stage = pop(gathers);
    }
}

}  // namespace kittens::kernels

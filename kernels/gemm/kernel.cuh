// D = A * B^T for e4m3 inputs with 1x128 scales on A and 128x128 scales on B.
#pragma once

#include <kernels/gemm/config.cuh>
#include <kittens/kittens.cuh>

namespace kittens::detail {

template <gemm_config Config>
struct block_scaled_gemm {
    static constexpr int tile_m = Config.tile_m, tile_n = Config.tile_n, tile_k = gemm_scale_block;
    // A product needs registers beside the FP32 sums, so a wide tile is multiplied in two parts.
    static constexpr int parts = tile_n > 192 ? 2 : 1, part_n = tile_n / parts;
    // The widest groups of columns that never straddle two of B's scale blocks.
    static constexpr int scale_cols = tile_n % 128 == 0 ? 128 : tile_n & -tile_n;

    using team = roles<producer<40>, consumers<tile_m / 64, 232>, cluster_of<Config.cluster_m * Config.cluster_n>>;
    using a_tile = shared_tile<e4m3, tile_m, tile_k>;
    using b_tile = shared_tile<e4m3, tile_n, tile_k>;
    using out_relay = relay<team, bf16, Config.out_cols>;

    enum slots { a_slot, b_slot, a_scale_slot, b_scale_slot };
    struct shared {
        ring<Config.stages, team, std::conditional_t<(Config.cluster_n > 1), multicast<a_tile>, a_tile>,
             std::conditional_t<(Config.cluster_m > 1), multicast<b_tile>, b_tile>,
             std::conditional_t<Config.a_tma, shared_vector<float, tile_m>, gathered<shared_vector<float, tile_m>>>,
             gathered<shared_vector<float, tile_n / scale_cols>>>
            in{"in"};
        out_relay out;
    };

    tensor_map<a_tile> a;
    tensor_map<b_tile> b;
    tensor_map<typename out_relay::tile> d;
    tensor_map<shared_vector<float, tile_m>> a_scale_map;
    global_view<bf16, 2> d_view;
    global_view<const float, 2> a_scale, b_scale;
    grid_schedule tiles;
    int k_steps;
    int prefetch;
    cache_hint a_hint, b_hint, d_hint;

    KITTENS_DEVICE void operator()(shared& memory) const {
        allow_dependent_launch();
        team::run([&](warp loader) { produce(loader, memory); }, [&](warpgroup wg) { consume(wg, memory); },
                  [&](courier me) { deliver(me, memory); });
    }

private:
    /// The first element of this block's share of a cluster's tile.
    static KITTENS_DEVICE position corner_of(position tile) {
        const int rank = team::cluster_size > 1 ? this_cluster().rank() : 0;
        return {(tile.row * Config.cluster_m + (Config.cluster_m > 1 ? rank : 0)) * tile_m,
                (tile.col * Config.cluster_n + (Config.cluster_n > 1 ? rank : 0)) * tile_n};
    }

    /// Past the edge, the last scale serves: it multiplies zeros, into elements that are never stored.
    static KITTENS_DEVICE const float* scale_row(const global_view<const float, 2>& scales, int row) {
        return scales.data + clamp(row, 0, static_cast<int>(scales.extents[0]) - 1) * scales.strides[0];
    }

    KITTENS_DEVICE void produce(warp loader, shared& memory) const {
        auto in = memory.in.open_writer(loader);
        auto ahead = my_tiles<team>(tiles);
        position far = corner_of(*ahead);
        int far_k = prefetch, count = 0;
        for (const position tile : my_tiles<team>(tiles)) {
            const position at = corner_of(tile);
            const float* a_scales[tile_m / 32];
            KITTENS_UNROLL
            for (int i = 0; i < tile_m / 32; ++i) a_scales[i] = scale_row(a_scale, at.row + 32 * i + loader.thread());
            const float* b_scales = scale_row(b_scale, (at.col + loader.thread() * scale_cols) / gemm_scale_block);
            KITTENS_ROLLED
            for (int k = 0; k < k_steps; ++k) {
                const auto rows = [&] {
                    if constexpr (Config.a_tma)
                        return a_scale_map.at({k, at.row});
                    else
                        return [&](int row) { return a_scales[row / 32]; };
                }();
                in.push(a.at({at.row, k * tile_k}, a_hint), b.at({at.col, k * tile_k}, b_hint), rows,
                        [&](int /*group*/) { return b_scales; });
                b_scales += b_scale.strides[1];
                KITTENS_UNROLL
                for (int i = 0; i < tile_m / 32; ++i) a_scales[i] += a_scale.strides[1];
                if (prefetch > 0) {
                    while (far_k >= k_steps && !ahead.empty()) {
                        far_k -= k_steps;
                        far = corner_of(*++ahead);
                    }
                    ++count;
                    if (!ahead.empty())
                        elect(loader, [&](const issuer& me) {
                            if (((count + far.row / tile_m) & 15) == 0)
                                tma::prefetch(me, b.at({far.col, far_k * tile_k}));
                            if (((count + far.col / tile_n) & 7) == 0)
                                tma::prefetch(me, a.at({far.row, far_k * tile_k}));
                        });
                    sync(loader);
                    ++far_k;
                }
            }
        }
    }

    KITTENS_DEVICE void deliver(courier me, shared& memory) const {
        auto out = memory.out.open(me);
        for (const position tile : my_tiles<team>(tiles)) {
            const position at = corner_of(tile);
            const int row = at.row + 64 * me.consumer();
            if (d_view.data == nullptr) {
                out.template deliver<tile_n>(d.at({row, at.col}, d_hint));
            } else {
                out.template deliver<tile_n>(d_view.at({row, at.col}));
            }
        }
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        auto in = memory.in.open_reader(wg);
        auto out = memory.out.open(wg);
        std::conditional_t<Config.turns != 0, turnstile<team>, turnstile<roles<producer<24>, consumers<1, 240>>>> turn(
            wg);
        reg_tile<float, 64, part_n> sums[parts] = {}, product, scales[parts];

        auto stage = in.pop();
        const auto rows_of = [&] { return subtile<64, tile_k>(slot<a_slot>(stage), {wg.index(), 0}); };
        auto left = rows_of();
        auto right = transposed(slot<b_slot>(stage));

        const auto multiply = [&](int part) {
            if (Config.turns == 1 || part == 0) turn.wait();
            const auto running = mma(wg, product, left, subtile<tile_k, part_n>(right, {0, part}), mma_mode::overwrite);
            if (Config.turns == 1 || part == 0) turn.pass();
            schedule_fence();
            return running;
        };
        const auto load_scales = [&] {
            col_vector<64> row_scale;
            load(wg, row_scale, slot<a_scale_slot>(stage), 64 * wg.index());
            KITTENS_UNROLL
            for (int part = 0; part < parts; ++part) {
                const auto scale = [&](float row, position at) {
                    return row * slot<b_scale_slot>(stage).get((part * part_n + at.col) / scale_cols);
                };
                map(scales[part], scale, row_scale, coordinates(wg));
            }
        };
        const auto promote = [&](int part) {
            map(
                sums[part], [](float sum, float x, float scale) { return sum + x * scale; }, sums[part], product,
                scales[part]);
        };
        const auto send = [&](int part) {
            out.send(sums[part]);
            fill(sums[part], 0);
        };

        auto list = my_tiles<team>(tiles);
        auto running = multiply(0);
        const auto first_half = [&] {
            load_scales();
            if constexpr (parts == 2) {
                schedule_fence(scales[0], scales[1]);
                wait(running);
                promote(0);
                running = multiply(1);
            }
        };
        bool holds_result = false;
#ifdef ROT
        first_half();
#endif
        for (int k = 0;;) {
#ifndef ROT
            first_half();
#endif
            if (holds_result) send(parts - 1);
            holds_result = ++k == k_steps;
            if (holds_result) {
                if constexpr (parts == 2) send(0);
                if ((++list).empty()) break;
                k = 0;
            }
            const auto done = std::move(stage);
            stage = in.pop();
            left = rows_of(), right = transposed(slot<b_slot>(stage));
            schedule_fence(left, right, scales[parts - 1]);
            wait(running);
            if (!Config.late) done.release();
            promote(parts - 1);
            running = multiply(0);
            if (Config.late) done.release();
#ifdef ROT
            first_half();
#endif
        }
        wait(running);
        stage.release();
        promote(parts - 1);
        out.send(sums[parts - 1]);
    }
};

}  // namespace kittens::detail

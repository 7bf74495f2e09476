// D = A * B^T for e4m3 inputs with 1x128 scales on A and 128x128 scales on B.
#pragma once

#include <kernels/gemm/config.cuh>
#include <kittens/kittens.cuh>

namespace kittens::detail {

template <gemm_config Config>
struct block_scaled_gemm {
    static_assert(why_invalid(Config) == nullptr, "kittens: change the gemm_config; why_invalid(config) says how");
    static constexpr int tile_m = Config.tile_m, tile_n = Config.tile_n, tile_k = scale_block;
    static constexpr int part_n = part_cols(Config), parts = tile_n / part_n, last_part = parts - 1;
    static constexpr int group_n = scale_cols(Config);
    // Left alone, consumers with one part fall into step and promote together; those with two stay apart.
    static constexpr bool takes_turns = parts == 1;

    using team = roles<producer<40>, consumers<tile_m / 64, 232>, cluster_of<Config.cluster>>;
    using a_tile = shared_tile<e4m3, tile_m, tile_k>;
    using b_tile = shared_tile<e4m3, tile_n, tile_k>;
    using out_relay = relay<team, bf16, out_cols(Config)>;

    enum slots { a_slot, b_slot, a_scale_slot, b_scale_slot };
    struct shared {
        ring<Config.stages, team, a_tile, multicast<b_tile>, gathered<shared_vector<float, tile_m>>,
             gathered<shared_vector<float, tile_n / group_n>>>
            in{"in"};
        out_relay out;
    };

    tensor_map<a_tile> a;
    tensor_map<b_tile> b;
    tensor_map<typename out_relay::tile> d;
    global_view<bf16, 2> unaligned_d;  // takes d's place if TMA cannot write it
    global_view<const float, 2> a_scale, b_scale;
    grid_schedule tiles;
    int k_steps;
    cache_hint d_hint;
    bool a_scale_in_fours;  // contiguous along M, and aligned
    bool fills_gpu;

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (fills_gpu) allow_dependent_launch();
        team::run([&](const issuer& me) { load_tiles(me, memory); }, [&](warpgroup wg) { multiply(wg, memory); },
                  [&](courier me) { deliver(me, memory); },
                  [&](warp loader) {
                      a_scale_in_fours ? load_scales<float4>(loader, memory) : load_scales<float>(loader, memory);
                  });
    }

private:
    /// The first element of this block's share of a cluster's tile.
    static KITTENS_DEVICE position corner_of(position tile) {
        const int rank = Config.cluster > 1 ? this_cluster().rank() : 0;
        return {(tile.row * Config.cluster + rank) * tile_m, tile.col * tile_n};
    }

    KITTENS_DEVICE void load_tiles(const issuer& me, shared& memory) const {
        auto in = memory.in.open_writer(me);
        for (const position tile : my_tiles<team>(tiles)) {
            const position at = corner_of(tile);
            KITTENS_ROLLED
            for (int k = 0; k < k_steps; ++k) in.push(a.at({at.row, k * tile_k}), b.at({at.col, k * tile_k}));
        }
    }

    /// Past the edge, the last scales serve: they multiply zeros, into elements that are never stored.
    static KITTENS_DEVICE const float* scale_row(const global_view<const float, 2>& scales, int row, int rows = 1) {
        return scales.data + clamp(row, 0, static_cast<int>(scales.extents[0]) - rows) * scales.strides[0];
    }

    /// Each lane fetches A's scales a Piece at a time. Its loop shares a scheduler with two consumer warps.
    template <class Piece>
    KITTENS_DEVICE void load_scales(warp loader, shared& memory) const {
        constexpr int piece_rows = sizeof(Piece) / sizeof(float), my_pieces = ceil_div(tile_m / piece_rows, 32);
        auto in = memory.in.open_gatherer(loader);
        for (const position tile : my_tiles<team>(tiles)) {
            const position at = corner_of(tile);
            const float* a_next[my_pieces];
            KITTENS_UNROLL
            for (int i = 0; i < my_pieces; ++i) {
                a_next[i] = scale_row(a_scale, at.row + (32 * i + loader.thread()) * piece_rows, piece_rows);
            }
            const float* b_next = scale_row(b_scale, (at.col + loader.thread() * group_n) / scale_block);
            KITTENS_ROLLED
            for (int left = k_steps; left > 0; --left) {
                in.push([&](int piece) { return reinterpret_cast<const Piece*>(a_next[piece / 32]); },
                        [&](int /*group*/) { return b_next; });
                KITTENS_UNROLL
                for (int i = 0; i < my_pieces; ++i) a_next[i] += a_scale.strides[1];
                b_next += b_scale.strides[1];
            }
        }
    }

    KITTENS_DEVICE void deliver(courier me, shared& memory) const {
        auto out = memory.out.open(me);
        for (const position tile : my_tiles<team>(tiles)) {
            const position at = corner_of(tile);
            const int row = at.row + 64 * me.consumer();
            if (unaligned_d.data == nullptr) {
                out.template deliver<tile_n>(d.at({row, at.col}, d_hint));
            } else {
                out.template deliver<tile_n>(unaligned_d.at({row, at.col}));
            }
        }
    }

    // One consumer's product runs while the other promotes its last one to FP32. That keeps the tensor cores busy only
    // if nothing else lies between a wait and the next product, so all other work is fenced into a product's shadow.
    KITTENS_DEVICE void multiply(warpgroup wg, shared& memory) const {
        auto in = memory.in.open_reader(wg);
        auto out = memory.out.open(wg);
        const turnstile<team> turn(wg);
        reg_tile<float, 64, part_n> sums[parts] = {}, product, scales[parts];

        auto stage = in.pop();
        const auto my_rows = [&] { return subtile<64, tile_k>(slot<a_slot>(stage), {wg.index(), 0}); };
        auto left = my_rows();
        auto right = transposed(slot<b_slot>(stage));

        const auto start = [&](int part) {
            if constexpr (takes_turns) turn.wait();
            const auto running = mma(wg, product, left, subtile<tile_k, part_n>(right, {0, part}), mma_mode::overwrite);
            if constexpr (takes_turns) turn.pass();
            schedule_fence();
            return running;
        };
        const auto read_scales = [&](int part) {
            col_vector<64> row_scales;
            load(wg, row_scales, slot<a_scale_slot>(stage), 64 * wg.index());
            const auto scale = [&](float row_scale, position at) {
                return row_scale * slot<b_scale_slot>(stage).get((part * part_n + at.col) / group_n);
            };
            map(scales[part], scale, row_scales, coordinates(wg));
        };
        const auto promote = [&](int part) {
            const auto add_scaled = [](float sum, float value, float scale) { return sum + value * scale; };
            map(sums[part], add_scaled, sums[part], product, scales[part]);
        };
        const auto send = [&](int part) {
            out.send(sums[part]);
            fill(sums[part], 0);
        };

        auto running = start(0);
        const auto begin_step = [&] {
            if constexpr (parts == 2) {
                read_scales(0);
                read_scales(1);
                schedule_fence(scales[0], scales[1]);
                wait(running);
                promote(0);
                running = start(1);
            }
        };
        const auto end_step = [&] {
            if constexpr (parts == 1) read_scales(0);
            const auto spent = std::move(stage);
            stage = in.pop();
            left = my_rows(), right = transposed(slot<b_slot>(stage));
            schedule_fence(left, right, scales[last_part]);
            wait(running);
            promote(last_part);
            running = start(0);
            spent.release();
        };

        // A tile's two parts leave a whole step apart, which gives the first time to clear the relay.
        begin_step();
        for (auto list = my_tiles<team>(tiles);;) {
            KITTENS_ROLLED
            for (int left_steps = k_steps - 1; left_steps > 0; --left_steps) {
                end_step();
                begin_step();
            }
            if constexpr (parts == 2) send(0);
            if ((++list).empty()) break;
            end_step();
            begin_step();
            send(last_part);
        }
        if constexpr (parts == 1) read_scales(0);
        wait(running);
        stage.release();
        promote(last_part);
        out.send(sums[last_part]);
    }
};

}  // namespace kittens::detail

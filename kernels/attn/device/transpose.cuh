// The pass that transposes a dense FP8 V, for calls that read it so often that the producers should not do that each
// time.
#pragma once

#include <kittens/kittens.cuh>

namespace kittens::kernels {

/// From [batch, head, key, dim] to [batch, head, dim, key], with the keys in `transpose_interleaved`'s order. Each
/// warpgroup moves tiles by itself. A template so that only the sources that launch it compile it.
template <class Team = warps<16>>
struct value_transposer {
    using team = Team;
    using tile = shared_tile<e4m3, 128, 128>;
    static constexpr int warpgroups = team::consumer_warps / 4;

    struct shared {
        tile given[warpgroups], turned[warpgroups];
        semaphore<> landed[warpgroups];
    };

    tensor_map<tile, 4> from, to;
    divisor heads, key_tiles, dim_tiles;
    int tiles;
    bool fills_gpu;

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (fills_gpu) allow_dependent_launch();
        const warpgroup wg = this_warpgroup();
        const int mine = wg.index(), blocks = this_block().grid().x, step = blocks * warpgroups;
        const auto load = [&](const issuer& me, int index) {
            if (index >= tiles) return;
            const auto [batch, head, key, dim] = corner_of(index);
            memory.landed[mine].expect_bytes(me, tile::bytes);
            tma::load(me, memory.given[mine], from.at({batch, head, key, dim}, cache_hint::evict_first),
                      memory.landed[mine]);
        };
        int index = mine * blocks + this_block().index().x;
        elect(wg, [&](const issuer& me) { load(me, index); });
        for (int round = 0; index < tiles; index += step, ++round) {
            sync(wg);
            memory.landed[mine].wait(round);
            transpose_interleaved(wg, memory.turned[mine], memory.given[mine]);
            publish(wg);
            elect(wg, [&](const issuer& me) {
                load(me, index + step);
                const auto [batch, head, key, dim] = corner_of(index);
                tma::store(me, to.at({batch, head, dim, key}), memory.turned[mine]);
                tma::wait_for_reads(me);
            });
        }
    }

private:
    struct corner {
        int batch, head, key, dim;
    };
    /// Heads go fastest, as they usually lie side by side.
    KITTENS_DEVICE corner corner_of(int index) const {
        const int of_head = index / dim_tiles, of_keys = of_head / heads;
        return {of_keys / key_tiles, of_head % heads, of_keys % key_tiles * tile::rows, index % dim_tiles * tile::cols};
    }
};

}  // namespace kittens::kernels

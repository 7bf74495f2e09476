// The forward pass's shared memory.
#pragma once

#include <kittens/kernels/attn/device/merge.cuh>
#include <kittens/kernels/attn/device/results.cuh>

namespace kittens::kernels {

/// Stages counts the tiles of K and V, together, that the tensor cores read.
template <attention_config Config, attention_kind Kind, class Team, int Stages = Config.stages>
struct attention_storage {
    static constexpr int k_stages = Stages - Stages / 2, v_stages = Stages / 2, tile_k = Config.tile_k;
    static constexpr bool is_fp8 = Kind.q == dtype::e4m3;
    using operand = element_of<widens(Kind) ? dtype::fp16 : Kind.q>;
    using q_tile = shared_tile<operand, 64, Config.head_dim>;
    using k_tile = shared_tile<operand, tile_k, Config.head_dim>;
    /// The tensor cores read FP8 only along K, so an FP8 V is transposed.
    using v_tile = shared_tile<operand, is_fp8 ? Config.value_dim : tile_k, is_fp8 ? tile_k : Config.value_dim>;

    /// FP8 tiles on their way to be converted. A producer that converts also waits for Q's stage and for K's, so with
    /// more than these it could wait for a consumer that waits for a tile that it holds back.
    static constexpr int depth = (is_fp8 ? k_stages > 2 : Config.tile_q == 64 && sizeof(k_tile) <= 32768) ? 2 : 1;

    /// With room for only one, its halves take turns.
    static constexpr int pieces = is_fp8 && depth == 1 && tile_k == 128 && Config.value_dim % 128 == 0 ? 2 : 1;

    template <int Count, class Tile, int Dim, bool Converts>
    using ring_of = std::conditional_t<
        Converts,
        converting_ring<Count, Team, Tile, depth * pieces, shared_tile<e4m3, tile_k, Converts ? Dim / pieces : 64>,
                        has_converter(Config, Kind)>,
        paged_ring<Count, Team, multicast<Tile>>>;
    using k_ring = ring_of<k_stages, k_tile, Config.head_dim, widens(Kind)>;
    using v_ring = ring_of<v_stages, v_tile, Config.value_dim, Kind.kv == dtype::e4m3>;

    /// One for each consumer, so that the first one's next queries need not wait for the last.
    struct q_ring : paged_ring<1, typename Team::one_consumer, q_tile> {
        KITTENS_DEVICE q_ring() : q_ring::paged_ring("q") {}
    };

    typename result_writer<Config, Kind>::tile out[Team::consumer_count];
    k_ring k{"k"};
    v_ring v{"v"};
    q_ring q[Team::consumer_count];
    task_ring<attention_work, warps<Team::consumer_warps + (has_converter(Config, Kind) ? 4 : 0)>> tasks;
    typename task_cursor<takes_shares(Config)>::state schedule;
    share_merger::state merger;
};

/// With as many of the configuration's stages as fit.
template <attention_config Config, attention_kind Kind, class Team, int Stages = Config.stages>
KITTENS_HOST_DEVICE constexpr int stages_that_fit() {
    if constexpr (Stages > 2 && sizeof(attention_storage<Config, Kind, Team, Stages>) > max_shared_bytes) {
        return stages_that_fit<Config, Kind, Team, Stages - 1>();
    } else {
        return Stages;
    }
}

}  // namespace kittens::kernels

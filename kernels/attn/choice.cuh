// The compiled attention configurations, and a model of what each costs on a shape.
#pragma once

#include <kernels/attn/config.cuh>
#include <kernels/attn/problem.cuh>

namespace kittens::detail {

inline constexpr attention_config prebuilt_attention[] = {
    {.head_dim = 64, .causal = false, .tile_q = 128, .tile_k = 128, .stages = 6},
    {.head_dim = 64, .causal = true, .tile_q = 128, .tile_k = 128, .stages = 6},
    {.head_dim = 64, .causal = false, .tile_q = 192, .tile_k = 96, .stages = 6},
    {.head_dim = 64, .causal = true, .tile_q = 192, .tile_k = 96, .stages = 6},
    {.head_dim = 128, .causal = false},
    {.head_dim = 128, .causal = false, .cluster = 2},
    {.head_dim = 128, .causal = true},
    {.head_dim = 256, .causal = false, .tile_k = 64},
    {.head_dim = 256, .causal = true, .tile_k = 64},
};

/// Roughly the SM cycles that the call takes; infinite if the configuration cannot run it.
inline double estimated_cycles(attention_config config, const attention_shape& shape, int sms) {
    if (config.head_dim != shape.dim || config.causal != shape.causal || config.cluster > sms) return HUGE_VAL;
    const int consumers = config.tile_q / 64, queries_per_tile = config.tile_q * config.cluster;
    // For each key, a warpgroup needs the tensor cores for dim / 16 cycles, and nearly 6 for its softmax. Two
    // warpgroups overlap one's softmax with the other's only in part.
    const double softmax_cycles = consumers == 3 ? 5.9 : 7.1;
    const double sharing = config.cluster == 2 ? 0.98 : 1;  // fewer reads of L2 leave power for a faster clock
    const double step = consumers * config.tile_k * std::max(shape.dim / 15.0, softmax_cycles) * sharing;
    const double between_tiles = consumers == 3 ? 3000 : 1200;
    const auto tile_cycles = [&](double end_query) {
        const double seen = shape.causal ? end_query + shape.keys - shape.queries : shape.keys;
        return between_tiles + step * std::ceil(std::clamp<double>(seen, 1, std::max(shape.keys, 1)) / config.tile_k);
    };
    const int columns = ceil_div(shape.queries, queries_per_tile), workers = sms / config.cluster;
    const double waves = static_cast<double>(shape.batch) * shape.heads * columns / workers;
    const double longest = tile_cycles(shape.queries);
    if (!shape.causal) return std::ceil(waves) * longest;
    return std::max(longest, waves * (tile_cycles(queries_per_tile) + longest) / 2);
}

}  // namespace kittens::detail

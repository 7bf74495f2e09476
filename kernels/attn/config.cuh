// The attention kernel's compile-time choices, and the rule for which of them are valid.
#pragma once

#include <kittens/base/math.cuh>

namespace kittens {

struct attention_config {
    int head_dim = 128;
    bool causal = false;
    /// Queries for each block, 64 for each consumer warpgroup.
    int tile_q = 128;
    /// Keys in each step.
    int tile_k = 128;
    /// Tiles of K and of V, together, that shared memory holds.
    int stages = 4;
    /// Blocks with adjacent queries that share each load of K and V.
    int cluster = 1;
};

namespace detail {

/// Holding Q in registers saves reading it from shared memory in every step; the widest heads have none to spare.
KITTENS_HOST_DEVICE constexpr bool holds_queries(attention_config config) { return config.head_dim <= 128; }

KITTENS_HOST_DEVICE constexpr int out_cols(attention_config config) { return clamp(config.head_dim, 64, 128); }

KITTENS_HOST_DEVICE constexpr int consumer_registers(attention_config config) {
    return config.tile_q == 192 ? 160 : 240;
}

}  // namespace detail

/// Why the configuration cannot be built, or null if it can.
constexpr const char* why_invalid(attention_config config) {
    const int dim = config.head_dim;
    if (dim != 64 && dim != 128 && dim != 256) return "head_dim must be 64, 128 or 256";
    if (config.tile_q != 64 && config.tile_q != 128 && config.tile_q != 192) return "tile_q must be 64, 128 or 192";
    if (config.tile_k < 16 || config.tile_k > 256 || config.tile_k % 16 != 0) {
        return "tile_k must be a multiple of 16, up to 256";
    }
    if (config.stages < 2) return "stages must be at least 2, as a step reads K and V together";
    if (config.cluster != 1 && config.cluster != 2) return "cluster must be 1 or 2";
    const int tile_registers = dim / 2 + config.tile_k * 3 / 4 + (detail::holds_queries(config) ? dim / 4 : 0);
    if (tile_registers + 32 > detail::consumer_registers(config)) return "the tiles need too many registers";
    const int barrier_bytes = 1024 * (1 + config.tile_q / 64);
    const int64_t elements =
        int64_t{config.stages} * config.tile_k * dim + config.tile_q * (dim + detail::out_cols(config));
    return 2 * elements + barrier_bytes > max_shared_bytes ? "the stages need too much shared memory" : nullptr;
}

}  // namespace kittens

// What a latent attention (MLA) kernel fixes at compile time.
#pragma once

#include <kittens/kernels/attn/config.cuh>

namespace kittens::kernels {

/// The kernel as the schedules and the workspace see it: a tile has 64 rows, and a block 64 keys.
inline constexpr attention_config mla_tile{.head_dim = 576, .value_dim = 512, .tile_q = 64, .tile_k = 64};

struct mla_config {
    /// Blocks with different tiles of one sequence, which share each load of its keys.
    int cluster = 1;

    bool operator==(const mla_config&) const = default;
};

struct mla_key {
    dtype q, cache;
    mla_config config = {};

    bool operator==(const mla_key&) const = default;
};

constexpr const char* why_invalid_mla(mla_key key) {
    if (size_of(key.q) != 2) return "q must be bf16 or fp16";
    if (key.cache != key.q && key.cache != dtype::e4m3) return "the cache must be of q's type, or e4m3";
    if (key.config.cluster != 1 && key.config.cluster != 2) return "cluster must be 1 or 2";
    return key.cache == dtype::e4m3 && key.config.cluster != 1 ? "an e4m3 cache needs a cluster of 1" : nullptr;
}

}  // namespace kittens::kernels

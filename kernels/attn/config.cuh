// The attention kernel's compile-time choices, and the rule for which of them are valid.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/kernels/dtype.cuh>

namespace kittens {

/// What a kernel computes.
struct attention_kind {
    dtype q = dtype::bf16;
    /// That of k and v: q's own, or e4m3 in pages under a 16-bit q.
    dtype kv = q;
    bool paged = false;

    bool operator==(const attention_kind&) const = default;
};

/// How it computes it. It also serves smaller head dimensions.
struct attention_config {
    int head_dim = 128;
    int value_dim = head_dim;
    /// Queries for each block, 64 for each consumer warpgroup.
    int tile_q = 128;
    /// Keys in each step.
    int tile_k = 128;
    /// Tiles of K and of V, together, that shared memory holds.
    int stages = 4;
    /// Blocks with adjacent queries that share each load of K and V, in a dense batch.
    int cluster = 1;

    bool operator==(const attention_config&) const = default;
};

namespace kernels {

/// Whether K and V are FP8 under 16-bit queries.
KITTENS_HOST_DEVICE constexpr bool widens(attention_kind kind) { return kind.kv != kind.q; }

/// A consumer's for its output, scores and probabilities.
KITTENS_HOST_DEVICE constexpr int tile_registers(attention_config config, attention_kind kind) {
    return config.value_dim / 2 + config.tile_k * (4 + size_of(kind.q)) / 8;
}

/// Whether a warpgroup of its own widens them, as one does where there are registers for it. A producer that also does
/// that keeps up with neither DRAM nor the tensor cores.
KITTENS_HOST_DEVICE constexpr bool has_converter(attention_config config, attention_kind kind) {
    return widens(kind) && (config.tile_q == 64 || (config.tile_q == 128 && tile_registers(config, kind) <= 176));
}

KITTENS_HOST_DEVICE constexpr int converter_registers(attention_config config) { return config.tile_q == 64 ? 96 : 40; }

KITTENS_HOST_DEVICE constexpr int producer_registers(attention_config config, attention_kind kind) {
    const bool is_widest = size_of(kind.q) == 1 && config.value_dim == 256 && config.tile_k == 128;
    if (has_converter(config, kind)) return config.tile_q == 64 ? 160 : 40;
    if (config.tile_q != 128) return config.tile_q == 192 ? 32 : 40;
    return widens(kind) ? 56 : is_widest ? 24 : 40;
}

KITTENS_HOST_DEVICE constexpr int consumer_registers(attention_config config, attention_kind kind) {
    if (has_converter(config, kind)) return config.tile_q == 64 ? 248 : 216;
    return config.tile_q == 192 ? 160 : config.tile_q == 64 ? 232 : (504 - producer_registers(config, kind)) / 2;
}

KITTENS_HOST_DEVICE constexpr int spare_registers(attention_config config, attention_kind kind) {
    return consumer_registers(config, kind) - tile_registers(config, kind);
}

/// Holding Q in registers saves reading it from shared memory in every step.
KITTENS_HOST_DEVICE constexpr bool holds_queries(attention_config config, attention_kind kind) {
    const int needed = kind.kv == dtype::e4m3 ? 40 : 32;
    return spare_registers(config, kind) - config.head_dim * size_of(kind.q) / 8 >= needed;
}

/// Whether there are registers to exponentiate a block before its maxima are known.
KITTENS_HOST_DEVICE constexpr bool guesses_range(attention_config config, attention_kind kind) {
    return size_of(kind.q) == 2 || spare_registers(config, kind) > 32;
}

/// Whether a task's first product shares a turn with the last of the task before, so that the tensor cores never drain.
/// FP8 at the widest has no registers for two tasks.
KITTENS_HOST_DEVICE constexpr bool overlaps_tasks(attention_config config, attention_kind kind) {
    return size_of(kind.q) == 2 || holds_queries(config, kind);
}

/// The columns of O that go through shared memory at a time.
KITTENS_HOST_DEVICE constexpr int out_cols(attention_config config, attention_kind kind) {
    const bool is_roomy = config.head_dim <= 128 && size_of(kind.kv) == 2 && config.tile_q > 64;
    return config.value_dim == 96 ? 96 : config.value_dim % 128 == 0 && is_roomy ? 128 : 64;
}

/// Whether the kernel can take equal shares, and merge their parts in the same launch. Both are for decoding, and take
/// more registers than a producer has beside several consumers.
KITTENS_HOST_DEVICE constexpr bool takes_shares(attention_config config) {
    return config.tile_q == 64 && config.cluster == 1;
}

/// The smallest `head_dim` or `value_dim` that serves.
constexpr int tile_dim_for(int dim, attention_kind kind) {
    return dim > 64 && dim <= 96 && kind.kv != dtype::e4m3 ? 96 : clamp(round_up(dim, 64), 64, 256);
}

/// What `stages` may ask for. If the kernel's other buffers leave less, it takes as many stages as fit.
constexpr int64_t shared_bytes(attention_config config, attention_kind kind) {
    const int64_t k_stages = config.stages - config.stages / 2, v_stages = config.stages / 2;
    const int64_t inputs =
        config.tile_k * (k_stages * config.head_dim + v_stages * config.value_dim) + config.tile_q * config.head_dim;
    const int64_t narrow = widens(kind) ? 2 * config.tile_k * config.head_dim : 0;
    const int64_t out = kind.paged ? 0 : out_cols(config, kind);
    return size_of(kind.q) * inputs + narrow + 2 * config.tile_q * out + 1024 * (3 + config.tile_q / 64);
}

}  // namespace kernels

/// Why the configuration cannot be built, or null if it can.
constexpr const char* why_invalid(attention_config config, attention_kind kind = {}) {
    const bool fp8 = kind.q == dtype::e4m3;
    if (!fp8 && kernels::size_of(kind.q) != 2) return "q must be bf16, fp16 or e4m3";
    if (kind.kv != kind.q && !(kind.paged && kind.kv == dtype::e4m3)) return "kv must be q's type, or e4m3 in pages";
    for (const int dim : {config.head_dim, config.value_dim}) {
        if (dim != 96 && (dim < 64 || dim > 256 || dim % 64 != 0)) return "dims must be 64, 96, 128, 192 or 256";
        if (dim == 96 && kind.kv == dtype::e4m3) return "FP8 needs dims of 64, 128, 192 or 256";
    }
    if (kind.kv != kind.q && config.value_dim != config.head_dim) return "an FP8 cache needs value_dim = head_dim";
    if (config.tile_q != 64 && config.tile_q != 128 && config.tile_q != 192) return "tile_q must be 64, 128 or 192";
    if (config.tile_k < 16 || config.tile_k > 256 || config.tile_k % 16 != 0) {
        return "tile_k must be a multiple of 16, up to 256";
    }
    if (kind.kv == dtype::e4m3 && config.tile_k % 32 != 0) return "FP8 needs a tile_k that is a multiple of 32";
    if (kind.paged && (config.tile_k % 32 != 0 || config.tile_k > 128))
        return "pages need a tile_k of 32, 64, 96 or 128";
    if (config.stages < 2) return "stages must be at least 2, as a step reads K and V together";
    if (config.cluster != 1 && config.cluster != 2) return "cluster must be 1 or 2";
    if (kind.paged && config.cluster != 1) return "pages need a cluster of 1";
    if (kernels::spare_registers(config, kind) < 24) return "the tiles need too many registers";
    return kernels::shared_bytes(config, kind) > max_shared_bytes ? "the stages need too much shared memory" : nullptr;
}

}  // namespace kittens

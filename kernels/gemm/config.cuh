// The GEMM kernel's compile-time choices, and the rule for which of them are valid.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/kernels/dtype.cuh>

namespace kittens {

/// How products are summed and scaled along K.
enum class gemm_summing {
    direct,    ///< in the tensor cores for all of K: 16-bit inputs, and FP8 with fast_accum
    promoted,  ///< moved to FP32 after every 128 of K
    block,     ///< promoted, with 1x128 scales on A and 128x128 scales on B
    fine,      ///< promoted, with 1x128 scales on both
};

/// What a kernel computes.
struct gemm_kind {
    dtype a = dtype::e4m3, b = dtype::e4m3, d = dtype::bf16;
    gemm_summing summing = gemm_summing::block;
    /// Whether M, or N, is the contiguous axis rather than K.
    bool a_transposed = false, b_transposed = false;

    bool operator==(const gemm_kind&) const = default;
};

/// How a kernel divides its work.
struct gemm_config {
    /// Rows for each block, 64 for each consumer warpgroup.
    int tile_m = 128;
    int tile_n = 256;
    /// Steps of 128 bytes along K that shared memory holds.
    int stages = 4;
    /// Blocks with adjacent rows that share each load of B.
    int cluster = 1;
    /// Blocks that share each tile's K, for shapes with few tiles.
    int split = 1;

    bool operator==(const gemm_config&) const = default;
};

namespace kernels {

/// Scales cover this many elements along K, and B's block scales as many along N.
inline constexpr int scale_block = 128;
inline constexpr int step_bytes = 128;

KITTENS_HOST_DEVICE constexpr bool scales_each_step(gemm_kind kind) { return kind.summing >= gemm_summing::block; }

/// The widest groups of a tile's columns that share one of B's scales.
KITTENS_HOST_DEVICE constexpr int scale_cols(gemm_config config, gemm_kind kind) {
    return kind.summing == gemm_summing::fine ? 1 : clamp(config.tile_n & -config.tile_n, 1, scale_block);
}

/// The widest tile is promoted, and leaves, in two parts.
KITTENS_HOST_DEVICE constexpr int part_cols(gemm_config config) { return config.tile_n == 256 ? 128 : config.tile_n; }

KITTENS_HOST_DEVICE constexpr int64_t ring_bytes(gemm_config config, gemm_kind kind) {
    const int scales = 4 * config.tile_m + round_up(4 * config.tile_n / scale_cols(config, kind), 128);
    const int stage = (config.tile_m + config.tile_n) * step_bytes + (scales_each_step(kind) ? scales : 0) + 16;
    return round_up(int64_t{config.stages} * stage, 1024);
}

KITTENS_HOST_DEVICE constexpr int cluster_blocks(gemm_config config) { return config.cluster * config.split; }

/// What the other blocks of a split send to the first.
KITTENS_HOST_DEVICE constexpr int share_bytes(gemm_config config) {
    return config.split == 1 ? 0 : config.tile_m * (4 * (config.split - 1) * config.tile_n + 16);
}

/// The widest piece of a part that there is room to stage on its way out; 0 if there is none.
KITTENS_HOST_DEVICE constexpr int out_cols(gemm_config config, gemm_kind kind) {
    const int64_t room = max_shared_bytes - ring_bytes(config, kind) - share_bytes(config);
    for (int cols = part_cols(config); cols > 0; cols -= 16) {
        if (part_cols(config) % cols == 0 && config.tile_m * cols * size_of(kind.d) <= room) return cols;
    }
    return 0;
}

}  // namespace kernels

/// Why the configuration cannot be built, or null if it can.
constexpr const char* why_invalid(gemm_config config, gemm_kind kind = {}) {
    const bool fp8 = kernels::size_of(kind.a) == 1 && kernels::size_of(kind.b) == 1;
    if (!fp8 && (kernels::size_of(kind.a) != 2 || kind.a != kind.b)) return "a and b must both be bf16, fp16 or FP8";
    if (kind.d == dtype::none || kind.d == dtype::int32) return "d must have a floating-point type";
    if (!fp8 && kind.summing != gemm_summing::direct) return "16-bit inputs must be summed directly";
    if (fp8 && (kind.a_transposed || kind.b_transposed)) return "FP8 inputs must be contiguous along K";
    if (config.tile_m != 64 && config.tile_m != 128) return "tile_m must be 64 or 128";
    if (config.tile_n != 256 && (config.tile_n < 16 || config.tile_n > 192 || config.tile_n % 16 != 0)) {
        return "tile_n must be 256, or a multiple of 16 up to 192";
    }
    if (kind.summing == gemm_summing::fine && config.tile_n > 128) return "tile_n must be at most 128 for fine scales";
    if (config.stages < 2) return "stages must be at least 2, as a step takes the next stage before it frees its own";
    if (config.cluster != 1 && config.cluster != 2) return "cluster must be 1 or 2";
    if (config.split < 1 || config.split > 8 || 8 % config.split != 0) return "split must be 1, 2, 4 or 8";
    if (config.split > 1 && (config.cluster > 1 || config.tile_n > 128)) {
        return "a split needs a cluster of 1 and a tile_n of at most 128";
    }
    return kernels::out_cols(config, kind) == 0 ? "the stages need too much shared memory" : nullptr;
}

}  // namespace kittens

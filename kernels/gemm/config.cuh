// The GEMM kernel's compile-time choices, and the rule for which of them are valid.
#pragma once

#include <kittens/base/math.cuh>

namespace kittens {

struct gemm_config {
    /// Rows for each block, 64 for each consumer warpgroup.
    int tile_m = 128;
    int tile_n = 256;
    /// Steps of 128 along K that shared memory holds.
    int stages = 4;
    /// Blocks with adjacent rows that share each load of B.
    int cluster = 1;
};

namespace detail {

/// Scales cover this many elements along K, and B's as many along N.
inline constexpr int scale_block = 128;

/// The widest groups of a tile's columns that never straddle two of B's scale blocks.
KITTENS_HOST_DEVICE constexpr int scale_cols(gemm_config config) {
    return clamp(config.tile_n & -config.tile_n, 1, scale_block);
}

/// A product needs registers beside the FP32 sums, so the widest tile is multiplied in two parts.
KITTENS_HOST_DEVICE constexpr int part_cols(gemm_config config) { return config.tile_n == 256 ? 128 : config.tile_n; }

KITTENS_HOST_DEVICE constexpr int64_t ring_bytes(gemm_config config) {
    const int scales_and_barriers = 4 * config.tile_m + 128 + 16;
    return round_up(int64_t{config.stages} * ((config.tile_m + config.tile_n) * scale_block + scales_and_barriers),
                    1024);
}

/// The widest piece of a part that there is room to stage on its way out; 0 if there is none.
KITTENS_HOST_DEVICE constexpr int out_cols(gemm_config config) {
    for (int cols = part_cols(config); cols > 0; cols -= 8) {
        if (part_cols(config) % cols == 0 && ring_bytes(config) + 2 * config.tile_m * cols <= max_shared_bytes)
            return cols;
    }
    return 0;
}

}  // namespace detail

/// Why the configuration cannot be built, or null if it can.
constexpr const char* why_invalid(gemm_config config) {
    if (config.tile_m != 64 && config.tile_m != 128) return "tile_m must be 64 or 128";
    if (config.tile_n != 256 && (config.tile_n < 16 || config.tile_n > 192 || config.tile_n % 16 != 0)) {
        return "tile_n must be 256, or a multiple of 16 up to 192";
    }
    if (config.stages < 2) return "stages must be at least 2, as a step takes the next stage before it frees its own";
    if (config.cluster != 1 && config.cluster != 2) return "cluster must be 1 or 2";
    return detail::out_cols(config) == 0 ? "the stages need too much shared memory" : nullptr;
}

}  // namespace kittens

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
    /// A block's rows and columns. Each consumer warpgroup has 64 of the rows or, with `swap`, 64 of the columns.
    int tile_m = 128;
    int tile_n = 256;
    /// Steps of 128 bytes along K that shared memory holds.
    int stages = 4;
    /// Blocks with adjacent rows that share each load of B or, with `swap`, adjacent columns and each load of A.
    int cluster = 1;
    /// Blocks of a cluster that share each tile's K (split-K), for shapes with few tiles.
    int split = 1;
    /// 1 computes the transposed product, so that M is the instruction's N and tile_m can be small or odd.
    int swap = 0;
    /// 1 divides the last wave's tiles along K among all the SMs, where that pays and there is a workspace.
    int stream_k = 0;

    bool operator==(const gemm_config&) const = default;
};

namespace kernels {

/// Scales cover this many elements along K, and B's block scales as many along N.
inline constexpr int scale_block = 128;
inline constexpr int step_bytes = 128;

KITTENS_HOST_DEVICE constexpr bool scales_each_step(gemm_kind kind) { return kind.summing >= gemm_summing::block; }
KITTENS_HOST_DEVICE constexpr int cluster_blocks(gemm_config config) { return config.cluster * config.split; }
/// With 4-bit weights, a swapped tile can have 256 rows of B. Each consumer then takes two slabs of 64, 128 apart.
KITTENS_HOST_DEVICE constexpr int slabs_of(gemm_config config) {
    return config.swap != 0 && config.tile_n == 256 ? 2 : 1;
}
KITTENS_HOST_DEVICE constexpr int consumers_of(gemm_config config) {
    return (config.swap != 0 ? config.tile_n : config.tile_m) / 64 / slabs_of(config);
}

/// The columns of a consumer's sums: the instruction's N, for each slab.
KITTENS_HOST_DEVICE constexpr int sum_cols(gemm_config config) {
    return config.swap != 0 ? config.tile_m * slabs_of(config) : config.tile_n;
}

/// The widest tiles are promoted, and leave, in two parts.
KITTENS_HOST_DEVICE constexpr int part_cols(int cols) { return cols > 192 && cols % 32 == 0 ? cols / 2 : cols; }

/// The widest groups of a tile's columns that share one of B's scales.
KITTENS_HOST_DEVICE constexpr int scale_cols(gemm_config config, gemm_kind kind) {
    return kind.summing == gemm_summing::fine ? 1 : clamp(config.tile_n & -config.tile_n, 1, scale_block);
}

/// Whether its sums leave registers for a second block on the SM, which also needs half of the shared memory.
KITTENS_HOST_DEVICE constexpr bool has_few_registers(gemm_config config, gemm_kind kind) {
    return sum_cols(config) <= (consumers_of(config) == 2 ? 32 : kind.summing == gemm_summing::direct ? 128 : 80);
}
inline constexpr int half_sm_shared_bytes = 113 * 1024;

/// The shared memory of the stages and of a split's partial sums. This is for the rule below and for the cost model,
/// which take configurations as values; the kernel measures its own storage.
KITTENS_HOST_DEVICE constexpr int64_t pipeline_bytes(gemm_config config, gemm_kind kind) {
    const int scales = round_up(4 * config.tile_m, 128) + round_up(4 * config.tile_n / scale_cols(config, kind), 128);
    const int stage = (config.tile_m + config.tile_n) * step_bytes + (scales_each_step(kind) ? scales : 0) + 16;
    const int partial_sums = config.split == 1 ? 0 : 64 * 4 * (config.split - 1) * sum_cols(config) + 1024;
    return round_up(int64_t{config.stages} * stage, 1024) + consumers_of(config) * partial_sums;
}

/// What is left for each consumer's results, in columns of 64 elements.
KITTENS_HOST_DEVICE constexpr int64_t staging_cols(gemm_config config, gemm_kind kind) {
    return (max_shared_bytes - pipeline_bytes(config, kind)) / (64 * consumers_of(config) * size_of(kind.d));
}

constexpr const char* why_invalid_tile(gemm_config config, gemm_kind kind) {
    const bool is_direct = kind.summing == gemm_summing::direct, is_fine = kind.summing == gemm_summing::fine;
    const int cols = sum_cols(config);
    const bool fits = cols >= 16 && cols <= 256 && cols % 16 == 0;
    if (config.swap == 0) {
        if (config.tile_m != 64 && config.tile_m != 128) return "tile_m must be 64 or 128";
        if (!fits || (!is_direct && cols > 192 && cols < 256)) {
            return "tile_n must be 256, or a multiple of 16 up to 192 or, for direct sums, up to 240";
        }
        return is_fine && cols > 128 ? "tile_n must be at most 128 for fine scales" : nullptr;
    }
    if (config.swap != 1) return "swap must be 0 or 1";
    if (config.tile_n != 64 && config.tile_n != 128) return "with swap, tile_n must be 64 or 128";
    if (!fits) return "with swap, tile_m must be a multiple of 16 up to 256";
    if (size_of(kind.d) == 1) return "with swap, d must not be FP8";
    return cols > (is_direct ? 256
                   : is_fine ? 128
                             : 160)
               ? "with swap, tile_m must be at most 160 for promoted sums, and 128 for fine scales"
               : nullptr;
}

}  // namespace kernels

/// Why the configuration cannot be built, or null if it can.
constexpr const char* why_invalid(gemm_config config, gemm_kind kind = {}) {
    const bool fp8 = kernels::size_of(kind.a) == 1 && kernels::size_of(kind.b) == 1;
    if (!fp8 && (kernels::size_of(kind.a) != 2 || kind.a != kind.b)) return "a and b must both be bf16, fp16 or FP8";
    if (kernels::size_of(kind.d) == 0 || kind.d == dtype::int32) return "d must have a floating-point type";
    if (!fp8 && kind.summing != gemm_summing::direct) return "16-bit inputs must be summed directly";
    if (fp8 && (kind.a_transposed || kind.b_transposed)) return "FP8 inputs must be contiguous along K";
    if (const char* reason = kernels::why_invalid_tile(config, kind)) return reason;
    if (config.stages < 2) return "stages must be at least 2, as a step takes the next stage before it frees its own";
    if (config.cluster != 1 && config.cluster != 2) return "cluster must be 1 or 2";
    if (config.split < 1 || config.split > 8 || 8 % config.split != 0) return "split must be 1, 2, 4 or 8";
    if (config.stream_k != 0 && config.stream_k != 1) return "stream_k must be 0 or 1";
    if (config.split > 1 && (config.cluster > 1 || config.stream_k != 0 || kernels::sum_cols(config) > 192)) {
        return "a split needs a cluster of 1, no stream_k, and a tile of at most 192 on each side";
    }
    return kernels::staging_cols(config, kind) < 16 ? "the stages need too much shared memory" : nullptr;
}

}  // namespace kittens

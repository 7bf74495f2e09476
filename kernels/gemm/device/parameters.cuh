// What a GEMM kernel fixes at compile time, and what the host tells it.
#pragma once

#include <kittens/kernels/common/parameters.cuh>
#include <kittens/kernels/gemm/activation.cuh>
#include <kittens/kernels/gemm/config.cuh>

namespace kittens::kernels {

/// How much of the shipped epilogue a kernel holds. Each adds to the one before, and costs registers and build time.
enum class epilogue_reach {
    linear,        ///< scales, a bias and row weights
    nonlinear,     ///< GELU, SiLU and a residual
    requantizing,  ///< an FP8 result
};

/// Which inputs a kernel takes beyond its kind's. Each adds to the one before, and costs build time.
enum class input_reach {
    exact,
    any_type,      ///< BF16, FP16 and e4m3 if it sums directly, and otherwise any two FP8 types
    transposed_b,  ///< 16-bit B with N contiguous
    any_layout,
};

struct gemm_key {
    gemm_config config;
    /// Where `d` is `none`, the kernel takes any result type and has the shipped epilogue.
    gemm_kind kind;
    input_reach inputs = input_reach::exact;
    /// Whether a tile has two halves of B's rows, such as gate and up, that the epilogue merges into one.
    bool paired = false;
    epilogue_reach reach = epilogue_reach::linear;
    /// Whether a launch may have a smaller split than the configuration's.
    bool split_varies = false;

    bool operator==(const gemm_key&) const = default;
};

template <gemm_key Key>
KITTENS_DEVICE int split_of_launch() {
    return Key.split_varies ? this_cluster().size() : Key.config.split;
}

/// Beyond `why_invalid`, a paired tile may have 256 columns of fine scales, so that SwiGLU can be requantised.
constexpr const char* why_invalid_key(gemm_key key) {
    const gemm_config config = key.config;
    if (key.kind.d == dtype::none) key.kind.d = dtype::bf16;
    if (key.reach == epilogue_reach::requantizing &&
        (config.swap != 0 || config.tile_n % (key.paired ? 256 : 128) != 0)) {
        return "an FP8 result needs tiles of 128 or 256 results across, and no swap";
    }
    if (!key.paired) return why_invalid(config, key.kind);
    if (key.kind.summing == gemm_summing::fine) key.kind.summing = gemm_summing::block;
    if (config.swap != 0 || config.tile_n < 32 || 256 % config.tile_n != 0) {
        return "SwiGLU needs a tile_n of 32, 64, 128 or 256, and no swap";
    }
    return why_invalid(config, key.kind);
}

enum class grouping { batch, contiguous, masked, ragged, along_k };

/// Whether tiles with adjacent rows can belong to different groups.
constexpr bool splits_rows(grouping by) { return by != grouping::batch && by != grouping::along_k; }

/// One block's share of a tile.
struct gemm_tile {
    int group, row, col;  // its corner in d
    int end_row;          // rows from here on belong to another group, or to none
    int b_rows[2];        // B's first row, and in a paired tile that of the second half
    int first_k, steps;
    int begin_k, end_k;        // what lies outside these belongs to another group
    int part, parts, divided;  // as in tile_share, but `divided` tells a cluster's blocks apart
};

/// Which tiles there are. One of the schedules is empty.
struct gemm_work {
    grouping by;
    int groups, m, k;
    const int* table;  // the groups' sizes, in the form that `by` says
    /// All groups' rows of tiles, one under another.
    stream_k_schedule shares;
    divisor rows_per_group;
    segment_schedule segments;
    /// In a paired GEMM, B's rows alternate between this many of each half, until `pairs` of each have passed.
    divisor pair_run;
    int pairs;
};

/// Every tensor has a leading group axis, of stride 0 where the groups share it.
struct gemm_operands {
    /// The second starts at `tail_row`, for a last, partial tile of rows, which TMA would be slow to pad.
    short_tensor_map<any_tile, 3> a[2], b;
    gemm_kind kind;
    int m, n, tail_row;
    cache_hint b_hint;
    /// Steps of the first tile's B that are fetched into L2 before the previous kernel has ended.
    int prefetch_steps;
    bool is_b_constant;
    /// Whether a step can hold elements of another group along K.
    bool trims;
    bool a_scale_in_fours;  // contiguous along M, and aligned
    const int* a_rows;
    global_view<const e4m3, 2> a_bytes;  // what `a_rows` picks from
    /// Scales for each step, if they have data. Each of B's covers `1 << b_scale_shift` rows.
    global_view<const float, 3> a_scale, b_scale;
    int b_scale_shift;
};

/// A view with no data is left out.
struct gemm_epilogue_inputs {
    activation function;
    bool is_affine;  // whether it has scales or a bias
    dtype bias_type;
    float min_amax;
    global_view<const float, 2> row_scale, col_scale;  // [G, rows of a] and [G, N]
    global_view<const void, 2> bias;                   // [G, N]
    const float* row_weights;
    global_view<const void, 3> residual;
    global_view<float, 3> d_scale;
};

struct gemm_results {
    ragged_tensor_map<any_tile, 3> d_map;
    dtype type;
    write_mode mode;
    cache_hint hint;
    bool has_map, has_aligned_rows, has_epilogue;
    const float *a_scalar, *b_scalar;
    const int* d_rows;
    global_view<void, 3> d;
    /// For stream-K.
    float* partial_sums;
    uint64_t* counters;
};

struct gemm_parameters {
    enum tile_order { a_panel, b_panel, bf16_tile, fp16_tile, fp32_tile, fp8_tile };

    gemm_operands operands;
    gemm_results results;
    gemm_work work;
    bool fills_gpu;
    gemm_epilogue_inputs epilogue;
};

}  // namespace kittens::kernels

// What a quantisation kernel fixes at compile time, and what the host tells it.
#pragma once

#include <kittens/kernels/common/parameters.cuh>

namespace kittens::kernels {

/// The side of the kernel's square tile, and of a block.
inline constexpr int quantize_side = 128;

struct quantize_config {
    /// Each has a tile in flight.
    int warpgroups = 3;

    bool operator==(const quantize_config&) const = default;
};

struct quantize_key {
    dtype x, q;
    quantize_config config;

    bool operator==(const quantize_key&) const = default;
};

KITTENS_HOST_DEVICE constexpr int most_warpgroups(dtype x) { return x == dtype::fp32 ? 2 : 4; }

constexpr const char* why_invalid_quantize(quantize_key key) {
    if (key.x != dtype::fp32 && size_of(key.x) != 2) return "x must be bf16, fp16 or fp32";
    if (size_of(key.q) != 1) return "q must be e4m3 or e5m2";
    if (key.config.warpgroups < 1) return "warpgroups must be at least 1";
    return key.config.warpgroups > most_warpgroups(key.x) ? "the warpgroups need too much shared memory" : nullptr;
}

/// Blocks that span tiles take a `measure` launch, which raises `scale` atomically, and then an `apply` launch.
enum class quantize_pass { whole, measure, apply };

struct quantize_parameters {
    enum tile_order { x_tile, q_tile };

    tensor_map<any_tile, 3> x_map, q_map;
    global_view<const void, 3> x;
    global_view<void, 3> q;       // [group, column, row] if `transposes`
    global_view<float, 3> scale;  // [group, run of lines, tile along the lines]; stride 0 where tiles share a scale
    divisor tiles_across, tiles_down, lines_per_scale;
    int tiles;
    float min_amax;
    quantize_pass pass;
    bool lines_are_columns, transposes;
    bool x_by_tma, q_by_tma;
    bool fills_gpu;
};

}  // namespace kittens::kernels

// The compiled GEMM configurations, and a model of what each costs on a shape.
#pragma once

#include <kernels/gemm/config.cuh>

#include <algorithm>
#include <cmath>

namespace kittens::detail {

inline constexpr gemm_config prebuilt_gemm[] = {
    {.tile_m = 128, .tile_n = 256, .stages = 4, .cluster = 2},
    {.tile_m = 128, .tile_n = 256, .stages = 4},
    {.tile_m = 128, .tile_n = 192, .stages = 5, .cluster = 2},
    {.tile_m = 128, .tile_n = 128, .stages = 5},
    {.tile_m = 64, .tile_n = 128, .stages = 8},
    {.tile_m = 64, .tile_n = 64, .stages = 12},
    {.tile_m = 64, .tile_n = 32, .stages = 16},
};

/// Roughly the SM cycles that the call takes; infinite if the configuration cannot run it.
inline double estimated_cycles(gemm_config config, int m, int n, int k, int sms) {
    if (config.cluster > sms) return HUGE_VAL;
    // A step is bound by the tensor cores, or by a consumer's chain of product, wait and promotion.
    const double tensor_cycles = 4.15 * config.tile_n * config.tile_m / 128;
    const double chain_cycles = (config.tile_m == 128 ? 440 : 190) + 2.0 * config.tile_n;
    const double sharing = config.cluster == 2 ? 0.99 : 1;  // fewer reads of L2 leave power for a faster clock
    const double step = std::max(tensor_cycles, chain_cycles) * sharing;
    const int64_t tiles = int64_t{ceil_div(m, config.tile_m * config.cluster)} * ceil_div(n, config.tile_n);
    const auto waves = static_cast<double>(ceil_div(tiles, sms / config.cluster));
    const double between_tiles = config.tile_m * config.tile_n / 32.0;
    return waves * (ceil_div(k, scale_block) * step + between_tiles);
}

}  // namespace kittens::detail

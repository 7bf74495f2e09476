// A model of what a configuration costs on a shape, fitted to an H100.
#pragma once

#include <kittens/kernels/gemm/host/problem.cuh>

#include <algorithm>
#include <cmath>

namespace kittens::kernels {

/// The longest of several times that overlap, and a little longer when they are close.
template <class... Times>
double overlapped(Times... times) {
    return std::sqrt(std::sqrt(((times * times * (times * times)) + ...)));
}

/// What one step along K takes when DRAM keeps up and a share `busy` of an H100's SMs is at work.
inline double step_cycles(gemm_config config, gemm_kind kind, double loaded_rows, double busy) {
    const double area = config.tile_m * config.tile_n;
    // A promoting consumer's product, wait and promotion follow one another.
    const double promoting = config.tile_m == 128 ? 182 + 1.9 * config.tile_n : 131 + 1.35 * config.tile_n;
    const int scales = kind.summing == gemm_summing::block ? config.tile_n / scale_cols(config, kind) : 0;
    const double consuming =
        std::max(area / 58, kind.summing == gemm_summing::direct ? 119 : promoting) + scales * config.tile_m / 6.44;
    const double from_l2 = 1.54 * loaded_rows * busy, latency = 1690.0 / config.stages;
    return overlapped(consuming, from_l2, latency) + busy * area / 82;  // products cost power, and so clock speed
}

/// Roughly the cycles, at 1.75 GHz, that the call takes; infinite if the configuration cannot run it.
inline double estimated_cycles(gemm_config config, const gemm_problem& problem) {
    const int workers = problem.where.clusters_of(cluster_blocks(config));
    if (workers == 0 || (config.cluster > 1 && splits_rows(problem.by))) return HUGE_VAL;
    const double groups = std::max(problem.groups, 1), rows = problem.expected_m;
    const double tile_rows = config.tile_m * config.cluster, area = config.tile_m * config.tile_n;
    // Sizes that only the device knows scatter around the expected one, and end half way through a tile.
    const bool scatters = problem.by == grouping::masked || problem.by == grouping::ragged;
    const double row_tiles = scatters ? std::max(1.0, rows / tile_rows + 0.5) : std::ceil(rows / tile_rows);
    const double tiles = std::max(1.0, groups * row_tiles * ceil_div(problem.n, config.tile_n));
    const double k_bytes = size_of(problem.kind.a) * (problem.k / (problem.by == grouping::along_k ? groups : 1));
    const double steps = std::ceil(k_bytes / step_bytes / config.split);
    // Rows that are not multiples of a cache line straddle two in each step.
    const double loaded_rows = (std::min(problem.m, config.tile_m) + 1.0 * config.tile_n / config.cluster) *
                               (int64_t{problem.k} * size_of(problem.kind.a) % step_bytes == 0 ? 1 : 1.8);
    const double adding = config.split == 1 ? 0 : 1170 + share_bytes(config) / 17.3;
    const double dram = groups * ((rows + problem.n) * k_bytes + rows * problem.n * size_of(problem.kind.d)) / 1740;

    const auto wave = [&](double count) {
        const double busy = count * cluster_blocks(config) / 132;
        const double tile = steps * step_cycles(config, problem.kind, loaded_rows, busy) + 540 + area / 40;
        return overlapped(tile, dram * count / tiles) + adding;
    };
    const double full_waves = std::floor(tiles / workers), rest = tiles - full_waves * workers;
    const double waves = (full_waves > 0 ? full_waves * wave(workers) : 0) + (rest > 0 ? wave(rest) : 0);
    // Half of each SM, or half of the SMs, lets the next kernel set up early.
    const bool leaves_half = 2 * (ring_bytes(config, problem.kind) + share_bytes(config)) <= max_shared_bytes ||
                             2 * tiles * cluster_blocks(config) <= problem.where.sms;
    return (leaves_half ? 3000 : 3740) + waves + area / 6.47;
}

}  // namespace kittens::kernels

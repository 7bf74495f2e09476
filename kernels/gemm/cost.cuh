// A model of what a configuration costs on a shape, fitted to an H100.
#pragma once

#include <kittens/kernels/gemm/problem.cuh>

#include <algorithm>
#include <cmath>

namespace kittens::detail {

/// The cycles that one step along K takes when DRAM keeps up.
inline double step_cycles(gemm_config config, gemm_summing summing, int live_rows) {
    const double tensor_cores = config.tile_m * config.tile_n / 32.0;
    // A promoting consumer's product, wait and promotion follow one another.
    const double promoting = config.tile_m == 128 ? 140 + 3.57 * config.tile_n : 230.0 + config.tile_n;
    const int bytes = (std::min(live_rows, config.tile_m) + config.tile_n / config.cluster) * step_bytes;
    // Reads of L2 also cost power, and with it clock speed.
    return std::max({tensor_cores, summing == gemm_summing::direct ? 110 : promoting, bytes / 52.0}) + bytes / 6300.0;
}

/// Roughly the SM cycles that the call takes; infinite if the configuration cannot run it.
inline double estimated_cycles(gemm_config config, const gemm_problem& problem) {
    if (cluster_blocks(config) > problem.where.sms || (config.cluster > 1 && splits_rows(problem.by))) return HUGE_VAL;
    const double groups = std::max(problem.groups, 1), rows = problem.expected_m;
    const double tile_rows = config.tile_m * config.cluster, area = config.tile_m * config.tile_n;
    // Sizes that only the device knows scatter around the expected one, and end half way through a tile.
    const bool scatters = problem.by == grouping::masked || problem.by == grouping::ragged;
    const double row_tiles = scatters ? std::max(1.0, rows / tile_rows + 0.5) : std::ceil(rows / tile_rows);
    const double tiles = std::max(1.0, groups * row_tiles * ceil_div(problem.n, config.tile_n));
    const double k_bytes = size_of(problem.kind.a) * (problem.k / (problem.by == grouping::along_k ? groups : 1));
    const double steps = std::ceil(k_bytes / step_bytes / config.split);
    const double adding = config.split == 1 ? 0 : 1000 + share_bytes(config) / 32.0;
    const double tile = steps * step_cycles(config, problem.kind.summing, problem.m) + area / 15 + adding;
    const double dram = groups * ((rows + problem.n) * k_bytes + rows * problem.n * size_of(problem.kind.d)) / 1650;

    // A wave takes as long as a tile or as its share of DRAM traffic, and a little longer when those are close.
    const auto wave = [&](double count) {
        const double share = dram * count / tiles;
        return std::sqrt(std::sqrt(tile * tile * tile * tile + share * share * share * share));
    };
    const int workers = most_workers(config, problem.where.sms);
    const double full_waves = std::floor(tiles / workers), rest = tiles - full_waves * workers;
    const double ends = area / 20 + (cluster_blocks(config) > 1 ? 160 : 0);
    const double cycles = full_waves * wave(workers) + (rest > 0 ? wave(rest) : 0) + ends;
    // Half an SM lets the next kernel set up early, but too few such blocks keep too few loads in flight.
    if (2 * (ring_bytes(config, problem.kind) + share_bytes(config)) > max_shared_bytes) return cycles;
    return cycles * (3 * tiles > 2 * workers ? 0.99 : 1.1);
}

}  // namespace kittens::detail

// A model of what a configuration costs on a shape, fitted to an H100.
#pragma once

#include <kittens/kernels/gemm/host/work.cuh>

#include <algorithm>
#include <cmath>

namespace kittens::kernels {

/// The longest of several times that overlap, and a little longer when they are close.
template <class... Times>
double overlapped(Times... times) {
    return std::sqrt(std::sqrt(((times * times * (times * times)) + ...)));
}

inline bool can_run(gemm_config config, const gemm_problem& problem) {
    return problem.where.clusters_of(cluster_blocks(config)) > 0 && why_unsuited(config, problem) == nullptr;
}

/// Whether two blocks fit on an SM, so that the next kernel can set itself up beside this one.
constexpr bool takes_half(gemm_config config, gemm_kind kind) {
    return consumers_of(config) == 1 && pipeline_bytes(config, kind) + 128 * sum_cols(config) + 1024 <= 113 * 1024;
}

/// What one step along K takes when DRAM keeps up and a share `busy` of an H100's SMs is at work.
inline double step_cycles(const gemm_key& key, double loaded_rows, double busy) {
    const gemm_config config = key.config;
    const double area = config.tile_m * config.tile_n;
    // A promoting consumer's product, wait and promotion follow one another.
    const double promoting = consumers_of(config) == 2 ? 182 + 1.9 * sum_cols(config) : 131 + 1.35 * sum_cols(config);
    const double consuming = std::max(area / 58, key.kind.summing == gemm_summing::direct ? 119 : promoting) *
                             (key.kind.summing == gemm_summing::fine ? 1.3 : 1);
    return overlapped(consuming, 1.54 * loaded_rows * busy, 1690.0 / config.stages) + busy * area / 82;
}

/// Roughly the cycles, at 1.75 GHz, that the call takes; infinite if the configuration cannot run it.
inline double estimated_cycles(const gemm_key& key, const gemm_problem& problem) {
    const gemm_config config = key.config;
    if (!can_run(config, problem)) return HUGE_VAL;
    const double workers = problem.where.clusters_of(cluster_blocks(config));
    const double groups = std::max(problem.groups, 1), rows = problem.expected_m, area = config.tile_m * config.tile_n;
    const bool scatters = problem.by == grouping::masked || problem.by == grouping::ragged;
    const double row_tiles =
        scatters ? std::max(1.0, rows / cluster_m(config) + 0.5) : std::ceil(rows / cluster_m(config));
    const double tiles = std::max(1.0, groups * row_tiles * ceil_div(problem.n, cluster_n(config)));
    const double all_steps = steps_of(problem) / (problem.by == grouping::along_k ? groups : 1);
    const double steps = std::ceil(all_steps / config.split);
    const double loaded_rows = std::min(problem.m, config.tile_m) + 1.0 * config.tile_n / config.cluster;
    const double adding = config.split == 1 ? 0 : 1170 + (config.split - 1) * sum_cols(config) * 15;
    const double dram =
        groups * ((rows + problem.n) * all_steps * step_bytes + rows * problem.n * size_of(problem.kind.d)) / 1740;
    const auto wave = [&](double count, double blocks, double length) {
        const double tile =
            length * step_cycles(key, loaded_rows, blocks * cluster_blocks(config) / 132) + 540 + area / 40;
        return overlapped(tile, dram * count / tiles) + adding;
    };
    const double full_waves = std::floor(tiles / workers), rest = tiles - full_waves * workers;
    double last_wave = rest > 0 ? wave(rest, rest, steps) : 0;
    if (config.stream_k != 0 && problem.by == grouping::batch) {
        const stream_k_schedule shares = shares_of(config, problem);
        if (shares.parts() > 1 && workspace_for(config, shares) <= problem.workspace_bytes) {
            last_wave = wave(rest, workers, shares.longest_part()) + 1500 + (shares.parts() - 1) * area / 10;
        }
    }
    return (takes_half(config, key.kind) ? 3000 : 3740) +
           (full_waves > 0 ? full_waves * wave(workers, workers, steps) : 0) + last_wave + area / 6.47;
}

}  // namespace kittens::kernels

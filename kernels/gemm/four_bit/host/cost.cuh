// A model of what a configuration of the 4-bit GEMM costs on a shape, in cycles of an H100 at 1.75 GHz.
#pragma once

#include <kittens/kernels/gemm/four_bit/host/problem.cuh>
#include <kittens/kernels/gemm/host/cost.cuh>

namespace kittens::kernels {

/// What the consumers take for 128 of K: the products, or the widening that runs beside them.
inline double consuming_cycles(four_bit_config config) {
    const double widening = config.tile_m > 96 ? 0 : (config.tile_n == 64 ? 560 : 300) + 1.3 * config.tile_m;
    return config.tile_n / 64.0 * overlapped(4.2 * config.tile_m, widening);
}

/// What it takes to hand one part's sums over through L2, for stream-K.
inline double hand_over_cycles(four_bit_config config) { return 1400 + config.tile_m * config.tile_n / 12.0; }

/// The problem as the shared schedules see it with this configuration.
inline gemm_problem in_steps_of(four_bit_config config, gemm_problem problem) {
    const double step = std::max(consuming_cycles(config), 4.5 * config.tile_n) * scheduled_step(config) / 128;
    problem.step_length = scheduled_step(config);
    problem.step_overhead = static_cast<int>(std::ceil(hand_over_cycles(config) / step));
    return problem;
}

/// Infinite if the configuration cannot run the problem.
inline double estimated_cycles(const four_bit_key& key, const four_bit_problem& whole) {
    const four_bit_config config = key.config;
    const gemm_config shared = as_gemm(key).config;
    const gemm_problem problem = in_steps_of(config, whole.gemm);
    // Requantising needs both consumers' totals in one block.
    const bool divides_k = config.stream_k != 0 || config.split > 1;
    if (!can_run(shared, problem) || (problem.kind.d == dtype::e4m3 && divides_k)) return HUGE_VAL;
    const double workers = problem.where.clusters_of(cluster_blocks(shared));
    const double groups = clamp(problem.groups, 1, problem.by == grouping::ragged ? std::max(problem.m, 1) : INT32_MAX);
    const double rows = problem.expected_m, area = config.tile_m * config.tile_n;
    const bool scatters = problem.by == grouping::masked || problem.by == grouping::ragged;
    const double row_tiles = scatters ? std::max(1.0, rows / config.tile_m + 0.5) : std::ceil(rows / config.tile_m);
    const double tiles = std::max(1.0, groups * row_tiles * ceil_div(problem.n, cluster_n(shared)));
    const packed_layout layout = packed_layout::of(whole.b.header);
    const double b_bytes = layout.block_words / 16.0;  // for one row and 128 of K
    const double loaded = b_bytes * config.tile_n + 256.0 * std::min(problem.m, config.tile_m) / config.cluster;
    const double dram = groups * (layout.k_blocks * (256 * rows + b_bytes * problem.n) + 2 * rows * problem.n) / 1720;
    const bool leaves_half = takes_half(key);
    // Two blocks of one launch sometimes land on one SM, which was measured to take 1.45 times as long.
    const double consuming = consuming_cycles(config) * (leaves_half ? 1.2 : 1);
    const auto wave = [&](double count, double busy_workers, double steps) {
        const double loading = loaded / std::min(55.0, 5000 / (busy_workers * cluster_blocks(shared)));
        const double tile = steps * scheduled_step(config) / 128 * overlapped(consuming, loading) + 400 + area / 16;
        return overlapped(tile, dram * count / tiles) + (config.split == 1 ? 0 : 1100 + (config.split - 1) * area / 10);
    };
    const double steps = ceil_div(steps_of(problem), config.split);
    const double full_waves = std::floor(tiles / workers), rest = tiles - full_waves * workers;
    double last_wave = rest > 0 ? wave(rest, rest, steps) : 0;
    if (config.stream_k != 0 && problem.by == grouping::batch) {
        const stream_k_schedule shares = shares_of(shared, problem);
        if (shares.parts() > 1 && workspace_for(shared, shares) <= problem.workspace_bytes) {
            last_wave = wave(rest, workers, shares.longest_part()) + 1500 + shares.parts() * area / 8;
        }
    }
    return (leaves_half ? 1500 : 5000) + (full_waves > 0 ? full_waves * wave(workers, workers, steps) : 0) + last_wave;
}

}  // namespace kittens::kernels

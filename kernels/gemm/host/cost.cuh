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

inline constexpr double cycles_per_microsecond = 1750;

/// In cycles, unless they say otherwise. `tools/profiler/fit_gemm_cost.cu` fits them, and prints them in this order.
struct gemm_costs {
    // One step along K.
    double product = 1.54;         ///< for each of a consumer's columns
    double product_reads = 0.751;  ///< for each row that it reads from shared memory
    double least_step = 173;
    double alone = 113, alone_column = 1.37;  ///< a promoting consumer's product, wait and promotion
    double pair = 223, pair_column = 1.67;    ///< the same for two consumers
    double scale = 7.24;                      ///< each scale that a consumer's thread reads
    double swapped_column = 1.73;             ///< the same for swapped sums, which have a scale for each column
    double l2_row = 1.64;                     ///< each row that a block asks L2 for, if all SMs do
    double split_l2 = 1.61;                   ///< a factor, as a split's neighbours ask for different rows
    double received_row = 1.22;               ///< each row that it receives
    double latency = 1170;                    ///< shared among the stages
    double power = 0.00779;                   ///< for each element of a tile, as products lower the clock
    double straddling = 1.8;                  ///< a factor, for rows that are not whole cache lines
    // One tile.
    double tile = 325, tile_element = 0.0282;
    double scales_by_epilogue = 1400;  ///< for a kernel of block scales, given a call without them
    double split = 318, split_element = 0.142;
    double stream = 3120, stream_element = 0.116, stream_part = 0.109;
    double stream_wave = 0.0133;  ///< the share of each full wave that a full last one costs in clock speed
    double dram_bytes = 1890;     ///< in a cycle
    double idle_sms = 0.192;      ///< how much slower DRAM is read, for the share of SMs that is idle
    double shared_dram = 1.18;    ///< a factor, if several clusters read each part of B
    // One launch.
    double launch = 3900, early_launch = 3180, prefetching_launch = 2570, cluster_launch = 338, last_element = 0.0918;
};

/// Whether two blocks fit on an SM, so that the next kernel can set itself up beside this one.
constexpr bool takes_half(gemm_config config, gemm_kind kind) {
    const int64_t staging = 128 * consumers_of(config) * sum_cols(config);
    return has_few_registers(config, kind) && pipeline_bytes(config, kind) + staging + 1024 <= half_sm_shared_bytes;
}

/// Whether a block fetches its first steps of B into L2 before the previous kernel has ended. That was measured to
/// save about 1 us where B is large, and to cost half as much where it is small or the block starts early anyway.
inline bool prefetches(gemm_config config, const gemm_problem& problem) {
    const double b_bytes = 1.0 * problem.n * problem.k * size_of(problem.kind.b);
    return problem.table == nullptr && problem.m <= 128 && b_bytes > 30e6 && !takes_half(config, problem.kind);
}

/// What one step along K takes when DRAM keeps up and a share `busy` of an H100's SMs is at work.
inline double step_cycles(const gemm_key& key, const gemm_problem& problem, double busy, const gemm_costs& of) {
    const gemm_config config = key.config;
    const double consumers = consumers_of(config), cols = sum_cols(config);
    const double products = consumers * std::max(of.product * cols, of.product_reads * (64 + cols));
    double consuming = std::max(products, of.least_step);
    if (key.kind.summing != gemm_summing::direct) {
        consuming =
            std::max(products, consumers == 1 ? of.alone + of.alone_column * cols : of.pair + of.pair_column * cols);
    }
    if (scales_each_step(key.kind)) {
        consuming += consumers * (config.swap != 0 || key.kind.summing == gemm_summing::fine
                                      ? of.swapped_column * cols
                                      : of.scale * cols / scale_cols(config, key.kind));
    }
    const double a_rows = std::min(problem.m, config.tile_m), b_rows = config.tile_n;
    const double asked = config.swap != 0 ? a_rows / config.cluster + b_rows : a_rows + b_rows / config.cluster;
    const bool has_narrow_panels = problem.kind.b_transposed && config.tile_n % 64 != 0;
    const bool straddles = int64_t{problem.k} * size_of(problem.kind.a) % step_bytes != 0;
    const double lines = has_narrow_panels ? 4 : straddles ? of.straddling : 1;
    const double l2_row = of.l2_row * (config.split > 1 ? of.split_l2 : 1) * std::min(busy, 1.0);
    return overlapped(consuming, l2_row * asked * lines, of.received_row * (a_rows + b_rows) * lines,
                      of.latency / config.stages) +
           of.power * busy * config.tile_m * config.tile_n;
}

/// Roughly the cycles that the call takes; infinite if the configuration cannot run it.
inline double estimated_cycles(const gemm_key& key, const gemm_problem& problem, const gemm_costs& of = {}) {
    const gemm_config config = key.config;
    if (!can_run(config, problem)) return HUGE_VAL;
    const double workers = problem.where.clusters_of(cluster_blocks(config));
    const double groups = std::max(problem.groups, 1), rows = problem.expected_m, area = config.tile_m * config.tile_n;
    // Sizes that only the device knows scatter around the expected one, and end half way through a tile.
    const bool scatters = problem.by == grouping::masked || problem.by == grouping::ragged;
    const double row_tiles =
        scatters ? std::max(1.0, rows / cluster_m(config) + 0.5) : std::ceil(rows / cluster_m(config));
    const double tiles = std::max(1.0, groups * row_tiles * ceil_div(problem.n, cluster_n(config)));
    const double all_steps = steps_of(problem) / (problem.by == grouping::along_k ? groups : 1);
    const double steps = std::ceil(all_steps / config.split);
    const double adding =
        config.split == 1 ? 0 : of.split + of.split_element * (config.split - 1) * 64 * sum_cols(config);
    const double scaling = scales_each_step(key.kind) && !scales_each_step(problem.kind) ? of.scales_by_epilogue : 0;
    const double dram = (rows > cluster_m(config) ? of.shared_dram : 1) * groups *
                        ((rows + problem.n) * all_steps * step_bytes + rows * problem.n * size_of(problem.kind.d)) /
                        of.dram_bytes;
    const auto wave = [&](double count, double busy_workers, double length) {
        const double busy = busy_workers * cluster_blocks(config) / 132, step = step_cycles(key, problem, busy, of);
        const double reading = dram * count / tiles * (1 + of.idle_sms * (1 - std::min(busy, 1.0)));
        return overlapped(length * step + of.tile + of.tile_element * area, reading) + adding + scaling;
    };
    const double full_waves = std::floor(tiles / workers), rest = tiles - full_waves * workers;
    const double whole_waves = full_waves > 0 ? full_waves * wave(workers, workers, steps) : 0;
    double last_wave = rest > 0 ? wave(rest, rest, steps) : 0;
    if (config.stream_k != 0 && problem.by == grouping::batch) {
        const stream_k_schedule shares = shares_of(config, problem);
        if (shares.parts() > 1 && workspace_for(config, shares) <= problem.workspace_bytes) {
            last_wave = wave(rest, workers, shares.longest_part()) + of.stream + of.stream_wave * whole_waves +
                        area * (of.stream_element + of.stream_part * (shares.parts() - 1));
        }
    }
    // Half of each SM, or half of the SMs, lets the next kernel start early.
    const bool leaves_half = takes_half(config, key.kind) || 2 * tiles <= workers;
    const double launch = leaves_half                   ? of.early_launch
                          : prefetches(config, problem) ? of.prefetching_launch
                                                        : of.launch;
    // After another kernel, whose SMs come free unevenly, two half-sized blocks of one launch often land on one SM. In
    // a model that was measured to cost a long GEMM a quarter of its time, and a short one nothing.
    const double waves = whole_waves + last_wave;
    const double doubling_up =
        problem.constant_b && takes_half(config, key.kind) ? std::max(waves - 30000, 0.0) / 4 : 0;
    return launch + (cluster_blocks(config) > 1 ? of.cluster_launch : 0) + waves + doubling_up + of.last_element * area;
}

}  // namespace kittens::kernels

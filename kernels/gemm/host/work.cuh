// How a problem is cut into a configuration's tiles, and dealt out.
#pragma once

#include <kittens/kernels/gemm/host/problem.cuh>

namespace kittens::kernels {

inline constexpr int l2_bytes = 50 << 20;

/// A cluster's rows, and its rows of B.
constexpr int cluster_m(gemm_config config) { return config.tile_m * (config.swap != 0 ? 1 : config.cluster); }
constexpr int cluster_n(gemm_config config) { return config.tile_n * (config.swap != 0 ? config.cluster : 1); }

inline int steps_of(const gemm_problem& problem) {
    if (problem.step_length > 0) return ceil_div(problem.k, problem.step_length);
    return static_cast<int>(ceil_div(int64_t{problem.k} * size_of(problem.kind.a), step_bytes));
}

constexpr const char* why_unsuited(gemm_config config, grouping by) {
    if (cluster_m(config) > config.tile_m && splits_rows(by)) {
        return "groups: they divide the rows; that needs a configuration with cluster = 1, or with swap";
    }
    if (by == grouping::contiguous && 128 % config.tile_m != 0) return "m_indices: it needs a tile_m that divides 128";
    return nullptr;
}

/// Why a valid configuration cannot run the problem, or null.
inline const char* why_unsuited(gemm_config config, const gemm_problem& problem) {
    if (config.split > 1 && problem.batch_invariant) return "batch_invariant: it is true; that needs a split of 1";
    // The checks have counted tiles of 64 by 16, and none but a swapped one has fewer elements or rows.
    const int64_t groups = problem.by == grouping::contiguous ? 1 : problem.groups;
    if (config.swap != 0 &&
        (int64_t{problem.m} / config.tile_m + 1) * (problem.by == grouping::ragged ? 1 : groups) + groups >
            max_tiles / (problem.n / config.tile_n + 1)) {
        return "d: it has more than 2^30 of this configuration's tiles";
    }
    return why_unsuited(config, problem.by);
}

/// How many steps' time it takes to hand a part's sums over through L2: a fixed delay, and the writing of the sums.
inline int stream_k_overhead(gemm_config config) { return 3 + 40000 / (config.tile_m * config.tile_n); }

/// A band of A's rows stays in L2 while all of B streams past it, so bands are as tall as a third of L2 allows. With a
/// long K nothing stays, and 2048 rows make the tiles that run together about square.
inline int band_of(gemm_config config, const gemm_problem& problem) {
    const int64_t k_bytes = std::max<int64_t>(int64_t{problem.k} * size_of(problem.kind.a), 1);
    const int rows =
        ceil_div(std::max(problem.by == grouping::contiguous ? problem.expected_m : problem.m, 1), cluster_m(config));
    const int tallest = static_cast<int>(std::max<int64_t>(2048, l2_bytes / 3 / k_bytes)) / cluster_m(config);
    return ceil_div(rows, ceil_div(rows, tallest));
}

/// For a problem whose tiles the host can count.
inline stream_k_schedule shares_of(gemm_config config, const gemm_problem& problem) {
    const int rows = ceil_div(problem.m, cluster_m(config)) * (problem.by == grouping::contiguous ? 1 : problem.groups);
    const bool streams = config.stream_k != 0 && problem.by == grouping::batch && !problem.batch_invariant;
    const int overhead = problem.step_length > 0 ? problem.step_overhead : stream_k_overhead(config);
    return {rows,
            ceil_div(problem.n, cluster_n(config)),
            steps_of(problem),
            problem.where.clusters_of(cluster_blocks(config)),
            streams ? overhead : stream_k_schedule::never,
            band_of(config, problem)};
}

/// Sets the pointers for stream-K, and returns the bytes that they take.
inline size_t lay_out_workspace(gemm_config config, const stream_k_schedule& shares, void* start,
                                gemm_results& results) {
    const int64_t tiles = shares.divided() * config.cluster;
    workspace_layout layout(start);
    results.counters = layout.take<uint64_t>(tiles * consumers_of(config) * 2);  // a consumer has one or two units
    results.partial_sums = layout.take<float>(tiles * shares.parts() * config.tile_m * config.tile_n);
    return layout.bytes();
}

inline size_t workspace_for(gemm_config config, const stream_k_schedule& shares) {
    gemm_results unused;
    return lay_out_workspace(config, shares, nullptr, unused);
}

inline gemm_work plan_work(gemm_config config, const gemm_problem& problem) {
    gemm_work work{.by = problem.by,
                   .groups = problem.groups,
                   .m = problem.m,
                   .k = problem.k,
                   .table = problem.table,
                   .shares = {},
                   .rows_per_group = divisor(ceil_div(problem.m, cluster_m(config))),
                   .segments = {},
                   .pair_run = divisor(std::max(problem.pair_run, 1)),
                   .pairs = problem.n / 2};
    if (problem.by == grouping::masked || problem.by == grouping::ragged) {
        work.segments = {{problem.table, problem.groups, problem.m, problem.by == grouping::masked},
                         config.tile_m,
                         ceil_div(problem.n, cluster_n(config)),
                         problem.where.clusters_of(cluster_blocks(config)),
                         2048 / config.tile_m};
        return work;
    }
    work.shares = shares_of(config, problem);
    if (workspace_for(config, work.shares) > problem.workspace_bytes) {
        config.stream_k = 0;
        work.shares = shares_of(config, problem);
    }
    return work;
}

inline int blocks_of(gemm_config config, const gemm_work& work) {
    return std::max(work.shares.workers(), work.segments.workers()) * cluster_blocks(config);
}

}  // namespace kittens::kernels

// From a checked GEMM problem to a running kernel.
#pragma once

#include <kittens/kernels/common/fill.cuh>
#include <kittens/kernels/gemm/device/kernel.cuh>
#include <kittens/kernels/gemm/host/problem.cuh>

namespace kittens::kernels {

inline constexpr int l2_bytes = 50 << 20;

/// A band of A's rows stays in L2 while all of B streams past it, so bands are as tall as a third of L2 allows. With a
/// long K nothing stays, and 2048 rows make the tiles that run together about square.
inline gemm_work plan_work(gemm_config config, const gemm_problem& problem) {
    const int tile_rows = config.tile_m * config.cluster, rows = ceil_div(problem.m, tile_rows);
    const int64_t k_bytes = int64_t{problem.k} * size_of(problem.kind.a);
    const int group_rows = ceil_div(problem.by == grouping::contiguous ? problem.expected_m : problem.m, tile_rows);
    const int tallest = static_cast<int>(std::max<int64_t>(2048, l2_bytes / 3 / k_bytes)) / tile_rows;
    const int band = ceil_div(group_rows, ceil_div(group_rows, tallest));
    // Ragged groups can each end in a short tile.
    const int all_rows = problem.by == grouping::contiguous ? rows
                         : problem.by == grouping::ragged   ? rows + problem.groups
                                                            : rows * problem.groups;
    const int cols = ceil_div(problem.n, config.tile_n);
    const grid_schedule grid(all_rows, cols, problem.where.clusters_of(cluster_blocks(config)), band);
    return {problem.by,    problem.table, problem.groups,
            problem.m,     problem.k,     static_cast<int>(ceil_div(k_bytes, step_bytes)),
            grid,          divisor(rows), cols,
            grid.workers()};
}

template <class T>
global_view<const T, 3> operand_view(const tensor& operand, bool transposed) {
    auto view = typed<const T>(operand);
    if (transposed) {
        std::swap(view.extents[1], view.extents[2]);
        std::swap(view.strides[1], view.strides[2]);
    }
    return view;
}

/// Fills in all but the epilogue, for a problem that is not empty. The kernel object is laid out alike in every
/// configuration, so `config` and the boxes of a, b and d may be those of a kernel that was compiled at run time.
template <class Kernel>
status fill_gemm(Kernel& kernel, gemm_config config, const tile_shape* boxes, const gemm_problem& problem) {
    const gemm_kind kind = problem.kind;
    kernel.d = typed<typename Kernel::d_type>(problem.d);
    auto a = operand_view<typename Kernel::a_type>(problem.a, kind.a_transposed);
    KITTENS_TRY(detail::fill_map("a", kernel.a, {a, boxes[0].element_bytes}, boxes[0]));
    const bool has_tail = !kind.a_transposed && problem.m > config.tile_m && problem.m % config.tile_m != 0;
    kernel.tail_row = has_tail ? problem.m / config.tile_m * config.tile_m : INT32_MAX;
    if (has_tail) {
        a.data += a.offset({0, kernel.tail_row, 0}), a.extents[1] -= kernel.tail_row;
        KITTENS_TRY(detail::fill_map("a", kernel.a_tail, {a, boxes[0].element_bytes}, boxes[0]));
    }
    KITTENS_TRY(detail::fill_map(
        "b", kernel.b, {operand_view<typename Kernel::b_type>(problem.b, kind.b_transposed), boxes[1].element_bytes},
        boxes[1]));
    kernel.has_d_map = check_tma_layout("d", kernel.d).ok();
    if (kernel.has_d_map)
        KITTENS_TRY(detail::fill_map("d", kernel.d_map, {kernel.d, boxes[2].element_bytes}, boxes[2]));
    kernel.a_scale = typed<const float>(problem.a_scale);
    kernel.b_scale = typed<const float>(problem.b_scale);
    const int64_t* const strides = kernel.a_scale.strides;
    kernel.a_scale_in_fours = strides[1] == 1 && (strides[0] | strides[2] | problem.m) % 4 == 0 &&
                              reinterpret_cast<uintptr_t>(kernel.a_scale.data) % 16 == 0 &&
                              problem.by != grouping::ragged;
    kernel.work = plan_work(config, problem);
    kernel.d_mode = problem.accumulate ? write_mode::accumulate : write_mode::overwrite;
    // What is read once, or is too large for L2 to keep, would only push the rest out.
    kernel.b_hint = problem.m <= config.tile_m * config.cluster ? cache_hint::evict_first : cache_hint::normal;
    const double d_bytes = static_cast<double>(problem.groups) * problem.expected_m * problem.n * size_of(kind.d);
    kernel.d_hint = d_bytes > l2_bytes ? cache_hint::evict_first : cache_hint::normal;
    kernel.fills_gpu = problem.where.fills_gpu;
    return {};
}

template <gemm_config Config, gemm_kind Kind, class Epilogue>
status launch_gemm(const gemm_problem& problem, const Epilogue& epilogue) {
    using kernel_type = gemm_kernel<Config, Kind, Epilogue>;
    auto d = typed<typename kernel_type::d_type>(problem.d);
    KITTENS_TRY(check_cluster_fits(cluster_blocks(Config), problem.where));
    if (d.empty()) return {};
    if (problem.k == 0) {
        if (!std::is_same_v<Epilogue, no_epilogue>) {
            return {status_code::invalid_argument, "a: K is 0; an epilogue needs at least 1"};
        }
        if (d.strides[0] == 0) d.extents[0] = 1;
        return problem.accumulate ? status{} : fill_tensor(d, 0, problem.where);
    }
    constexpr tile_shape boxes[] = {shape_of<typename kernel_type::a_tile>, shape_of<typename kernel_type::b_tile>,
                                    shape_of<typename kernel_type::out_relay::tile>};
    kernel_type kernel{};
    KITTENS_TRY(fill_gemm(kernel, Config, boxes, problem));
    kernel.epilogue = epilogue;
    return launch(kernel, problem.where.of(kernel.work.workers * cluster_blocks(Config)));
}

}  // namespace kittens::kernels

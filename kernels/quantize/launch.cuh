// Lays a quantisation problem out as the kernel's tiles, lines and passes.
#pragma once

#include <kittens/kernels/common/fill.cuh>
#include <kittens/kernels/quantize/kernel.cuh>

namespace kittens::detail {

template <class T>
global_view<T, 3> with_matrices_transposed(global_view<T, 3> view) {
    std::swap(view.extents[1], view.extents[2]);
    std::swap(view.strides[1], view.strides[2]);
    return view;
}

template <class T>
bool is_column_major(const global_view<T, 3>& view) {
    return view.strides[1] == 1 && view.strides[2] != 1;
}

/// Completes a kernel whose views and lines are set, and starts it.
template <class Kernel>
status launch_quantize_pass(Kernel& kernel, const placement& where) {
    kernel.x_by_tma = check_tma_layout("x", kernel.x).ok();
    kernel.q_by_tma = kernel.pass != quantize_pass::measure && check_tma_layout("q", kernel.q).ok();
    if (kernel.x_by_tma) KITTENS_TRY(make_tensor_map("x", kernel.x_map, kernel.x));
    if (kernel.q_by_tma) KITTENS_TRY(make_tensor_map("q", kernel.q_map, kernel.q));
    kernel.tiles_down = divisor(ceil_div(static_cast<int>(kernel.x.extents[1]), quantize_side));
    kernel.tiles_across = divisor(ceil_div(static_cast<int>(kernel.x.extents[2]), quantize_side));
    kernel.tiles = static_cast<int>(kernel.x.extents[0]) * kernel.tiles_down.value() * kernel.tiles_across.value();
    kernel.fills_gpu = where.fills_gpu;
    return launch(kernel, where.of(std::min(kernel.tiles, where.sms)));
}

/// Whether the rows of all groups are evenly spaced.
template <class T>
bool is_one_matrix(const global_view<T, 3>& view) {
    return view.extents[0] == 1 || view.strides[0] == view.extents[1] * view.strides[1];
}

/// For a scale per row: how many whole rows a tile holds when each is folded into lines, or 0 if that does not serve.
template <class X, class Q>
int folded_rows_per_tile(const quantize_problem<X, Q>& problem) {
    const auto& [x, q, scale, block_rows, block_cols, where] = problem;
    const int64_t cols = x.extents[2], lines = cols / quantize_side;
    if (block_rows != 1 || block_cols != 0 || cols % quantize_side != 0 || lines > quantize_side) return 0;
    if (x.strides[2] != 1 || q.strides[2] != 1 || x.extents[0] * x.extents[1] > max_tiles) return 0;
    if (!is_one_matrix(x) || !is_one_matrix(q) || !is_one_matrix(scale)) return 0;
    if (x.strides[1] == cols && q.strides[1] == cols) return static_cast<int>(quantize_side / lines);
    // A tile cannot span the gap between rows, and a mostly empty one costs more than a second pass.
    return lines >= quantize_side / 2 ? 1 : 0;
}

/// Quantises `tiles` tiles of `rows` folded rows each, from `first_row` on. Each tile is a group of its own.
template <class Kernel, class X, class Q>
status launch_folded_rows(const quantize_problem<X, Q>& problem, int64_t first_row, int64_t tiles, int64_t rows) {
    if (tiles == 0 || rows == 0) return {};
    const int64_t lines = problem.x.extents[2] / quantize_side;
    const auto folded = [&]<class T>(const global_view<T, 3>& view) -> global_view<T, 3> {
        return {view.data + first_row * view.strides[1],
                {tiles, rows * lines, quantize_side},
                {rows * view.strides[1], quantize_side, 1}};
    };
    const int64_t scale_step = problem.scale.strides[1];
    Kernel kernel{};
    kernel.x = folded(problem.x);
    kernel.q = folded(problem.q);
    kernel.scale = {problem.scale.data + first_row * scale_step, {tiles, rows, 1}, {rows * scale_step, scale_step, 0}};
    kernel.lines_per_scale = divisor(static_cast<int>(lines));
    return launch_quantize_pass(kernel, problem.where);
}

/// Quantises in tiles that lie as they do in x.
template <class Kernel, class X, class Q>
status launch_square_tiles(const quantize_problem<X, Q>& problem) {
    Kernel kernel{};
    kernel.x = problem.x;
    kernel.transposes = is_column_major(problem.q);
    kernel.q = kernel.transposes ? with_matrices_transposed(problem.q) : problem.q;
    kernel.scale = problem.scale;
    bool spans_tiles = false;
    for (const int axis : {1, 2}) {
        if ((axis == 1 ? problem.block_rows : problem.block_cols) != 0) continue;
        kernel.scale.extents[axis] = ceil_div(problem.x.extents[axis], quantize_side);
        kernel.scale.strides[axis] = 0;
        spans_tiles |= kernel.scale.extents[axis] > 1;
    }
    kernel.lines_are_columns = problem.block_cols == 1;
    if (kernel.lines_are_columns) kernel.scale = with_matrices_transposed(kernel.scale);
    kernel.lines_per_scale = divisor(problem.block_rows == 1 || problem.block_cols == 1 ? 1 : quantize_side);
    if (spans_tiles) {
        KITTENS_TRY(fill_tensor(problem.scale, 0, problem.where));
        kernel.pass = quantize_pass::measure;
        KITTENS_TRY(launch_quantize_pass(kernel, problem.where));
        kernel.pass = quantize_pass::apply;
    }
    return launch_quantize_pass(kernel, problem.where);
}

template <class Kernel, class X, class Q>
status launch_quantize(quantize_problem<X, Q> problem) {
    if (problem.x.empty()) return fill_tensor(problem.scale, scale_for_amax<Q>(0), problem.where);
    if (is_column_major(problem.x)) {
        problem.x = with_matrices_transposed(problem.x);
        problem.q = with_matrices_transposed(problem.q);
        problem.scale = with_matrices_transposed(problem.scale);
        std::swap(problem.block_rows, problem.block_cols);
    }
    const int per_tile = folded_rows_per_tile(problem);
    if (per_tile == 0) return launch_square_tiles<Kernel>(problem);
    const int64_t rows = problem.x.extents[0] * problem.x.extents[1], rest = rows % per_tile;
    KITTENS_TRY(launch_folded_rows<Kernel>(problem, 0, rows / per_tile, per_tile));
    return launch_folded_rows<Kernel>(problem, rows - rest, 1, rest);
}

}  // namespace kittens::detail

// Lays a quantisation problem out as the kernel's tiles, lines and passes.
#pragma once

#include <kittens/kernels/common/fill.cuh>
#include <kittens/kernels/quantize/host/problem.cuh>
#include <kittens/kernels/registry/launchable.cuh>

namespace kittens::kernels {

using quantizer = launchable<quantize_parameters>;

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

/// Completes parameters whose views and lines are set, and starts the kernel.
inline status start_pass(const quantize_problem& problem, quantize_parameters& given, const quantizer& kernel) {
    given.x_by_tma = check_tma_layout("x", given.x, size_of(problem.x_type)).ok();
    given.q_by_tma = given.pass != quantize_pass::measure && check_tma_layout("q", given.q, 1).ok();
    if (given.x_by_tma)
        KITTENS_TRY(make_tensor_map("x", given.x_map, given.x, kernel.tiles.of[quantize_parameters::x_tile]));
    if (given.q_by_tma)
        KITTENS_TRY(make_tensor_map("q", given.q_map, given.q, kernel.tiles.of[quantize_parameters::q_tile]));
    given.tiles_down = divisor(ceil_div(static_cast<int>(given.x.extents[1]), quantize_side));
    given.tiles_across = divisor(ceil_div(static_cast<int>(given.x.extents[2]), quantize_side));
    given.tiles = static_cast<int>(given.x.extents[0]) * given.tiles_down.value() * given.tiles_across.value();
    given.min_amax = problem.min_amax;
    given.fills_gpu = problem.where.fills_gpu;
    return kernel.start(given, problem.where.of(std::min(given.tiles, problem.where.sms)));
}

/// Whether the rows of all groups are evenly spaced.
template <class T>
bool is_one_matrix(const global_view<T, 3>& view) {
    return view.extents[0] == 1 || view.strides[0] == view.extents[1] * view.strides[1];
}

/// For a scale per row: how many whole rows a tile holds when each is folded into lines, or 0 if that does not serve.
inline int folded_rows_per_tile(const quantize_problem& problem) {
    const auto& [x_type, q_type, x, q, scale, block_rows, block_cols, min_amax, where] = problem;
    const int64_t cols = x.extents[2], lines = cols / quantize_side;
    if (block_rows != 1 || block_cols != 0 || cols % quantize_side != 0 || lines > quantize_side) return 0;
    if (x.strides[2] != 1 || q.strides[2] != 1 || x.extents[0] * x.extents[1] > max_tiles) return 0;
    if (!is_one_matrix(x) || !is_one_matrix(q) || !is_one_matrix(scale)) return 0;
    if (x.strides[1] == cols && q.strides[1] == cols) return static_cast<int>(quantize_side / lines);
    // A tile cannot span the gap between rows, and a mostly empty one costs more than a second pass.
    return lines >= quantize_side / 2 ? 1 : 0;
}

/// Quantises `tiles` tiles of `rows` folded rows each, from `first_row` on. Each tile is a group of its own.
inline status start_folded_rows(const quantize_problem& problem, const quantizer& kernel, int64_t first_row,
                                int64_t tiles, int64_t rows) {
    if (tiles == 0 || rows == 0) return {};
    const int64_t lines = problem.x.extents[2] / quantize_side;
    const auto folded = [&]<class T>(const global_view<T, 3>& view, dtype type) -> global_view<T, 3> {
        return {advanced(view.data, first_row * view.strides[1], type),
                {tiles, rows * lines, quantize_side},
                {rows * view.strides[1], quantize_side, 1}};
    };
    const int64_t scale_step = problem.scale.strides[1];
    quantize_parameters given{};
    given.x = folded(problem.x, problem.x_type);
    given.q = folded(problem.q, problem.q_type);
    given.scale = {problem.scale.data + first_row * scale_step, {tiles, rows, 1}, {rows * scale_step, scale_step, 0}};
    given.lines_per_scale = divisor(static_cast<int>(lines));
    return start_pass(problem, given, kernel);
}

/// Quantises in tiles that lie as they do in x.
inline status start_square_tiles(const quantize_problem& problem, const quantizer& kernel) {
    quantize_parameters given{};
    given.x = problem.x;
    given.transposes = is_column_major(problem.q);
    given.q = given.transposes ? with_matrices_transposed(problem.q) : problem.q;
    given.scale = problem.scale;
    bool spans_tiles = false;
    for (const int axis : {1, 2}) {
        if ((axis == 1 ? problem.block_rows : problem.block_cols) != 0) continue;
        given.scale.extents[axis] = ceil_div(problem.x.extents[axis], quantize_side);
        given.scale.strides[axis] = 0;
        spans_tiles |= given.scale.extents[axis] > 1;
    }
    given.lines_are_columns = problem.block_cols == 1;
    if (given.lines_are_columns) given.scale = with_matrices_transposed(given.scale);
    given.lines_per_scale = divisor(problem.block_rows == 1 || problem.block_cols == 1 ? 1 : quantize_side);
    if (spans_tiles) {
        KITTENS_TRY(fill_tensor(problem.scale, 0, problem.where));
        given.pass = quantize_pass::measure;
        KITTENS_TRY(start_pass(problem, given, kernel));
        given.pass = quantize_pass::apply;
    }
    return start_pass(problem, given, kernel);
}

inline status start_quantize(quantize_problem problem, const quantizer& kernel) {
    if (problem.x.empty()) {
        const auto scale_for = problem.q_type == dtype::e4m3 ? scale_for_amax<e4m3> : scale_for_amax<e5m2>;
        return fill_tensor(problem.scale, scale_for(0, problem.min_amax), problem.where);
    }
    if (is_column_major(problem.x)) {
        problem.x = with_matrices_transposed(problem.x);
        problem.q = with_matrices_transposed(problem.q);
        problem.scale = with_matrices_transposed(problem.scale);
        std::swap(problem.block_rows, problem.block_cols);
    }
    const int per_tile = folded_rows_per_tile(problem);
    if (per_tile == 0) return start_square_tiles(problem, kernel);
    const int64_t rows = problem.x.extents[0] * problem.x.extents[1], rest = rows % per_tile;
    KITTENS_TRY(start_folded_rows(problem, kernel, 0, rows / per_tile, per_tile));
    return start_folded_rows(problem, kernel, rows - rest, 1, rest);
}

}  // namespace kittens::kernels

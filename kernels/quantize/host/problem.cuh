// A quantisation call whose arguments have been checked.
#pragma once

#include <kittens/kernels/common/checks.cuh>
#include <kittens/kernels/quantize/device/parameters.cuh>
#include <kittens/kernels/quantize/quantize.cuh>

namespace kittens::kernels {

struct quantize_problem {
    dtype x_type = dtype::none, q_type = dtype::none;
    // [group, row, column]
    global_view<const void, 3> x;
    global_view<void, 3> q;
    global_view<float, 3> scale;
    int block_rows = 0, block_cols = 0;
    float min_amax = 0;
    placement where;
};

/// Views a tensor that must have `rank` axes as a stack of matrices.
template <class T>
status view_as_stack(const char* name, const tensor& from, dtype type, int rank, global_view<T, 3>& stack) {
    KITTENS_TRY(check_type_and_rank(name, from, type, rank, "as in x"));
    const auto check = [&]<int Rank>(const global_view<T, Rank>& view) -> status {
        KITTENS_TRY(check_memory<Rank>(name, from));
        return std::is_const_v<T> ? status{} : check_no_overlap(name, view);
    };
    if (rank == 3) return check(stack = as_view<T, 3>(from));
    const auto matrix = as_view<T, 2>(from);
    stack = {matrix.data, {1, matrix.extents[0], matrix.extents[1]}, {0, matrix.strides[0], matrix.strides[1]}};
    return check(matrix);
}

inline status check_block_size(const char* name, int size) {
    if (size == 0 || size == 1 || size == quantize_side) return {};
    return {status_code::invalid_argument, "%s: it is %d; it must be 1, 128, or 0 for the whole axis", name, size};
}

inline status check_quantize(const quantize_arguments& arguments, const call_options& options,
                             quantize_problem& problem) {
    const dtype x = problem.x_type = arguments.x.type, q = problem.q_type = arguments.q.type;
    KITTENS_TRY(check_type("x", x, x == dtype::fp32 || size_of(x) == 2, "bf16, fp16 or fp32"));
    KITTENS_TRY(check_type("q", q, size_of(q) == 1, "e4m3 or e5m2"));
    KITTENS_TRY(check_min_amax(problem.min_amax = arguments.min_amax));
    KITTENS_TRY(place(options, problem.where));
    KITTENS_TRY(check_block_size("block_rows", arguments.block_rows));
    KITTENS_TRY(check_block_size("block_cols", arguments.block_cols));
    if (arguments.block_rows == 1 && arguments.block_cols == 1) {
        return {status_code::invalid_argument, "block_cols: it is 1; it must be 128 or 0 when block_rows is 1"};
    }
    problem.block_rows = arguments.block_rows;
    problem.block_cols = arguments.block_cols;

    const int rank = arguments.x.rank;
    if (rank != 2 && rank != 3) {
        return {status_code::invalid_argument, "x: the rank is %d; it must be 2, [R, C], or 3, [G, R, C]", rank};
    }
    KITTENS_TRY(view_as_stack("x", arguments.x, x, rank, problem.x));
    KITTENS_TRY(view_as_stack("q", arguments.q, q, rank, problem.q));
    KITTENS_TRY(view_as_stack("scale", arguments.scale, dtype::fp32, rank, problem.scale));

    constexpr const char* axes[] = {"the number of groups", "the number of rows", "the number of columns"};
    const int block_sizes[] = {1, problem.block_rows, problem.block_cols};
    const int64_t* extents = problem.x.extents;
    for (int axis = 0; axis < 3; ++axis) {
        const int64_t blocks = block_sizes[axis] == 0 ? 1 : ceil_div(extents[axis], block_sizes[axis]);
        KITTENS_TRY(check_extent("q", axes[axis], problem.q.extents[axis], extents[axis], "as in x"));
        KITTENS_TRY(check_extent("scale", axes[axis], problem.scale.extents[axis], blocks, "one for each block of x"));
    }
    if (problem.x.empty()) return {};
    const int64_t tiles_in_group = ceil_div(extents[1], quantize_side) * ceil_div(extents[2], quantize_side);
    KITTENS_TRY(check_at_most("x", "ceil(R / 128) * ceil(C / 128)", tiles_in_group, max_tiles));
    return check_at_most("x", "G * ceil(R / 128) * ceil(C / 128)", extents[0] * tiles_in_group, max_tiles);
}

}  // namespace kittens::kernels

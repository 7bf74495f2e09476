// An attention call whose arguments have been checked.
#pragma once

#include <kernels/attn/attention.cuh>
#include <kernels/common/checks.cuh>
#include <kittens/base/math.cuh>

#include <cmath>

namespace kittens::detail {

/// Positions and their differences stay well inside an int.
inline constexpr int64_t max_tokens = int64_t{1} << 29;

struct attention_shape {
    int batch = 0, heads = 0, kv_heads = 0, queries = 0, keys = 0, dim = 0;
    bool causal = false;
};

template <class T>
struct attention_problem {
    // [batch, head, token, dim], so that tiles lie along the last two axes.
    global_view<const T, 4> q, k, v;
    global_view<T, 4> o;
    global_view<float, 3> lse;
    attention_shape shape;
    float scale = 0;
    placement where;
};

template <class T>
status view_by_head(const char* name, const tensor& from, const char* axes, global_view<T, 4>& view) {
    KITTENS_TRY(view_as(name, from, axes, view));
    if constexpr (!std::is_const_v<T>) KITTENS_TRY(check_no_overlap(name, view));
    std::swap(view.extents[1], view.extents[2]);
    std::swap(view.strides[1], view.strides[2]);
    return {};
}

/// Compares the leading extents, which are batch, heads, length and head dimension, with those of `model`.
template <class T, int Rank, class Model>
status check_like(const char* name, const global_view<T, Rank>& view, const Model& model, const char* reason) {
    constexpr const char* axes[] = {"the batch size", "the number of heads", "the length", "the head dimension"};
    for (int axis = 0; axis < Rank; ++axis) {
        KITTENS_TRY(check_extent(name, axes[axis], view.extents[axis], model.extents[axis], reason));
    }
    return {};
}

inline status check_shape(const attention_shape& shape) {
    if (shape.dim != 64 && shape.dim != 128 && shape.dim != 256) {
        return {status_code::invalid_argument, "q: the head dimension is %d; it must be 64, 128 or 256", shape.dim};
    }
    if (shape.heads > 0 && (shape.kv_heads == 0 || shape.heads % shape.kv_heads != 0)) {
        return {status_code::invalid_argument, "k: the number of heads is %d; it must divide q's, %d", shape.kv_heads,
                shape.heads};
    }
    KITTENS_TRY(check_at_most("q", "the length", shape.queries, max_tokens));
    KITTENS_TRY(check_at_most("k", "the length", shape.keys, max_tokens));
    const int64_t rows = int64_t{shape.batch} * shape.heads;
    KITTENS_TRY(check_at_most("q", "B * H", rows, max_tiles));
    return check_at_most("q", "B * H * ceil(Sq / 64)", rows * ceil_div(shape.queries, 64), max_tiles);
}

template <class T>
status check_attention(const attention_arguments& arguments, const call_options& options,
                       attention_problem<T>& problem) {
    KITTENS_TRY(place(options, problem.where));
    KITTENS_TRY(view_by_head("q", arguments.q, "[B, Sq, H, D]", problem.q));
    KITTENS_TRY(view_by_head("k", arguments.k, "[B, Sk, Hk, D]", problem.k));
    KITTENS_TRY(view_by_head("v", arguments.v, "[B, Sk, Hk, D]", problem.v));
    KITTENS_TRY(view_by_head("o", arguments.o, "[B, Sq, H, D]", problem.o));
    const int64_t* q = problem.q.extents;
    const int64_t* k = problem.k.extents;
    problem.shape = {int(q[0]), int(q[1]), int(k[1]), int(q[2]), int(k[2]), int(q[3]), arguments.causal};
    KITTENS_TRY(check_shape(problem.shape));
    KITTENS_TRY(check_extent("k", "the batch size", k[0], q[0], "as in q"));
    KITTENS_TRY(check_extent("k", "the head dimension", k[3], q[3], "as in q"));
    KITTENS_TRY(check_like("v", problem.v, problem.k, "as in k"));
    KITTENS_TRY(check_like("o", problem.o, problem.q, "as in q"));
    if (arguments.lse.given()) {
        KITTENS_TRY(view_as("lse", arguments.lse, "[B, H, Sq]", problem.lse));
        KITTENS_TRY(check_like("lse", problem.lse, problem.q, "as in q"));
        KITTENS_TRY(check_no_overlap("lse", problem.lse));
    }
    problem.scale = arguments.scale.value_or(1 / std::sqrt(static_cast<float>(q[3])));
    // The kernel finds the largest score before it scales, and masks with -inf.
    if (!(problem.scale >= 1e-30f && problem.scale <= 1e30f)) {
        return {status_code::invalid_argument, "scale: it is %g; it must be positive, from 1e-30 to 1e30",
                problem.scale};
    }
    return {};
}

}  // namespace kittens::detail

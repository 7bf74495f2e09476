// An attention call whose arguments have been checked.
#pragma once

#include <kittens/kernels/attn/attention.cuh>
#include <kittens/kernels/attn/config.cuh>
#include <kittens/kernels/attn/rules.cuh>
#include <kittens/kernels/attn/sequences.cuh>
#include <kittens/kernels/common/checks.cuh>

namespace kittens::detail {

struct attention_problem {
    /// [batch or page, head, token, dim], so that tiles lie along the last two axes. Packed tensors have a batch of 1
    /// with a stride of 0, so a token is at {batch, head, start + index} in all of them. `lse` has no `dim`.
    tensor q, k, v, o, lse;
    attention_batch batch;
    int heads = 0, kv_heads = 0, dim = 0, value_dim = 0;
    attention_kind kind;
    sliding_window window;
    float scale = 0;
    scores_from_arguments scores;
    /// Each has no data if it is not given.
    global_view<const float, 1> sinks;
    global_view<const float, 2> q_descale, k_descale, v_descale;
    global_view<const int, 2> page_table;
    placement where;

    bool is_empty() const {
        return batch.size == 0 || heads == 0 || batch.queries.extent == 0 || batch.keys.extent == 0;
    }
    bool changes_scores() const { return scores.capping.cap() != 0 || scores.bias.slopes.data != nullptr; }
    int64_t tokens(const token_axis& axis) const { return axis.extent * int64_t{axis.is_packed() ? 1 : batch.size}; }
    /// Whether tiles cost more from one end of a sequence to the other.
    bool is_ramp() const { return window.right < batch.keys.extent / 2 && window.left >= batch.keys.extent / 2; }
    /// The most keys that `tile` adjacent queries see, and the other way round.
    int reach(int tile) const {
        return static_cast<int>(clamp(int64_t{window.left} + window.right + tile, 1, INT32_MAX));
    }
};

/// A map of one of the problem's tensors, if that is not empty, as `axis.origin` addresses it.
template <class Tile>
status make_token_map(const char* name, token_map<Tile>& map, const tensor& from, const token_axis& axis,
                      box_shape box = box_shape_of<Tile>()) {
    using value = const typename Tile::value_type;
    const auto* const data = static_cast<value*>(from.data);
    const int64_t *extents = from.extents, *strides = from.strides;
    const global_view<value, 3> packed{
        data, {extents[1], extents[2], extents[3]}, {strides[1], strides[2], strides[3]}};
    const global_view<value, 5> dense{data,
                                      {ragged_rows + 1, extents[0], extents[1], extents[2], extents[3]},
                                      {0, strides[0], strides[1], strides[2], strides[3]}};
    return axis.is_packed() ? fill_map(name, map, packed, box) : fill_map(name, map, dense, box);
}

}  // namespace kittens::detail

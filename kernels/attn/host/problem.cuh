// An attention call whose arguments have been checked.
#pragma once

#include <kittens/kernels/attn/attention.cuh>
#include <kittens/kernels/attn/config.cuh>
#include <kittens/kernels/common/checks.cuh>
#include <kittens/kittens.cuh>

namespace kittens::kernels {

struct attention_problem {
    /// [batch or page, head, token, dim], so that tiles lie along the last two axes. Packed tensors have a batch of 1
    /// with a stride of 0, so a token is at {batch, head, start + index} in all of them. `lse` has no `dim`.
    tensor q, k, v, o, lse;
    attention_batch batch;
    int heads = 0, kv_heads = 0, dim = 0, value_dim = 0;
    attention_kind kind;
    sliding_window window;
    float scale = 0;
    soft_cap_and_alibi scores;
    /// Each has no data if it is not given.
    global_view<const float, 1> sinks;
    global_view<const float, 2> q_descale, k_descale, v_descale;
    global_view<const int, 2> page_table;
    /// [batch, token, entry], with packed tokens as in `q`.
    global_view<const int, 3> key_slots;
    bool batch_invariant = false, reuse_plan = false;
    placement where;

    bool is_empty() const {
        return batch.size == 0 || heads == 0 || batch.queries.extent == 0 || batch.keys.extent == 0 ||
               k.extents[0] == 0;
    }
    /// Whether it is for the kernel in mla/.
    bool is_latent() const { return dim == 576; }
    bool is_sparse() const { return key_slots.data != nullptr; }
    /// Whether only the device knows the lengths.
    bool has_tables() const { return batch.queries.is_packed() || kind.paged; }
    bool changes_scores() const { return scores.capping.cap() != 0 || scores.bias.slopes.data != nullptr; }
    int64_t tokens(const token_axis& axis) const { return axis.extent * int64_t{axis.is_packed() ? 1 : batch.size}; }
    /// Whether tiles cost more from one end of a sequence to the other.
    bool is_ramp() const { return window.right < batch.keys.extent / 2 && window.left >= batch.keys.extent / 2; }
    /// The most keys that `tile` adjacent queries see, and the other way round.
    int reach(int tile) const {
        return static_cast<int>(clamp(int64_t{window.left} + window.right + tile, 1, INT32_MAX));
    }
};

/// Adds an axis of one element, with a stride of 0, before `axis`.
inline tensor with_axis(tensor from, int axis) {
    for (int later = static_cast<int>(std::size(from.extents)) - 1; later > axis; --later) {
        from.extents[later] = from.extents[later - 1], from.strides[later] = from.strides[later - 1];
    }
    from.extents[axis] = 1, from.strides[axis] = 0, ++from.rank;
    return from;
}

}  // namespace kittens::kernels

// What the host tells an attention kernel.
#pragma once

#include <kittens/kernels/attn/device/schedule.cuh>
#include <kittens/kernels/common/parameters.cuh>

namespace kittens::kernels {

/// Query heads that share a KV head can share a tile too, so that a few queries fill it and K and V are read once.
struct head_packing {
    int all_heads = 1;
    /// A consumer's 64 rows are `queries` queries of each of `heads` heads.
    int heads = 1;
    divisor queries;

    /// A group has fewer only if it is the last of a single KV head's.
    KITTENS_DEVICE int heads_from(int first) const { return clamp(all_heads - first, 1, heads); }
};

/// Where the results go, as ordinary stores see it.
struct attention_outputs {
    /// [batch, head, token, dim]; packed tensors have one batch, with a stride of 0.
    global_view<uint16_t, 4> o;
    /// It has no data if it is not wanted.
    global_view<float, 3> lse;
    bool is_fp16 = false;

    KITTENS_DEVICE void write(int batch, int head, int token, int col, const partial_output<8>& row) const {
        if (col == 0 && lse.data != nullptr) lse[{batch, head, token}] = row.total.lse();
        const auto write_as = [&]<class T>(T* /*type*/) {
            packet<T, 8> rounded;
            KITTENS_UNROLL
            for (int index = 0; index < 8; ++index) rounded.values[index] = T(row.values[index]);
            reinterpret_cast<packet<T, 8>&>(o[{batch, head, token, col}]) = rounded;
        };
        is_fp16 ? write_as(static_cast<fp16*>(nullptr)) : write_as(static_cast<bf16*>(nullptr));
    }
};

struct attention_parameters {
    enum tile_order { q_tile, k_tile, v_tile, o_tile, transposed_v_tile };

    sequence_map<any_tile> q, o;
    paged_view<any_tile> k, v;
    /// [batch, head, dim, key], if `has_transposed_v`.
    tensor_map<any_tile, 4> transposed_v;
    attention_schedule schedule;
    /// It has no pages for dense or packed keys.
    page_table table;
    head_packing packing;
    divisor heads_per_kv;
    sliding_window window;
    float scale;
    bool fills_gpu, has_transposed_v;
    /// Whether describing a task takes tables or descales.
    bool tasks_read_memory;
    soft_cap_and_alibi scores;
    /// Each has no data if it is not given.
    global_view<const float, 2> q_descale, k_descale, v_descale;
    global_view<const float, 1> sinks;
    attention_outputs outputs;
    split_results splits;
    /// For latent attention.
    global_view<const int, 3> key_slots;
};

}  // namespace kittens::kernels

// Reading the forward pass's C struct, which the backward pass takes too.
#pragma once

#include <kittens/kernels/attn/attention.cuh>
#include <kittens/kernels/c/calls.cuh>

namespace kittens::kernels {

template <>
inline size_t first_size<kittens_attention_arguments>() {
    return 1416;
}

inline attention_arguments from_c(const kittens_attention_arguments& c) {
    return {
        .q = from_c(c.q),
        .k = from_c(c.k),
        .v = from_c(c.v),
        .o = from_c(c.o),
        .lse = from_c(c.lse),
        .causal = c.causal != 0,
        .scale = value_if(c.scale != 0, c.scale),
        .window = {value_if(c.has_window_left != 0, c.window_left), value_if(c.has_window_right != 0, c.window_right)},
        .softcap = value_if(c.softcap != 0, c.softcap),
        .alibi_slopes = from_c(c.alibi_slopes),
        .sinks = from_c(c.sinks),
        .cu_seqlens_q = from_c(c.cu_seqlens_q),
        .cu_seqlens_k = from_c(c.cu_seqlens_k),
        .page_table = from_c(c.page_table),
        .seq_lens = from_c(c.seq_lens),
        .q_descale = from_c(c.q_descale),
        .k_descale = from_c(c.k_descale),
        .v_descale = from_c(c.v_descale),
        .batch_invariant = c.batch_invariant != 0,
        .reuse_plan = c.reuse_plan != 0,
        .key_slots = from_c(c.key_slots)};
}

}  // namespace kittens::kernels

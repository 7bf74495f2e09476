// The host call that writes new tokens to a paged cache. Any C++20 compiler can include this; link kittens::kernels.
#pragma once

#include <kittens/kernels/tensor.cuh>

namespace kittens {

/// Rotary position embedding (RoPE) of R adjacent elements of each head. Without `cos` and `sin` there is none.
struct rotary_embedding {
    /// fp32, or of k's type: [positions, R / 2].
    tensor cos = {}, sin = {};
    /// Pairs elements 2i and 2i + 1, as GPT-J does, rather than i and i + R / 2, as Llama does.
    bool interleaved = false;
    /// Where in a head the R elements start.
    int first = 0;
    /// Optional int32 [B, S] or [total]: each token's row of `cos` and `sin`, if that is not its place in the sequence.
    tensor positions = {};
};

struct append_arguments {
    tensor k;             ///< bf16 or fp16 [B, S, Hk, D], or [total, Hk, D] with cu_seqlens
    tensor v = {};        ///< like k, with a Dv of its own; not given for a latent (MLA) cache
    tensor k_cache;       ///< of k's type, or e4m3: [pages, page_size, Hk, D]
    tensor v_cache = {};  ///< likewise, with v
    /// As for `attention`, so `seq_lens` already counts the new tokens, which are each sequence's last.
    tensor page_table, seq_lens;
    tensor cu_seqlens = {};  ///< int32 [B + 1], for packed tokens
    tensor q = {};           ///< optional, like k with H heads
    tensor q_out = {};       ///< of q's type, or e4m3; if it is not given, q is rotated in place
    rotary_embedding rotary = {};
    /// Optional fp32 [B, Hk], as for `attention`. What is stored as e4m3 is first divided by its descale.
    tensor q_descale = {}, k_descale = {}, v_descale = {};
};

/// Starts to rotate q and k, and to write k and v to their pages.
status append_to_cache(const append_arguments& arguments, const call_options& options = {});

}  // namespace kittens

// The attention host calls. Any C++20 compiler can include this; link kittens::kernels.
#pragma once

#include <kittens/kernels/tensor.cuh>

#include <optional>

namespace kittens {

/// How many keys a query sees on each side of its own, which for query i is key i + Sk - Sq. Not given is unbounded.
struct attention_window {
    std::optional<int> left = {}, right = {};
};

struct attention_arguments {
    tensor q;         ///< bf16, fp16 or e4m3 [B, Sq, H, D], or [total, H, D] with cu_seqlens_q
    tensor k;         ///< [B, Sk, Hk, D], [total, Hk, D] or [pages, page_size, Hk, D]; head h reads h / (H / Hk)
    tensor v;         ///< like k, with a head dimension Dv of its own
    tensor o;         ///< like q with Dv, and bf16 if q is e4m3; 0 for a query that sees no key
    tensor lse = {};  ///< optional fp32 [B, H, Sq] or [H, total]: ln of the softmax's denominator, or -inf
    /// Hides the keys after a query's own, on top of what `window` hides.
    bool causal = false;
    /// Positive; 1 / sqrt(D) if not given.
    std::optional<float> scale = {};
    attention_window window = {};
    /// Scores become softcap * tanh(score / softcap).
    std::optional<float> softcap = {};
    /// Optional fp32 [H] or [B, H]. After any soft-cap, scores lose slope * |i + Sk - Sq - j|.
    tensor alibi_slopes = {};
    /// Optional fp32 [H]: the score of one more key, whose value is 0, that every query sees.
    tensor sinks = {};
    /// int32 [B + 1]: where each packed sequence starts.
    tensor cu_seqlens_q = {}, cu_seqlens_k = {};
    /// int32 [B, max_pages] and [B]: each sequence's pages of k and v, and how many keys it has.
    tensor page_table = {}, seq_lens = {};
    /// Optional fp32 [B, Hk] multipliers for the inputs that are e4m3.
    tensor q_descale = {}, k_descale = {}, v_descale = {};
    /// Gives a token the same bits alone and in any batch, decoded or prefilled, by never splitting its keys.
    bool batch_invariant = false;
    /// Says that the workspace was last used by a call with the same shapes, options and lengths, such as the layer
    /// before, and saves planning the batch again.
    bool reuse_plan = false;
    /// For latent attention, instead of `page_table` and `seq_lens`: int32 [B, Sq, N] or [total, N], the slots of k
    /// that each query sees, as page * page_size + slot. A negative entry is unused.
    tensor key_slots = {};
};

/// The bytes of `options.workspace` that the call needs. Tensors' data is not looked at.
status attention_workspace(const attention_arguments& arguments, size_t& bytes, const call_options& options = {});

/// Starts o = softmax(scale * q @ k^T) @ v, in the compiled configuration that suits the shape.
status attention(const attention_arguments& arguments, const call_options& options = {});

/// Compiles the configuration that suits the call best, unless it is compiled already, for later calls to use. Tensors'
/// data is not looked at.
status prepare(const attention_arguments& arguments, const call_options& options = {});

/// Results for the same queries over different keys, with the parts along a further first axis.
struct merge_attention_arguments {
    tensor o_parts;    ///< fp32, bf16 or fp16 [P, B, Sq, H, Dv] or [P, total, H, Dv]
    tensor lse_parts;  ///< fp32 [P, B, H, Sq] or [P, H, total]; a part with -inf or +inf is left out
    tensor o;          ///< fp32, bf16 or fp16: the result over all the keys
    tensor lse = {};   ///< optional
};

/// Starts to weigh the parts by their LSE and add them up.
status merge_attention(const merge_attention_arguments& arguments, const call_options& options = {});

}  // namespace kittens

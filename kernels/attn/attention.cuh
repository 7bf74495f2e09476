// The attention host call. Any C++20 compiler can include this; link kittens::kernels.
#pragma once

#include <kernels/tensor.cuh>

#include <optional>

namespace kittens {

struct attention_arguments {
    tensor q;    ///< bf16 or fp16 [B, Sq, H, D], with D of 64, 128 or 256
    tensor k;    ///< [B, Sk, Hk, D]; query head h reads head h / (H / Hk)
    tensor v;    ///< [B, Sk, Hk, D]
    tensor o;    ///< [B, Sq, H, D], the result; 0 for a query that sees no key
    tensor lse;  ///< optional fp32 [B, H, Sq]: ln of the sum of exp(scale * q . k); -inf for a query that sees no key
    /// Query i then sees the keys up to i + Sk - Sq.
    bool causal = false;
    /// Positive; 1 / sqrt(D) if not given.
    std::optional<float> scale;
};

/// Starts o = softmax(scale * q @ k^T) @ v, in the configuration that suits the shape.
status attention(const attention_arguments& arguments, const call_options& options = {});

}  // namespace kittens

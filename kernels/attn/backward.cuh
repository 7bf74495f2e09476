// The host calls of attention's backward pass. Any C++20 compiler can include this; link kittens::kernels.
#pragma once

#include <kittens/kernels/attn/attention.cuh>

namespace kittens {

/// Each has the type and shape of the tensor whose gradient it is, and strides of its own.
struct attention_gradients {
    tensor dout;  ///< the input: that of o
    tensor dq, dk, dv;
    tensor dsinks = {};  ///< optional, with sinks
    /// Adds up dq in a fixed order, so that every run gives the same bits. The other gradients always do.
    bool deterministic = false;
    tensor dlse = {};  ///< an optional input, fp32 like lse: the gradient that arrives through it
};

/// The bytes of `options.workspace` that the call needs. Tensors' data is not looked at.
status attention_backward_workspace(const attention_arguments& forward, const attention_gradients& gradients,
                                    size_t& bytes, const call_options& options = {});

/// Compiles the configuration that suits the head dimensions best, if it is not prebuilt, so that later calls use it.
/// Tensors' data is not looked at.
status prepare(const attention_arguments& forward, const attention_gradients& gradients,
               const call_options& options = {});

/// Starts to compute the gradients of a 16-bit `attention` call without pages, which has written its `o` and `lse`.
status attention_backward(const attention_arguments& forward, const attention_gradients& gradients,
                          const call_options& options = {});

/// Each gradient has the shape of its tensor in the `merge_attention` call, and strides of its own.
struct merge_attention_backward_arguments {
    tensor o_parts, lse_parts;      ///< the inputs of that call
    tensor dout;                    ///< fp32, bf16 or fp16: the gradient of its o
    tensor dout_parts, dlse_parts;  ///< the results, in the types of o_parts and lse_parts
    tensor dlse = {};               ///< optional, fp32: the gradient of its lse
};

/// Starts to compute each part's `dout` and `dlse`, which `attention_backward` takes. An empty part gets zeros.
status merge_attention_backward(const merge_attention_backward_arguments& arguments, const call_options& options = {});

}  // namespace kittens

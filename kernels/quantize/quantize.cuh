// The quantisation host call. Any C++20 compiler can include this; link kittens::kernels.
#pragma once

#include <kittens/kernels/tensor.cuh>

namespace kittens {

struct quantize_arguments {
    tensor x;      ///< bf16, fp16 or fp32 [R, C] or [G, R, C]
    tensor q;      ///< e4m3 or e5m2 in x's shape, the result; make it column-major to transpose
    tensor scale;  ///< fp32 [(G,) ceil(R / block_rows), ceil(C / block_cols)], the multipliers that undo it
    /// The elements that share a scale: 1, 128, or 0 for the whole axis, along which `scale` then has one entry.
    int block_rows = 1;
    int block_cols = 128;
    /// The floor under a block's largest magnitude. Lower it for small values, such as gradients.
    float min_amax = 1e-4f;
};

/// Starts scale = max(amax of the block, min_amax) / 448 (57344 for e5m2), and q = x / scale rounded to nearest.
status quantize(const quantize_arguments& arguments, const call_options& options = {});

}  // namespace kittens

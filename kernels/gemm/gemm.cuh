// The GEMM host call. Any C++20 compiler can include this; link kittens::kernels.
#pragma once

#include <kernels/tensor.cuh>

namespace kittens {

struct gemm_arguments {
    tensor a;        ///< e4m3 [M, K]
    tensor b;        ///< e4m3 [N, K]
    tensor d;        ///< bf16 [M, N], the result
    tensor a_scale;  ///< fp32 [M, ceil(K / 128)]
    tensor b_scale;  ///< fp32 [ceil(N / 128), ceil(K / 128)]
};

/// Starts d = (a * a_scale) @ (b * b_scale)^T, in the configuration that suits the shape.
status gemm(const gemm_arguments& arguments, const call_options& options = {});

}  // namespace kittens

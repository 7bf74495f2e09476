// cuBLASLt's GEMM, as a baseline.
#pragma once

#include <kittens/kernels/gemm/config.cuh>
#include <kittens/kernels/gemm/gemm.cuh>
#include <tools/profiler/core/plan.cuh>

namespace kittens::profiler::detail {

/// For operands of rank 2. Throws if cuBLASLt has no such call.
start_function cublaslt_gemm(gemm_kind kind, const std::function<gemm_arguments(call)>& arguments);

std::string describe_cublaslt();

}  // namespace kittens::profiler::detail

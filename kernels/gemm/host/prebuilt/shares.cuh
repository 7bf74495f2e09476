// The prebuilt GEMM kernels. Each source beside this header holds a share of them, so that they build in parallel.
#pragma once

#include <kittens/kernels/gemm/host/plan.cuh>

namespace kittens::kernels {

void add_direct_gemms(gemm_registry& all);
void add_block_gemms(gemm_registry& all);
void add_other_fp8_gemms(gemm_registry& all);
void add_paired_gemms(gemm_registry& all);

}  // namespace kittens::kernels

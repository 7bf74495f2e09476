// The compiled GEMM kernels. Each source file beside this one holds a share of them, so that they build in parallel.
#pragma once

#include <kittens/kernels/gemm/host/problem.cuh>
#include <kittens/kernels/tuning/choices.cuh>

#include <vector>

namespace kittens::kernels {

struct gemm_candidate {
    gemm_kind kind;
    epilogue_choice epilogue;
    gemm_config config;
    status (*start)(const gemm_problem&);
};

using gemm_candidates = std::vector<gemm_candidate>;

void add_block_scaled(gemm_candidates& all);
void add_tensor_scaled(gemm_candidates& all);
void add_sixteen_bit(gemm_candidates& all);
void add_fused(gemm_candidates& all);

const gemm_candidates& prebuilt_gemms();

/// What the host call takes; null if the kind is not compiled in. The kind may change to a more exact one.
const gemm_candidate* choose_candidate(gemm_problem& problem);
tuning_line tuning_line_of(const gemm_problem& problem);

}  // namespace kittens::kernels

// Where the GEMM's host calls go if they are given packed weights.
#pragma once

#include <kittens/kernels/gemm/gemm.cuh>

namespace kittens::kernels {

status four_bit_gemm(const gemm_arguments& arguments, const call_options& options);
status four_bit_workspace(const gemm_arguments& arguments, size_t& bytes, const call_options& options);
status prepare_four_bit(const gemm_arguments& arguments, const call_options& options);

}  // namespace kittens::kernels

// The operations of kittens-profiler.
#pragma once

#include <tools/profiler/core/plan.cuh>

namespace kittens::profiler::detail {

operation_family gemm_family();
operation_family four_bit_family();
operation_family attention_family();
operation_family attention_backward_family();
operation_family mla_family();
operation_family quantize_family();

std::vector<preset> gemm_presets();
std::vector<preset> attention_presets();

}  // namespace kittens::profiler::detail

// Shorthand for listing kernels.
#pragma once

#include <kittens/kernels/gemm/device/kernel.cuh>
#include <kittens/kernels/gemm/host/prebuilt/shares.cuh>

namespace kittens::kernels {

/// For BF16, FP16 and, with `fast_accum`, e4m3.
constexpr gemm_key direct_key(gemm_config config, input_reach inputs = input_reach::transposed_b,
                              epilogue_reach reach = epilogue_reach::nonlinear) {
    return {config, {dtype::bf16, dtype::bf16, dtype::none, gemm_summing::direct}, inputs, false, reach};
}

constexpr gemm_key e4m3_key(gemm_summing summing, gemm_config config,
                            epilogue_reach reach = epilogue_reach::nonlinear) {
    return {config, {dtype::e4m3, dtype::e4m3, dtype::none, summing}, input_reach::exact, false, reach};
}

constexpr gemm_key with_any_fp8(gemm_key key) { return key.inputs = input_reach::any_type, key; }
constexpr gemm_key with_pairs(gemm_key key) { return key.paired = true, key; }

template <gemm_key... Keys>
void add_gemms(gemm_registry& all) {
    (all.add<gemm_kernel<Keys>>(Keys), ...);
}

}  // namespace kittens::kernels

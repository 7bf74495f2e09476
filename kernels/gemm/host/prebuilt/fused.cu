// The kernels with an epilogue.
#include <kittens/kernels/gemm/host/prebuilt/instantiate.cuh>

namespace kittens::kernels {

void add_fused(gemm_candidates& all) {
    constexpr gemm_kind block = fp8_kind(gemm_summing::block),
                        block_to_fp8 = fp8_kind(gemm_summing::block, dtype::e4m3);
    constexpr gemm_kind bf16_kind = sixteen_bit_kind(dtype::bf16, dtype::bf16);
    add_with<block, epilogue_choice::standard, tile_128x256, tile_64x64>(all);
    add_with<fp8_kind(gemm_summing::promoted), epilogue_choice::standard, tile_128x256, tile_64x64>(all);
    add_with<fp8_kind(gemm_summing::direct), epilogue_choice::standard, tile_128x256>(all);
    add_with<bf16_kind, epilogue_choice::standard, tile_128x256, tile_64x64>(all);
    add_with<sixteen_bit_kind(dtype::fp16, dtype::fp16), epilogue_choice::standard, tile_128x256>(all);
    add_with<block, epilogue_choice::swiglu, tile_128x256>(all);
    add_with<bf16_kind, epilogue_choice::swiglu, tile_128x256>(all);
    add_with<block_to_fp8, epilogue_choice::requantize, tile_128x256>(all);
    add_with<block_to_fp8, epilogue_choice::swiglu_requantize, tile_128x256, tile_64x256>(all);
}

}  // namespace kittens::kernels

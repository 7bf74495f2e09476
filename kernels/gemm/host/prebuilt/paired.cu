// Kernels for SwiGLU.
#include <kittens/kernels/gemm/host/prebuilt/keys.cuh>

namespace kittens::kernels {

void add_paired_gemms(gemm_registry& all) {
    using enum epilogue_reach;
    using enum gemm_summing;
    add_gemms<with_pairs(direct_key({128, 256, 4}, input_reach::any_layout, requantizing)),
              with_pairs(direct_key({64, 128, 9})), with_pairs(direct_key({64, 64, 6})),
              with_pairs(e4m3_key(block, {128, 256, 4}, requantizing)), with_pairs(e4m3_key(block, {64, 64, 6})),
              with_pairs(with_any_fp8(e4m3_key(fine, {64, 256, 4}, requantizing)))>(all);
}

}  // namespace kittens::kernels

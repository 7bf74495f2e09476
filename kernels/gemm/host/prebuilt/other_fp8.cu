// Kernels for the other kinds of FP8.
#include <kittens/kernels/gemm/host/prebuilt/keys.cuh>

namespace kittens::kernels {

void add_other_fp8_gemms(gemm_registry& all) {
    using enum epilogue_reach;
    using enum gemm_summing;
    add_gemms<e4m3_key(promoted, {128, 256, 4, 2}, linear), e4m3_key(promoted, {128, 128, 5}, linear),
              e4m3_key(promoted, {128, 64, 8}, linear), e4m3_key(promoted, {64, 64, 6}, linear),
              with_any_fp8(e4m3_key(fine, {128, 128, 5}, requantizing))>(all);
}

}  // namespace kittens::kernels

// Kernels for e4m3 with block scales.
#include <kittens/kernels/gemm/host/prebuilt/keys.cuh>

namespace kittens::kernels {

void add_block_gemms(gemm_registry& all) {
    using enum epilogue_reach;
    using enum gemm_summing;
    // Of equal costs the first wins, so a tile with a shorter epilogue comes before its twin.
    add_gemms<e4m3_key(block, {128, 256, 4, 2, 1, 0, 1}, linear), e4m3_key(block, {128, 256, 4, 1, 1, 0, 1}, linear),
              e4m3_key(block, {128, 192, 5}, linear), e4m3_key(block, {128, 192, 5}), e4m3_key(block, {128, 128, 5}),
              e4m3_key(block, {128, 64, 7, 1, 2}), e4m3_key(block, {128, 64, 8}, linear),
              e4m3_key(block, {64, 256, 5}, linear), e4m3_key(block, {64, 128, 8}),
              e4m3_key(block, {64, 64, 12}, linear), e4m3_key(block, {64, 64, 6}),
              e4m3_key(block, {128, 192, 5, 2}, linear), e4m3_key(block, {128, 160, 5}, linear),
              e4m3_key(block, {64, 128, 8, 2}, linear), e4m3_key(block, {64, 80, 6}, linear),
              e4m3_key(block, {64, 64, 12, 2}, linear), e4m3_key(block, {64, 64, 11, 1, 2}, linear),
              e4m3_key(block, {64, 48, 7}, linear), e4m3_key(block, {16, 64, 10, 1, 2, 1})>(all);
}

}  // namespace kittens::kernels

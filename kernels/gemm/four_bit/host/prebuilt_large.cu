// The prebuilt 4-bit kernels for many rows.
#include <kittens/kernels/gemm/four_bit/host/prebuilt.cuh>

namespace kittens::kernels {

void add_large_four_bit_gemms(four_bit_registry& all) {
    add_four_bit_gemms<for_fp8(tile_key(64, 128)), tile_key(128, 128), tile_key(128, 256), tile_key(256, 128, 1, 2),
                       for_fp8(for_swiglu(tile_key(64, 256))), for_swiglu(tile_key(128, 256))>(all);
}

}  // namespace kittens::kernels

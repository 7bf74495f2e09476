// The prebuilt 4-bit kernels for few rows.
#include <kittens/kernels/gemm/four_bit/host/prebuilt.cuh>

namespace kittens::kernels {

void add_small_four_bit_gemms(four_bit_registry& all) {
    add_four_bit_gemms<tile_key(16, 128), tile_key(16, 128, 2), tile_key(16, 128, 4), tile_key(32, 128),
                       tile_key(64, 128, 2), tile_key(64, 128, 4), for_swiglu(tile_key(16, 256))>(all);
}

}  // namespace kittens::kernels

// FP8 with one scale for each operand, or none.
#include <kittens/kernels/gemm/host/prebuilt/instantiate.cuh>

namespace kittens::kernels {

void add_tensor_scaled(gemm_candidates& all) {
    add_every_size<fp8_kind(gemm_summing::promoted)>(all);
    add_every_size<fp8_kind(gemm_summing::direct)>(all);
    add_other_fp8_types<gemm_summing::promoted, tile_128x256>(all);
}

}  // namespace kittens::kernels

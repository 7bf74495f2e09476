// FP8 with scales that vary along K.
#include <kittens/kernels/gemm/host/prebuilt/instantiate.cuh>

namespace kittens::kernels {

void add_block_scaled(gemm_candidates& all) {
    add_every_size<fp8_kind(gemm_summing::block)>(all);
    add<fp8_kind(gemm_summing::block), cluster_128x192, cluster_64x192, cluster_64x128, cluster_64x80, cluster_64x64,
        tile_128x160, half_64x80, half_64x48, split_128x64>(all);
    add_other_fp8_types<gemm_summing::block, tile_128x256>(all);
    add<fp8_kind(gemm_summing::fine), tile_128x128>(all);
    add<fp8_kind(gemm_summing::fine, dtype::fp32), tile_128x128>(all);
    add<fp8_kind(gemm_summing::fine, dtype::fp32, dtype::e5m2), tile_128x128>(all);
}

}  // namespace kittens::kernels

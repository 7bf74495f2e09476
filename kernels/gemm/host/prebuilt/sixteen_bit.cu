// BF16 and FP16.
#include <kittens/kernels/gemm/host/prebuilt/instantiate.cuh>

namespace kittens::kernels {

namespace {

template <dtype Inputs, dtype Result>
void add_transposed(gemm_candidates& all) {
    add<sixteen_bit_kind(Inputs, Result, false, true), tile_128x256>(all);
    add<sixteen_bit_kind(Inputs, Result, true, false), tile_128x256>(all);
    add<sixteen_bit_kind(Inputs, Result, true, true), tile_128x256>(all);
}

}  // namespace

void add_sixteen_bit(gemm_candidates& all) {
    add_every_size<sixteen_bit_kind(dtype::bf16, dtype::bf16)>(all);
    add<sixteen_bit_kind(dtype::bf16, dtype::bf16), cluster_128x192, cluster_128x160, deep_128x160, tile_128x80,
        tile_64x96>(all);
    add<sixteen_bit_kind(dtype::fp16, dtype::fp16), tile_128x256, tile_64x128, tile_64x32>(all);
    add_transposed<dtype::bf16, dtype::bf16>(all);
    add_transposed<dtype::fp16, dtype::fp16>(all);
    add_transposed<dtype::bf16, dtype::fp32>(all);
    add<sixteen_bit_kind(dtype::bf16, dtype::fp32), tile_128x256>(all);
    add<sixteen_bit_kind(dtype::fp16, dtype::fp32), tile_128x256>(all);
}

}  // namespace kittens::kernels

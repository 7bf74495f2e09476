// Shorthand for listing 4-bit kernels.
#pragma once

#include <kittens/kernels/gemm/four_bit/device/kernel.cuh>
#include <kittens/kernels/gemm/four_bit/host/plan.cuh>

namespace kittens::kernels {

/// Without a split, it has stream-K.
constexpr four_bit_key tile_key(int tile_m, int tile_n, int split = 1, int cluster = 1) {
    return {{.tile_m = tile_m, .tile_n = tile_n, .cluster = cluster, .split = split, .stream_k = split == 1 ? 1 : 0}};
}
constexpr four_bit_key for_swiglu(four_bit_key key) { return key.paired = true, key; }
constexpr four_bit_key for_fp8(four_bit_key key) { return key.requantizes = true, key; }

template <four_bit_key... Keys>
void add_four_bit_gemms(four_bit_registry& all) {
    (all.add<four_bit_kernel<with_usual_stages(Keys)>>(with_usual_stages(Keys)), ...);
}

}  // namespace kittens::kernels

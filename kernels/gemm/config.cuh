#pragma once
#include <kittens/base/math.cuh>
namespace kittens {
inline constexpr int gemm_scale_block = 128;
struct gemm_config {
    int tile_m = 128;
    int tile_n = 256;
    int stages = 4;
    int cluster_m = 1;
    int cluster_n = 1;
    int out_cols = 128;
    int turns = 1;
    bool late = true;
    bool a_tma = true;
};
}  // namespace kittens

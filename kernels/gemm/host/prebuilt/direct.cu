// Kernels that sum in the tensor cores.
#include <kittens/kernels/gemm/host/prebuilt/keys.cuh>

namespace kittens::kernels {

void add_direct_gemms(gemm_registry& all) {
    using enum epilogue_reach;
    using enum input_reach;
    add_gemms<direct_key({128, 256, 4, 2, 1, 0, 1}, any_layout), direct_key({128, 256, 4}, any_layout),
              direct_key({128, 192, 5}), direct_key({128, 128, 5}, any_layout, requantizing),
              direct_key({160, 128, 6, 1, 1, 1, 1}), direct_key({128, 64, 8}), direct_key({128, 64, 7, 1, 2}),
              direct_key({128, 48, 9}), direct_key({64, 128, 8}), direct_key({64, 64, 12, 1, 2}),
              direct_key({64, 64, 12}), direct_key({64, 32, 16}), direct_key({128, 80, 7}), direct_key({64, 128, 4}),
              direct_key({64, 64, 6}), direct_key({16, 64, 10, 1, 2, 1})>(all);
}

}  // namespace kittens::kernels

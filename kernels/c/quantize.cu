// Quantisation's C functions.
#include <kittens/kernels/c/calls.cuh>
#include <kittens/kernels/quantize/quantize.cuh>

namespace kittens::kernels {

template <>
size_t first_size<kittens_quantize_arguments>() {
    return 320;
}

static status start_c_quantize(const kittens_quantize_arguments& c, const call_options& options) {
    quantize_arguments arguments{from_c(c.x), from_c(c.q), from_c(c.scale), c.block_rows, c.block_cols};
    if (c.min_amax != 0) arguments.min_amax = c.min_amax;
    return quantize(arguments, options);
}

}  // namespace kittens::kernels

KITTENS_LAUNCHING_CALL(kittens_quantize, kittens_quantize_arguments, kittens::kernels::start_c_quantize)

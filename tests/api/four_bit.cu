// The GEMM with 4-bit weights.
#include <kittens/kernels/gemm/gemm.cuh>

namespace api::four_bit {

using namespace kittens;

void* allocate(size_t bytes);

static_assert(dtype_of<uint8_t> == dtype::uint8 && sizeof(packed_header) == 64);

status pack_and_multiply(tensor codes, tensor scale, tensor zero, tensor a, tensor d, cudaStream_t stream) {
    const pack_arguments weights{.codes = codes, .scale = scale, .zero = zero, .format = weight_format::int4};
    packed_weights packed;
    KITTENS_TRY(packed_weights_bytes(weights, packed.bytes));
    packed.data = allocate(packed.bytes);
    KITTENS_TRY(pack_weights(weights, packed, {.stream = stream}));

    KITTENS_TRY(gemm({.a = a, .d = d, .packed_b = packed}, {.stream = stream}));
    return {};
}

packed_weights from_a_file(const char* file, size_t bytes, void* on_device) {
    packed_weights packed{on_device, bytes};
    memcpy(&packed.header, file, sizeof(packed_header));
    return packed;
}

bool is_mxfp4_for_experts(const packed_weights& packed) {
    const packed_header& header = packed.header;
    return packed.given() && header.magic[0] == 'K' && header.version == 1 && header.format == weight_format::mxfp4 &&
           header.scale_type == dtype::uint8 && header.rank == 3 && header.groups > 0 && header.n > 0 &&
           header.k % header.scale_span == 0 && header.has_zero == 0;
}

}  // namespace api::four_bit

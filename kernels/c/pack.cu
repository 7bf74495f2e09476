// The C functions that pack 4-bit weights.
#include <kittens/kernels/c/pack.cuh>

namespace kittens::kernels {

static_assert(KITTENS_INT4 == static_cast<int>(weight_format::int4) &&
              KITTENS_MXFP4 == static_cast<int>(weight_format::mxfp4));

template <>
size_t first_size<kittens_pack_arguments>() {
    return 328;
}

static pack_arguments from_c(const kittens_pack_arguments& c) {
    return {from_c(c.codes), from_c(c.scale), from_c(c.zero), static_cast<weight_format>(c.format)};
}

static status start_c_pack(const kittens_pack_arguments& c, const call_options& options) {
    if (c.packed == nullptr) return {status_code::invalid_argument, "packed: the pointer is null"};
    packed_weights packed = from_c(c.packed);
    KITTENS_TRY(pack_weights(from_c(c), packed, options));
    c.packed->header = std::bit_cast<kittens_packed_header>(packed.header);
    return {};
}

}  // namespace kittens::kernels

KITTENS_LAUNCHING_CALL(kittens_pack_weights, kittens_pack_arguments, kittens::kernels::start_c_pack)

int kittens_packed_weights_bytes(const kittens_pack_arguments* arguments, size_t* bytes) {
    return kittens::kernels::query_with(arguments, bytes, [](const auto& c, size_t& needed, const auto& /*options*/) {
        return kittens::packed_weights_bytes(kittens::kernels::from_c(c), needed);
    });
}

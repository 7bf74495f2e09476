// Packing 4-bit weights for the GEMM. Any C++20 compiler can include this; link kittens::kernels.
#pragma once

#include <kittens/kernels/gemm/packed_header.cuh>
#include <kittens/kernels/tensor.cuh>

namespace kittens {

/// `packed_weights{}` means "not given".
struct packed_weights {
    /// Device memory, aligned to 16 bytes. It is all that has to be stored.
    void* data = nullptr;
    size_t bytes = 0;
    /// A copy of the start of `data`, so that a call can be checked without waiting for the device.
    packed_header header = {};

    bool given() const { return data != nullptr || bytes != 0 || header.version != 0; }
};

struct pack_arguments {
    /// uint8 [N, K] or [G, N, K], with one code in each byte.
    tensor codes;
    /// For int4, bf16 or fp16 [..., N, K / span], with a span of 32, 64, 128 or K. For mxfp4, uint8 [..., N, K / 32].
    tensor scale;
    /// For int4, optional uint8 in the shape of `scale`. Without it every zero point is 8.
    tensor zero = {};
    weight_format format = weight_format::int4;
};

/// The size of the packed weights. The pointers may be null.
status packed_weights_bytes(const pack_arguments& arguments, size_t& bytes);

/// Starts to fill `packed.data`, which has `packed.bytes`, and sets `packed.header`.
status pack_weights(const pack_arguments& arguments, packed_weights& packed, const call_options& options = {});

}  // namespace kittens

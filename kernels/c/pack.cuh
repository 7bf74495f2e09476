// Packed weights, which the C functions of packing and of the GEMM both take.
#pragma once

#include <kittens/kernels/c/calls.cuh>
#include <kittens/kernels/gemm/pack.cuh>

#include <bit>

namespace kittens::kernels {

inline packed_weights from_c(const kittens_packed_weights* given) {
    if (given == nullptr) return {};
    return {given->data, given->bytes, std::bit_cast<packed_header>(given->header)};
}

}  // namespace kittens::kernels

// What a simulated tensor map holds, and the driver's rules for it.
#pragma once

#include <kittens/base/config.cuh>

#include <cuda.h>

namespace kittens::detail::sim {

/// Innermost axis first. Axes past the rank have one element.
struct tensor_description {
    static constexpr uint32_t encoded = 0x6B697474;

    uint32_t mark;
    CUtensorMapDataType type;
    int rank, element_bytes, swizzle_bits;
    int box[5];
    unsigned char* data;
    int64_t extents[5], stride_bytes[5];

    int row_bytes() const { return box[0] * element_bytes; }
    int rows() const { return box[1] * box[2] * box[3] * box[4]; }
};
static_assert(sizeof(tensor_description) <= sizeof(CUtensorMap));

inline tensor_description description_in(const void* map) {
    tensor_description tensor;
    memcpy(&tensor, map, sizeof(tensor));
    return tensor;
}

/// The rule of cuTensorMapEncodeTiled that the tensor breaks, or null.
inline const char* broken_rule(const tensor_description& tensor) {
    if (tensor.rank < 1 || tensor.rank > 5) return "the rank must be 1 to 5";
    if (reinterpret_cast<uintptr_t>(tensor.data) % 16 != 0) return "the address must be a multiple of 16";
    for (int axis = 0; axis < tensor.rank; ++axis) {
        const int64_t extent = tensor.extents[axis], stride = tensor.stride_bytes[axis];
        if (extent < 1 || extent > int64_t{1} << 32) return "an axis must have 1 to 2^32 elements";
        if (axis > 0 && (stride < 0 || stride >= int64_t{1} << 40 || stride % 16 != 0)) {
            return "a stride must be a multiple of 16 bytes below 2^40";
        }
        if (tensor.box[axis] < 1 || tensor.box[axis] > 256) return "a box must have 1 to 256 elements on each axis";
    }
    if (tensor.row_bytes() % 16 != 0) return "a box's row must be a multiple of 16 bytes";
    if (tensor.swizzle_bits != 0 && tensor.row_bytes() != 16 << tensor.swizzle_bits) {
        return "a swizzled box's row must be as wide as its swizzle";
    }
    return nullptr;
}

}  // namespace kittens::detail::sim

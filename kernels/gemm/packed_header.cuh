// What packed 4-bit weights say about themselves.
#pragma once

#include <kittens/kernels/dtype.cuh>

namespace kittens {

enum class weight_format {
    int4 = 1,   ///< (code - zero) * scale
    mxfp4 = 2,  ///< an e2m1 code times 2^(scale - 127)
};

/// The first 64 bytes of packed weights. `magic` and `version` keep their places in every release.
struct packed_header {
    char magic[8] = {};
    int version = 0;
    weight_format format = {};
    dtype scale_type = dtype::none;
    /// 2 for [N, K], and then `groups` is 1, or 3 for [G, N, K].
    int rank = 0;
    int groups = 0, n = 0, k = 0;
    /// The elements along K that share a scale.
    int scale_span = 0;
    int has_zero = 0;
    int reserved[5] = {};
};

}  // namespace kittens

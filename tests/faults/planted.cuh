// What the kernels with planted bugs share.
//
// Each kernel has a flag, `planted`, that switches its one bug on. With the flag off it is the corrected twin, and
// writes 1 + i to element i of its output, having fetched those values from its input.
#pragma once

#include <kittens/kittens.cuh>

namespace kittens::faults {

inline constexpr int steps = 6;
inline constexpr int piece = 128;
inline constexpr int elements = steps * piece;

using buffer = shared_vector<float, piece>;

struct arguments {
    bool planted;
    const float* in;
    float* out;

    /// The warpgroup copies piece `step` out of the buffer.
    KITTENS_DEVICE void emit(warpgroup readers, const buffer& from, int step) const {
        out[step * piece + readers.thread()] = from.get(readers.thread());
    }

    /// The warpgroup copies the pieces from `first` on straight through.
    KITTENS_DEVICE void copy_rest(warpgroup copiers, int first) const {
        for (int index = first * piece + copiers.thread(); index < elements; index += 128) out[index] = in[index];
    }
};

/// For kernels whose ring reads the input as `steps` rows.
struct ring_arguments : arguments {
    tensor_map<buffer> rows;
};

}  // namespace kittens::faults

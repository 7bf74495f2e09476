// What happens to a GEMM's FP32 sums before they are stored. An epilogue is a struct with
//
//     static constexpr int cols = ...;  // how many columns it sees at a time; it divides the tile's, or 128
//     KITTENS_DEVICE void operator()(warpgroup, reg_tile<float, 64, cols>& x, epilogue_place) const;
//
// A paired epilogue has cols = 128 and takes `x, const reg_tile<float, 64, 128>& y`: two adjacent blocks of columns,
// which become one in x. It needs tile_n = 256.
#pragma once

#include <kittens/kernels/gemm/activation.cuh>
#include <kittens/kittens.cuh>

namespace kittens {

/// Where in d the first element of an epilogue's tile lies. The tile may hang over d's edge, and only its first
/// `rows` rows belong to the group.
struct epilogue_place {
    int group, row, col, rows;
};

struct no_epilogue {};

namespace fast {
KITTENS_DEVICE float silu(float x) { return x * reciprocal(1 + exp2(-1.442695041f * x)); }
/// The tanh form, written as a sigmoid, which keeps its relative accuracy for negative x.
KITTENS_DEVICE float gelu(float x) { return x * reciprocal(1 + exp2(x * (-2.302208198f - 0.102943240f * x * x))); }
}  // namespace fast

/// activation(x * row_scale * col_scale + bias) + residual. A view with no data is left out.
template <class T>
struct standard_epilogue {
    static constexpr int cols = 32;

    global_view<const float, 2> row_scale, col_scale;  // [G, M] and [G, N]
    global_view<const T, 2> bias;                      // [G, N]
    global_view<const T, 3> residual;                  // [G, M, N]
    activation function = activation::none;

    KITTENS_DEVICE void operator()(warpgroup wg, reg_tile<float, 64, cols>& x, epilogue_place at) const {
        row_vector<cols> by_col;
        if (row_scale.data != nullptr) {
            col_vector<64> by_row;
            load(wg, by_row, along<1>(row_scale, {at.group, at.row}));
            x *= by_row;
        }
        if (col_scale.data != nullptr) {
            load(wg, by_col, along<1>(col_scale, {at.group, at.col}));
            x *= by_col;
        }
        if (bias.data != nullptr) {
            load(wg, by_col, along<1>(bias, {at.group, at.col}));
            x += by_col;
        }
        const auto gelu = [](float value) { return fast::gelu(value); };
        const auto silu = [](float value) { return fast::silu(value); };
        if (function == activation::gelu) map(x, gelu, x);
        if (function == activation::silu) map(x, silu, x);
        if (residual.data != nullptr) {
            reg_tile<T, 64, cols> extra;
            load(wg, extra, residual.at({at.group, at.row, at.col}));
            x += extra;
        }
    }
};

namespace kernels {

template <class Tile, class Vector>
KITTENS_DEVICE void divide_by_scales(Tile& x, const Vector& scales) {
    // A step of Newton's method stands in for a division, whose branch would serialise the WGMMAs around it.
    const auto invert = [](float value) {
        const float estimate = fast::reciprocal(value);
        return fmaf(fmaf(-value, estimate, 1), estimate, estimate);
    };
    Vector reciprocals;
    map(reciprocals, invert, scales);
    map(
        x, [](float value, float by, float reciprocal) { return divide_by_scale(value, by, reciprocal); }, x, scales,
        reciprocals);
}

}  // namespace kernels

/// Scales each 128 columns of a row into e4m3's range, and stores the scale that undoes it.
struct requantize_epilogue {
    static constexpr int cols = 128;

    global_view<float, 3> scale;  // [G, M, ceil(N / 128)]
    float min_amax = default_min_amax;

    KITTENS_DEVICE void operator()(warpgroup wg, reg_tile<float, 64, cols>& x, epilogue_place at) const {
        const auto larger_size = [](float a, float b) { return maximum{}(std::fabs(a), std::fabs(b)); };
        const auto scale_for = [&](float amax) { return scale_for_amax<e4m3>(amax, min_amax); };
        col_vector<64> scales = reduce_rows(wg, x, larger_size);
        map(scales, scale_for, scales);
        auto column = along<1>(scale, {at.group, at.row, at.col / cols});
        column.extents[0] = at.col / cols < scale.extents[2] ? at.rows : 0;
        store(wg, column, scales);
        kernels::divide_by_scales(x, scales);
    }
};

/// silu(gate) * up, and then another epilogue that sees 128 columns.
template <class Then = no_epilogue>
struct swiglu_epilogue {
    static constexpr int cols = 128;

    Then then;

    KITTENS_DEVICE void operator()([[maybe_unused]] warpgroup wg, reg_tile<float, 64, cols>& gate,
                                   const reg_tile<float, 64, cols>& up, [[maybe_unused]] epilogue_place at) const {
        const auto gated = [](float x, float y) { return fast::silu(x) * y; };
        map(gate, gated, gate, up);
        if constexpr (!std::is_same_v<Then, no_epilogue>) then(wg, gate, at);
    }
};

namespace kernels {

template <class Epilogue, class Part = reg_tile<float, 64, 128>>
inline constexpr bool paired_epilogue =
    std::is_invocable_v<const Epilogue&, warpgroup, Part&, const Part&, epilogue_place>;

}  // namespace kernels
}  // namespace kittens

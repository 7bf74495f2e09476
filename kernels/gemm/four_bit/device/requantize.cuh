// An FP8 result from transposed sums.
#pragma once

#include <kittens/kernels/gemm/epilogues.cuh>

namespace kittens::kernels {

/// `requantize_epilogue` for Rows rows of d whose 128 columns lie in the rows of two consumers' tiles.
template <int Rows>
struct transposed_requantizer {
    static constexpr int cols = Rows;

    struct scratch {
        shared_vector<float, 4 * Rows> of_warps[2];
        shared_vector<float, Rows> of_consumers[2];
    };

    scratch& memory;
    /// Without data, it does nothing.
    const global_view<float, 3>& scale;
    float min_amax;
    int d_cols;

    KITTENS_DEVICE void operator()(warpgroup wg, reg_tile<float, 64, Rows>& x, epilogue_place at) const {
        if (scale.data == nullptr) return;
        const auto larger_size = [](float a, float b) { return maximum{}(std::fabs(a), std::fabs(b)); };
        const auto inside_d = [&](float value, position in) { return at.col + in.row < d_cols ? value : 0; };
        map(x, inside_d, x, coordinates(wg));
        row_vector<Rows> scales = reduce_cols(wg, x, larger_size, memory.of_warps[wg.index()]), others;
        store(wg, memory.of_consumers[wg.index()], scales);
        named_barrier<0, 8>::sync(wg);
        load(wg, others, memory.of_consumers[1 - wg.index()]);
        named_barrier<0, 8>::sync(wg);
        const auto scale_for = [&](float a, float b) { return scale_for_amax<e4m3>(larger_size(a, b), min_amax); };
        map(scales, scale_for, scales, others);
        auto column = along<1>(scale, {at.group, at.row, at.col / 128});
        column.extents[0] = wg.index() == 0 && at.col < d_cols ? at.rows : 0;
        store(wg, column, scales);
        divide_by_scales(x, scales);
    }
};

}  // namespace kittens::kernels

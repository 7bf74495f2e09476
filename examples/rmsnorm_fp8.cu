// RMSNorm fused with FP8 quantisation: its results are the `a` and `a_scale` of a block-scaled GEMM.
// Each block reads its 64 rows twice, the second time from the cache.
#include "support/support.cuh"

using namespace kittens;

constexpr int group = 128;  // columns that share a scale
constexpr float epsilon = 1e-6f;

struct rmsnorm_kernel {
    using team = warps<4>;
    struct shared {
        shared_tile<bf16, 64, group> x;
    };

    global_view<const bf16, 2> x;       // [rows, cols]
    global_view<const bf16, 1> weight;  // [cols]
    global_view<e4m3, 2> q;             // [rows, cols]
    global_view<float, 2> scale;        // [rows, ceil(cols / 128)]

    KITTENS_DEVICE void operator()(shared& memory) const {
        const warpgroup wg = this_warpgroup();
        const int row = 64 * this_block().index().x, cols = static_cast<int>(x.extents[1]);
        reg_tile<bf16, 64, group> input;
        reg_tile<float, 64, group> values;
        // Loads give zero outside a view and stores are dropped there, so the edges need no code.
        const auto read = [&](int col) {
            load_async(wg, memory.x, x.at({row, col}));
            wait_for_loads(wg);
            load(wg, input, memory.x);
            sync(wg);  // before anyone overwrites the tile
        };

        col_vector<64> factor{};
        for (int col = 0; col < cols; col += group) {
            read(col);
            map(values, times{}, input, input);
            map(factor, plus{}, factor, reduce_rows(wg, values, plus{}));
        }
        const auto inverse_root_mean = [&](float squares) { return 1 / sqrtf(squares / cols + epsilon); };
        map(factor, inverse_root_mean, factor);

        const auto normalised = [](float value, float by_row, float by_col) { return value * by_row * by_col; };
        const auto larger_size = [](float a, float b) { return maximum{}(fabsf(a), fabsf(b)); };
        const auto scale_for = [](float peak) { return maximum{}(peak, 1e-4f) / 448; };
        const auto divide = [](float value, float by) { return value * fast::reciprocal(by); };
        for (int col = 0; col < cols; col += group) {
            row_vector<group> weights;
            read(col);
            load(wg, weights, along<0>(weight, {col}));
            map(values, normalised, input, factor, weights);

            col_vector<64> scales = reduce_rows(wg, values, larger_size);
            map(scales, scale_for, scales);
            map(values, divide, values, scales);
            store(wg, q.at({row, col}), convert<e4m3>(wg, values));
            store(wg, along<0>(scale, {row, col / group}), scales);
        }
    }
};

int main() {
    constexpr int rows = 70, cols = 300, groups = ceil_div(cols, group);
    example::array<bf16, 2> x({rows, cols}, example::uniform);
    example::array<bf16, 1> weight({cols}, example::uniform);
    example::array<e4m3, 2> q({rows, cols});
    example::array<float, 2> scale({rows, groups});
    const rmsnorm_kernel kernel{x.view(), weight.view(), q.view(), scale.view()};
    example::check(launch(kernel, {.blocks = {ceil_div(rows, 64)}}));
    q.download(), scale.download();

    example::verdict verdict;
    for (int row = 0; row < rows; ++row) {
        double squares = 0, peaks[groups] = {};
        for (int col = 0; col < cols; ++col) squares += x(row, col) * x(row, col);
        for (int col = 0; col < cols; ++col) {
            const double wanted = x(row, col) / std::sqrt(squares / cols + epsilon) * weight(col);
            const double unit = scale(row, col / group);
            // Half a step of e4m3, whose smallest is 2^-9.
            verdict.expect(q(row, col) * unit, wanted, std::fmax(0x1p-4 * std::abs(wanted), 0x1p-10 * unit));
            peaks[col / group] = std::fmax(peaks[col / group], std::abs(wanted));
        }
        for (int i = 0; i < groups; ++i) verdict.expect(448 * scale(row, i), peaks[i], 1e-5 * peaks[i]);
    }
    return verdict.report();
}

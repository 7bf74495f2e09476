// A GEMM with an epilogue of your own: a projection to attention heads, each normalised before it is stored.
#include <kittens/kernels/gemm/launch.cuh>

#include "support/support.cuh"

using namespace kittens;

constexpr int head_dim = 64;
constexpr float epsilon = 1e-6f;

/// RMS normalisation of each head's columns, then a weight for each column of d.
struct head_norm {
    static constexpr int cols = head_dim;

    global_view<const bf16, 1> weight;

    KITTENS_DEVICE void operator()(warpgroup wg, reg_tile<float, 64, cols>& x, epilogue_place at) const {
        reg_tile<float, 64, cols> squares;
        map(squares, times{}, x, x);
        auto factor = reduce_rows(wg, squares, plus{});
        const auto inverse_root_mean = [](float sum) { return fast::exp2(-0.5f * fast::log2(sum / cols + epsilon)); };
        map(factor, inverse_root_mean, factor);
        map(x, times{}, x, factor);

        row_vector<cols> weights;
        load(wg, weights, along<0>(weight, {at.col}));
        map(x, times{}, x, weights);
    }
};

constexpr gemm_config config{.tile_m = 128, .tile_n = 128, .stages = 4};
constexpr gemm_kind kind{.a = dtype::bf16, .b = dtype::bf16, .d = dtype::bf16, .summing = gemm_summing::direct};

int main() {
    constexpr int m = 150, n = 3 * head_dim, k = 200;
    example::array<bf16, 2> a({m, k}, example::small_integer), b({n, k}, example::small_integer), d({m, n});
    example::array<bf16, 1> weight({n}, example::small_integer);
    example::check(gemm<config, kind>({.a = a.view(), .b = b.view(), .d = d.view()}, {}, head_norm{weight.view()}));
    d.download();

    // The sums of small integers are exact, which leaves the fast logarithm and the rounding to BF16.
    example::verdict verdict;
    for (int row = 0; row < m; ++row) {
        double sums[n] = {}, squares[n / head_dim] = {};
        for (int col = 0; col < n; ++col) {
            for (int i = 0; i < k; ++i) sums[col] += a(row, i) * b(col, i);
            squares[col / head_dim] += sums[col] * sums[col];
        }
        for (int col = 0; col < n; ++col) {
            const double wanted = sums[col] / std::sqrt(squares[col / head_dim] / head_dim + epsilon) * weight(col);
            verdict.expect(d(row, col), wanted, (0x1p-8 + 0x1p-16) * std::abs(wanted));
        }
    }
    return verdict.report();
}

#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using OnlineSoftmax = device_test;

constexpr int softmax_blocks = 12;

/// Each row's output is its probabilities, rounded to P and summed over the blocks. A sink of 0 comes last.
template <class P, bool Guesses>
struct sum_probabilities {
    using team = warps<1>;
    using tile = reg_tile<float, 16, 16, warp>;
    using vector = col_vector<16, warp>;
    struct shared {};
    global_view<float, 2> scores, out;
    global_view<float, 1> lse;
    float scale;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        const warp me = this_warp();
        online_softmax<P, float, vector> softmax;
        typename two_level_accumulator<tile>::storage flushed;
        two_level_accumulator<tile> two_level(me, flushed);
        tile block, sums{};
        for (int index = 0; index < softmax_blocks; ++index) {
            const bool flushes = sizeof(P) == 1 && index % 5 == 4;
            load(me, block, scores.at({0, 16 * index}));
            reg_tile<P, 16, 16, warp> probabilities;
            if (index == 0) {
                softmax.start(me, block, scale);
                softmax.exponentiate(me, probabilities, block);
            } else if (softmax.template update<Guesses>(me, probabilities, block, flushes)) {
                two_level.rescale(sums, softmax.correction(), flushes);
            }
            sums += convert<float>(me, probabilities);
        }
        two_level.finish(sums);
        softmax_totals<vector> totals = softmax.finish(me);
        totals.add_sink({});
        store(me, out, sums *= totals.factor);
        store(me, lse, totals.lse());
    }
};

template <class P, bool Guesses = true>
std::pair<matrix, matrix> softmax_of(const matrix& scores, float scale) {
    const device_matrix<float> in(scores), out(16, 16), lse(1, 16);
    EXPECT_TRUE(runs(sum_probabilities<P, Guesses>{in.view(), out.view(), lse.first_row(), scale}));
    const matrix sums = out.download();
    const auto in_order = [&](int row, int col) {  // FP8 is interleaved
        return sums(row, sizeof(P) == 1 ? col % 8 / 2 * 4 + col / 8 * 2 + col % 2 : col);
    };
    return {tabulate(16, 16, in_order), lse.download()};
}

/// A kind of row in each.
matrix hard_scores() {
    const matrix noise = integer_matrix(16, 16 * softmax_blocks, 1, 3);
    return tabulate(noise.rows, noise.cols, [&](int row, int key) -> double {
        const double shifts[] = {0,
                                 key / 8.0,
                                 30 - key / 8.0,
                                 2.0 * key,
                                 key == 3 ? 20. : 0,
                                 key == 100 ? 300. : 0,
                                 1e5,
                                 0x1p22,
                                 1e12,
                                 3e38,
                                 key == 50 ? 3e38 : -3e38,
                                 key < 40 ? -1e30 : 5,
                                 key < 70 ? -INFINITY : 2,
                                 key > 70 ? -INFINITY : 2,
                                 -INFINITY,
                                 -1e20};
        return shifts[row] + noise(row, key);
    });
}

template <class P>
void check_softmax(double roundoff) {
    TRACE_INSTANCE();
    matrix scores = hard_scores();
    const auto [out, lse] = softmax_of<P>(scores, 0.75f);
    for (int row = 0; row < 16; ++row) {
        double peak = 0, sums[16] = {};
        for (int key = 0; key < scores.cols; ++key) peak = std::max(peak, 0.75 * scores(row, key));
        double total = std::exp(-peak);
        for (int key = 0; key < scores.cols; ++key) {
            const double weight = std::exp(0.75 * scores(row, key) - peak);
            sums[key % 16] += weight, total += weight;
        }
        for (int col = 0; col < 16; ++col) {
            EXPECT_NEAR(out(row, col), sums[col] / total, roundoff * (sums[col] / total + 0x1p-9)) << "row " << row;
        }
        EXPECT_NEAR(lse(0, row), peak + std::log(total), 0x1p-20 * (peak + 8)) << "row " << row;
    }
    // With tame neighbours, the odd rows must keep their bits.
    for (size_t at = 0; at < scores.values.size(); ++at)
        scores.values[at] = at / scores.cols % 2 ? scores.values[at] : 0;
    const matrix again = softmax_of<P>(scores, 0.75f).first;
    for (int at = 0; at < 128; ++at) EXPECT_EQ(again(at / 16 * 2 + 1, at % 16), out(at / 16 * 2 + 1, at % 16));
}

TEST_F(OnlineSoftmax, IsRightForEveryFiniteScoreAndEachRowDecidesAlone) {
    check_softmax<bf16>(0x1p-8 + 0x1p-16);
    check_softmax<e4m3>(0x1p-4 + 0x1p-16);
}

// One row at a time steps up to below the limit, to where only its sum passes it, and beyond. The others are level.
template <class P>
void check_guesses() {
    TRACE_INSTANCE();
    const matrix noise = integer_matrix(16, 16 * softmax_blocks, 2, 3);
    for (int row = 0; row < 16; ++row) {
        const matrix scores = tabulate(noise.rows, noise.cols, [&](int at, int key) {
            return noise(at, key) / 8 + (at == row && key >= 48 ? row : 0);
        });
        const auto guessed = softmax_of<P>(scores, 1), careful = softmax_of<P, false>(scores, 1);
        EXPECT_TRUE(same(guessed.first, careful.first)) << "a step of " << row;
        EXPECT_TRUE(same(guessed.second, careful.second)) << "a step of " << row;
    }
}

TEST_F(OnlineSoftmax, AGuessChangesNoBit) {
    check_guesses<bf16>();
    check_guesses<fp16>();
    check_guesses<e4m3>();
}

TEST_F(OnlineSoftmax, QuietKeysAfterALoudOneDoNotUnderflowInFp8) {
    // Quiet keys in the loud key's own block would be subnormal, so it has none.
    const matrix scores = tabulate(16, 16 * softmax_blocks, [](int row, int key) -> double {
        return key == 0 ? 8. + row : key < 16 ? -INFINITY : 0.;
    });
    const matrix out = softmax_of<e4m3>(scores, 1).first;
    for (int row = 0; row < 16; ++row) {
        const double each = 1 / (std::exp(8 + row) + scores.cols - 15);
        EXPECT_NEAR(out(row, 1) / each, softmax_blocks - 1, 0.1) << "row " << row;
    }
}

}  // namespace
}  // namespace kittens::test

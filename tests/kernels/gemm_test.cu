// The GEMM's results over shapes, layouts and scales.
#include <tests/kernels/gemm_call.cuh>

namespace kittens::test {
namespace {

using Gemm = device_test;
using LargeGemm = device_test;

testing::AssertionResult is_exact(const gemm_shape& size, int max_sms = 0, const gemm_layouts& layouts = {}) {
    return gemm_call(integer_inputs(size), layouts).runs_right({.max_sms = max_sms});
}

/// Shapes that lead to narrow, middling and wide tiles, alone and in clusters, each with ragged edges.
struct limited_shape {
    gemm_shape size;
    int max_sms;
};
constexpr limited_shape assorted[] = {{{37, 200, 400}, 0}, {{125, 344, 272}, 1}, {{252, 504, 272}, 2}};

TEST_F(Gemm, NormalDataIsWithinTheRoundingBound) {
    for (const auto& [size, max_sms] : assorted) {
        EXPECT_TRUE(gemm_call(normal_inputs(size)).runs_right({.max_sms = max_sms}));
    }
}

TEST_F(Gemm, EveryMAroundATileEdge) {
    for (const int m : {1, 2, 63, 64, 65, 127, 128, 129, 255, 256, 257}) {
        for (const int max_sms : {0, 2}) EXPECT_TRUE(is_exact({m, 256, 144}, max_sms));
    }
}

TEST_F(Gemm, EveryNAroundATileEdge) {
    for (const int n : {1, 8, 15, 16, 17, 63, 64, 65, 127, 128, 129, 255, 256, 257}) {
        // Aligned rows with NaN between them, where a store of a whole 16 bytes would show.
        for (const int max_sms : {0, 1}) EXPECT_TRUE(is_exact({128, n, 144}, max_sms, {.d = {.row_multiple = 8}}));
    }
}

TEST_F(Gemm, EveryKAroundABlockEdge) {
    for (const int k : {1, 15, 16, 17, 127, 128, 129, 255, 256, 257, 511}) {
        for (const int max_sms : {0, 1}) EXPECT_TRUE(is_exact({100, 248, k}, max_sms));
    }
}

TEST_F(Gemm, RingsWrapWithinATile) {
    for (const int max_sms : {1, 2}) {
        EXPECT_TRUE(is_exact({8, 32, 128 * 67}, max_sms));
        EXPECT_TRUE(is_exact({128 * max_sms, 256, 128 * 11}, max_sms));
    }
}

TEST_F(Gemm, TilesOfOneStepFollowEachOther) {
    for (const int max_sms : {1, 2, 3}) EXPECT_TRUE(is_exact({500, 1000, 64}, max_sms));
}

TEST_F(Gemm, OddTileCountsLeaveAClusterHalfEmpty) {
    for (const int max_sms : {2, 4}) {
        EXPECT_TRUE(is_exact({128 * 7, 256, 144}, max_sms));
        EXPECT_TRUE(is_exact({128, 256 * 7, 144}, max_sms));
    }
}

// Exact and ragged fits for any tile size. Along N, three tiles start at different offsets in B's scale blocks.
TEST_F(LargeGemm, EveryTileSize) {
    for (const int tile_m : {64, 128}) {
        for (int tile_n = 16; tile_n <= 256; tile_n += simulated ? 80 : 16) {
            EXPECT_TRUE(is_exact({tile_m, tile_n, 400}, 1));
            EXPECT_TRUE(is_exact({2 * tile_m, tile_n, 272}, 2));
            EXPECT_TRUE(is_exact({tile_m, 2 * tile_n, 272}, 2));
            EXPECT_TRUE(is_exact({tile_m - 3, 3 * tile_n - 8, 272}, 3));
            EXPECT_TRUE(is_exact({2 * tile_m - 3, 3 * tile_n - 1, 144}, 2));
        }
    }
}

TEST_F(Gemm, EmptyWorkSucceeds) {
    for (const gemm_shape size : {gemm_shape{0, 64, 128}, {64, 0, 128}, {0, 0, 0}}) {
        gemm_call call(integer_inputs(size), {.d = {.padding = 8, .spare = 1}});
        gemm_arguments arguments = call.arguments();
        EXPECT_TRUE(completed(gemm(arguments)));
        EXPECT_TRUE(call.outputs_untouched());
        arguments.d.data = nullptr;  // as frameworks give for a tensor with no elements
        EXPECT_TRUE(completed(gemm(arguments)));
    }
}

TEST_F(Gemm, NoKGivesZeros) {
    EXPECT_TRUE(is_exact({70, 200, 0}));
    EXPECT_TRUE(is_exact({70, 33, 0}, 1, {.d = {.order = {1, 0}, .padding = 3}}));
}

TEST_F(Gemm, EveryScaleLayoutGivesTheSame) {
    const layout scale_layouts[] = {{},
                                    {.order = {1, 0}},
                                    {.order = {1, 0}, .row_multiple = 4},
                                    {.order = {1, 0}, .row_multiple = 4, .offset = 1},
                                    {.padding = 3, .spare = 2, .offset = 1}};
    for (const auto& [size, max_sms] : assorted) {
        gemm_call call(integer_inputs(size));
        ASSERT_TRUE(call.runs_right({.max_sms = max_sms}));
        for (const layout& place : scale_layouts) {
            gemm_call other(call.host, {.a_scale = place, .b_scale = place});
            ASSERT_TRUE(completed(other.start({.max_sms = max_sms})));
            EXPECT_TRUE(other.output_bits() == call.output_bits()) << "layout " << &place - scale_layouts;
        }
    }
}

TEST_F(Gemm, ScalesMayBeBroadcast) {
    gemm_inputs inputs = integer_inputs({130, 264, 400});
    std::fill(inputs.a.scales.values.begin(), inputs.a.scales.values.end(), 3.0f);
    std::fill(inputs.b.scales.values.begin(), inputs.b.scales.values.end(), 0.5f);
    const gemm_call call(inputs);
    const device_buffer<float> two_scales(std::vector{3.0f, 0.5f});
    gemm_arguments arguments = call.arguments();
    arguments.a_scale = global_view<float, 2>{two_scales.data(), {130, 4}, {0, 0}};
    arguments.b_scale = global_view<float, 2>{two_scales.data() + 1, {3, 4}, {0, 0}};
    EXPECT_TRUE(call.ends_right(gemm(arguments)));
}

TEST_F(Gemm, BlocksOfVeryDifferentSizeAndBlocksOfZeros) {
    const auto uneven = [](int64_t rows, int64_t cols, int64_t block_rows) {
        host_tensor values = normal_tensor(dtype::fp32, {rows, cols}, block_rows);
        constexpr float sizes[] = {1, 0x1p10f, 0, 0x1p-10f, 1};
        for (int64_t row = 0; row < rows; ++row) {
            for (int64_t col = 0; col < cols; ++col)
                *values.at({row, col}) *= sizes[(row / block_rows + col / 128) % 5];
        }
        return quantised(values, dtype::e4m3, block_rows);
    };
    for (const auto& [size, max_sms] : assorted) {
        gemm_call call({uneven(size.m, size.k, 1), uneven(size.n, size.k, 128)});
        EXPECT_TRUE(call.runs_right({.max_sms = max_sms}));
    }
}

TEST_F(Gemm, ScalesOfZeroAndNegativeScales) {
    gemm_inputs inputs = integer_inputs({130, 264, 400});
    for (float& scale : inputs.a.scales.values) scale -= 4;
    for (float& scale : inputs.b.scales.values) scale -= 4;
    EXPECT_TRUE(gemm_call(inputs).runs_right());
}

// Summed in the tensor cores alone, the later products would fall below the last bit that they keep.
TEST_F(Gemm, SumsMoveToFp32AfterEveryBlock) {
    gemm_inputs inputs = integer_inputs({8, 16, 128 * 64});
    for (scaled_matrix* operand : {&inputs.a, &inputs.b}) {
        std::fill(operand->scales.values.begin(), operand->scales.values.end(), 1.0f);
        std::fill(operand->data.values.begin(), operand->data.values.end(), 1.0f);
        for (int64_t row = 0; row < operand->rows(); ++row) std::fill_n(operand->data.at({row}), 128, 16.0f);
    }
    EXPECT_TRUE(gemm_call(inputs).runs_right());
}

TEST_F(Gemm, OutputsThatTmaCannotAddress) {
    for (const auto& [size, max_sms] : assorted) {
        EXPECT_TRUE(is_exact({size.m, size.n - 1, size.k}, max_sms));
        EXPECT_TRUE(is_exact(size, max_sms, {.d = {.order = {1, 0}, .padding = 1}}));
        EXPECT_TRUE(is_exact(size, max_sms, {.d = {.offset = 1}}));
    }
}

TEST_F(Gemm, NanPastEveryEndHasNoEffect) {
    const layout roomy{.row_multiple = 16, .padding = 128, .spare = 256, .offset = 16};
    const layout roomy_columns{.order = {1, 0}, .row_multiple = 4, .padding = 128, .spare = 2};
    for (const auto& [size, max_sms] : assorted) {
        EXPECT_TRUE(is_exact({size.m, size.n, size.k - 5}, max_sms, {roomy, roomy, roomy, roomy_columns, roomy}));
    }
}

TEST_F(Gemm, ANanInputSpoilsOnlyItsOwnRow) {
    gemm_inputs inputs = integer_inputs({250, 504, 272});
    *inputs.a.data.at({249, 5}) = NAN;
    *inputs.a.scales.at({3, 2}) = NAN;
    const gemm_call call(inputs);
    ASSERT_TRUE(completed(call.start({.max_sms = 1})));
    const host_tensor d = call.d.download();
    for (int row = 0; row < 250; ++row) {
        const auto spoilt = std::count_if(d.at({row}), d.at({row + 1}), [](float x) { return std::isnan(x); });
        EXPECT_EQ(spoilt, row == 3 || row == 249 ? 504 : 0) << "row " << row;
    }
}

TEST_F(LargeGemm, ModelSizes) {
    if (simulated) GTEST_SKIP() << "skipped: too large for the simulator";
    for (const int m : {1, 16, 64, 128}) EXPECT_TRUE(is_exact({m, 7168, 1024}));
    EXPECT_TRUE(is_exact({4096, 2112, 1536}));
    EXPECT_TRUE(is_exact({4001, 4104, 528}, sms - 9));
    EXPECT_TRUE(gemm_call(normal_inputs(gemm_shape{2048, 2048, 2048})).runs_right());
}

TEST_F(LargeGemm, SeventyThousandRowsOrColumns) {
    if (simulated) GTEST_SKIP() << "skipped: too large for the simulator";
    EXPECT_TRUE(is_exact({70'000, 16, 16}));
    EXPECT_TRUE(is_exact({3, 70'000, 16}));
}

}  // namespace
}  // namespace kittens::test

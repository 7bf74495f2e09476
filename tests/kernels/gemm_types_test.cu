// The GEMM's types, layouts, kinds of scale, accumulation and batches.
#include <tests/kernels/gemm_variant_call.cuh>

namespace kittens::test {
namespace {

using GemmTypes = device_test;
using LargeGemmTypes = device_test;

TEST_F(GemmTypes, SixteenBitInputsInFourLayouts) {
    for (const dtype type : {dtype::bf16, dtype::fp16}) {
        for (const int layouts : {0, 1, 2, 3}) {
            gemm_variant v{.a = type, .d = type, .a_transposed = layouts % 2 == 1, .b_transposed = layouts / 2 == 1};
            for (const auto [m, n, k] : {std::array{70, 136, 100}, {1, 9, 511}, {9, 1, 65}, {20, 24, 1}}) {
                v.m = m, v.n = n, v.k = k;
                EXPECT_TRUE(gives_right_result(v));
            }
        }
    }
}

// A weight gradient over one token: the transposes of two rows.
TEST_F(GemmTypes, ColumnsOfOneElementWhoseStrideIsOne) {
    const variant_call call({.m = 21, .n = 35, .k = 1, .a = dtype::bf16, .a_transposed = true, .b_transposed = true});
    gemm_arguments arguments = call.arguments();
    arguments.a.strides[1] = arguments.b.strides[1] = 1;
    EXPECT_TRUE(call.ends_right(gemm(arguments)));
}

TEST_F(GemmTypes, EveryPairOfFp8Types) {
    for (const dtype a : {dtype::e4m3, dtype::e5m2}) {
        for (const dtype b : {dtype::e4m3, dtype::e5m2}) {
            gemm_variant v{.m = 30, .n = 136, .k = 144, .a = a, .b = b};
            EXPECT_TRUE(gives_right_result(v));
            v.scales = scaled_by::tensor;
            v.fast_accum = true;
            EXPECT_TRUE(gives_right_result(v));
        }
    }
}

// With one step along K, or one block of N, several kinds have the same shape.
TEST_F(GemmTypes, EveryKindOfScale) {
    using enum scaled_by;
    for (const scaled_by scales : {nothing, tensor, row_and_column, block, fine}) {
        for (const auto [m, n, k] : {std::array{70, 136, 272}, {70, 136, 128}, {1, 1, 16}, {1, 2, 256}, {3, 3, 384}}) {
            gemm_variant v{.m = m, .n = n, .k = k, .scales = scales};
            EXPECT_TRUE(gives_right_result(v));
            v.fast_accum = scales < block || k <= 128;
            v.row_major_scales = true;
            EXPECT_TRUE(gives_right_result(v, 1));
        }
    }
}

TEST_F(GemmTypes, RowAndColumnScalesAsVectorsOrAsARow) {
    variant_call call({.m = 70, .n = 136, .k = 272, .scales = scaled_by::row_and_column});
    gemm_arguments arguments = call.arguments();
    arguments.a_scale = packed_tensor(arguments.a_scale.data, dtype::fp32, {70});
    for (const shape& extents : {shape{136}, shape{1, 136}}) {
        arguments.b_scale = packed_tensor(arguments.b_scale.data, dtype::fp32, extents);
        call.clear_outputs();
        EXPECT_TRUE(call.ends_right(gemm(arguments)));
    }
}

TEST_F(GemmTypes, OneScaleBesideAVectorOrBlocks) {
    for (const scaled_by scales : {scaled_by::row_and_column, scaled_by::block}) {
        for (const bool for_a : {false, true}) {
            variant_inputs inputs({.m = 20, .n = 136, .k = 272, .scales = scales});
            std::ranges::fill((for_a ? inputs.a_scale : inputs.b_scale).values, 0.375f);
            const variant_call call(inputs);
            gemm_arguments arguments = call.arguments();
            (for_a ? arguments.a_scale : arguments.b_scale).rank = 0;
            EXPECT_TRUE(call.ends_right(gemm(arguments)));
        }
    }
}

TEST_F(GemmTypes, EveryResultOverwritesAndAccumulates) {
    const gemm_variant variants[] = {{.d = dtype::bf16},
                                     {.d = dtype::fp16},
                                     {.d = dtype::fp32},
                                     {.d = dtype::fp16, .scales = scaled_by::tensor},
                                     {.d = dtype::fp32, .scales = scaled_by::tensor},
                                     {.d = dtype::fp32, .scales = scaled_by::fine},
                                     {.a = dtype::bf16, .d = dtype::fp32},
                                     {.a = dtype::fp16, .d = dtype::fp32}};
    for (gemm_variant v : variants) {
        for (const int k : {0, 128, 144}) {
            v.m = 70, v.n = 40, v.k = k;
            v.accumulate = k != 128;
            EXPECT_TRUE(gives_right_result(v));
        }
    }
}

TEST_F(GemmTypes, NoKGivesZerosWithAnyScales) {
    for (const scaled_by scales : {scaled_by::tensor, scaled_by::row_and_column, scaled_by::fine}) {
        EXPECT_TRUE(gives_right_result({.m = 9, .n = 20, .k = 0, .scales = scales}));
    }
}

TEST_F(GemmTypes, Batches) {
    const gemm_variant variants[] = {{},
                                     {.scales = scaled_by::row_and_column},
                                     {.d = dtype::fp32, .scales = scaled_by::fine, .accumulate = true},
                                     {.a = dtype::bf16},
                                     {.a = dtype::fp16, .d = dtype::fp16, .a_transposed = true}};
    for (gemm_variant v : variants) {
        v.m = 66, v.n = 40, v.k = 144;
        v.groups = grouped_by::batch;
        for (const int count : {0, 1, 3}) {
            v.sizes.resize(count);
            EXPECT_TRUE(gives_right_result(v, 2));
        }
    }
}

TEST_F(LargeGemmTypes, ABatchOfSeventyThousand) {
    if (simulated) GTEST_SKIP() << "skipped: too large for the simulator";
    for (const dtype type : {dtype::e4m3, dtype::bf16}) {
        EXPECT_TRUE(gives_right_result(
            {.m = 2, .n = 8, .k = 16, .a = type, .groups = grouped_by::batch, .sizes = std::vector<int>(70'000)}));
    }
}

}  // namespace
}  // namespace kittens::test

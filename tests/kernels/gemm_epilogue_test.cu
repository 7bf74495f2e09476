// The shipped epilogues, dense and in every grouping.
#include <tests/kernels/gemm_variant_call.cuh>

namespace kittens::test {
namespace {

using GemmEpilogue = device_test;

void expect_right_in_every_grouping(gemm_variant variant) {
    using enum grouped_by;
    variant.k = 144;
    for (const grouped_by groups : {nothing, batch, m_indices, masked_m, offsets, k_offsets}) {
        variant.groups = groups;
        variant.m = groups == nothing ? 130 : 40;
        variant.sizes = groups == k_offsets ? std::vector{128, 0, 16} : std::vector{35, 0, 6};
        EXPECT_TRUE(gives_right_result(variant, static_cast<int>(groups) % 2));
    }
}

TEST_F(GemmEpilogue, EachStandardPartAlone) {
    const gemm_variant parts[] = {{.bias = bias_for::all_groups},
                                  {.function = activation::gelu},
                                  {.function = activation::silu},
                                  {.residual = true}};
    for (gemm_variant variant : parts) {
        variant.m = 70, variant.n = 75, variant.k = 144;
        EXPECT_TRUE(gives_right_result(variant));
        variant.a = variant.b = variant.d = dtype::fp16;
        EXPECT_TRUE(gives_right_result(variant));
    }
}

TEST_F(GemmEpilogue, BiasGeluAndResidual) {
    expect_right_in_every_grouping(
        {.n = 72, .bias = bias_for::each_group, .function = activation::gelu, .residual = true});
}

TEST_F(GemmEpilogue, ASharedBiasAndSiluAddedToD) {
    expect_right_in_every_grouping(
        {.n = 72, .a = dtype::bf16, .accumulate = true, .bias = bias_for::all_groups, .function = activation::silu});
}

TEST_F(GemmEpilogue, RowAndColumnScalesComeBeforeTheBias) {
    expect_right_in_every_grouping({.n = 72, .scales = scaled_by::row_and_column, .bias = bias_for::each_group});
}

TEST_F(GemmEpilogue, TheResidualMayBeD) {
    variant_call call({.m = 130, .n = 264, .k = 144, .a = dtype::bf16, .function = activation::silu, .residual = true});
    call.outputs().front()->storage().upload(call.inputs().back()->storage().download());
    gemm_arguments arguments = call.arguments();
    arguments.residual = arguments.d;
    EXPECT_TRUE(call.ends_right(gemm(arguments, {.max_sms = 1})));
}

TEST_F(GemmEpilogue, SwigluOfFp8) { expect_right_in_every_grouping({.n = 256, .function = activation::swiglu}); }

TEST_F(GemmEpilogue, SwigluOfBf16) {
    expect_right_in_every_grouping({.n = 256, .a = dtype::bf16, .function = activation::swiglu});
}

TEST_F(GemmEpilogue, Requantises) {
    expect_right_in_every_grouping({.n = 144, .d = dtype::e4m3});
    for (const int n : {1, 128, 257}) {
        EXPECT_TRUE(gives_right_result({.m = 9, .n = n, .k = 128, .d = dtype::e4m3, .row_major_scales = true}));
    }
}

TEST_F(GemmEpilogue, MinAmaxSetsTheLeastScale) {
    for (const float min_amax : {1e-30f, 1e-4f, 50.0f}) {
        variant_inputs inputs({.m = 9, .n = 144, .k = 128, .d = dtype::e4m3, .min_amax = min_amax});
        *inputs.a_scale.at({4}) *= 0x1p-40f;
        const variant_call call(inputs);
        EXPECT_TRUE(call.ends_right(call.start({})));
    }
}

// Up starts in the middle of a block of scales.
TEST_F(GemmEpilogue, SwigluOfAnyMultipleOf64InBothLayouts) {
    for (const bool gate_then_up : {false, true}) {
        for (const dtype d : {dtype::bf16, dtype::e4m3}) {
            EXPECT_TRUE(gives_right_result({.m = 20,
                                            .n = 384,
                                            .k = 256,
                                            .d = d,
                                            .bias = bias_for::all_groups,
                                            .function = activation::swiglu,
                                            .gate_then_up = gate_then_up}));
        }
    }
}

TEST_F(GemmEpilogue, SwigluRequantises) {
    expect_right_in_every_grouping({.n = 512, .d = dtype::e4m3, .function = activation::swiglu});
}

TEST_F(GemmEpilogue, RowsOfZerosAndLargeValuesGiveNoNan) {
    for (const activation function : {activation::gelu, activation::silu, activation::swiglu}) {
        const dtype d = function == activation::swiglu ? dtype::e4m3 : dtype::bf16;
        variant_inputs inputs({.m = 9, .n = 256, .k = 128, .d = d, .function = function});
        std::fill_n(inputs.a.at({2}), 128, 0.0f);
        *inputs.a_scale.at({4}) *= 0x1p10f;
        const variant_call call(inputs);
        EXPECT_TRUE(call.ends_right(call.start({})));
    }
}

}  // namespace
}  // namespace kittens::test

// The GEMM with packed weights, through the plain call.
#include <tests/kernels/four_bit_call.cuh>

namespace kittens::test {
namespace {

using FourBit = device_test;
using LargeFourBit = device_test;

/// A is the identity and d is FP32, so that d is the weights themselves.
testing::AssertionResult gives_back(const host_weights& weights, dtype type) {
    const int n = static_cast<int>(weights.codes.extents[0]), k = static_cast<int>(weights.codes.extents[1]);
    variant_inputs inputs({.m = k, .n = n, .k = k, .a = type, .d = dtype::fp32});
    std::ranges::fill(inputs.a.values, 0);
    for (int row = 0; row < k; ++row) inputs.a.at({row})[row] = 1;
    return four_bit_call(inputs, weights).runs_right();
}

// Over 16 blocks of rows, each position of a block has every code.
TEST_F(FourBit, EveryCodeIsRightAtEveryPosition) {
    for (const weight_case kind : {weight_case{.has_zero = true}, mxfp4_case}) {
        for (const dtype type : {dtype::bf16, dtype::fp16}) {
            host_weights weights(kind, type, {16 * 64, 128}, 1);
            for (float& scale : weights.scale.values) scale = scale == 0 ? 1 : scale;
            for (size_t index = 64 * 128; index < weights.codes.values.size(); ++index) {
                weights.codes.values[index] = std::fmod(weights.codes.values[index - 64 * 128] + 1, 16.0f);
            }
            EXPECT_TRUE(gives_back(weights, type));
        }
    }
}

TEST_F(FourBit, Int4TakesScalesFromTheLeastToTheLargest) {
    for (const dtype type : {dtype::bf16, dtype::fp16}) {
        const bool is_bf16 = type == dtype::bf16;
        const float least = is_bf16 ? 0x1p-133f : 0x1p-24f, largest = is_bf16 ? 0x1.fep127f : 65504;
        const float scales[] = {least, -3 * least, 0, -0.0f, rounded(type, 0.3f), largest / 16, largest, -largest};
        host_weights weights({.span = 32, .has_zero = true}, type, {16, 96}, 1);
        for (size_t span = 0; span < weights.scale.values.size(); ++span) {
            weights.scale.values[span] = scales[span % 8];
            if (span % 8 < 6) continue;
            weights.zero.values[span] = 5;  // only -1, 0 and 1 times the largest are finite
            for (size_t k = 0; k < 32; ++k) weights.codes.values[32 * span + k] = static_cast<float>(4 + k % 3);
        }
        EXPECT_TRUE(gives_back(weights, type));
    }
}

// Each row starts at another of the 255 scales. With FP16 it spans the 2^36 that the manual promises.
TEST_F(FourBit, Mxfp4TakesEveryScale) {
    for (const dtype type : {dtype::bf16, dtype::fp16}) {
        host_weights weights(mxfp4_case, type, {256, 64}, 1);
        for (int row = 0; row < 256; ++row) {
            const int first = std::min(row, 254), second = type == dtype::bf16 ? 254 - first : std::max(first - 36, 0);
            for (const auto [span, scale] : {position{0, first}, {1, second}}) {
                weights.scale.at({row})[span] = static_cast<float>(scale);
                for (int k = 0; k < 32 && scale > 252; ++k) {
                    weights.codes.at({row})[32 * span + k] = static_cast<float>(k & 0b1011);  // below 2
                }
            }
        }
        EXPECT_TRUE(gives_back(weights, type));
    }
}

TEST_F(FourBit, EverySpanIsRightWithKOffTheBlock) {
    for (const int span : {32, 64, 128, 0}) {
        for (const bool has_zero : {false, true}) {
            const gemm_variant variant{.m = 3,
                                       .n = 72,
                                       .k = span == 0 ? 261 : 256 + span,
                                       .a = has_zero ? dtype::fp16 : dtype::bf16,
                                       .d = dtype::fp32};
            EXPECT_TRUE(four_bit_call(variant, {.span = span, .has_zero = has_zero}).runs_right());
        }
    }
}

TEST_F(FourBit, SizesAroundTheTilesAreRight) {
    const int sizes[][3] = {{0, 8, 32},    {1, 0, 32},     {2, 8, 0},      {1, 8, 32},     {15, 56, 96},
                            {16, 64, 128}, {17, 120, 160}, {33, 128, 224}, {65, 136, 256}, {129, 264, 32}};
    for (const auto [m, n, k] : sizes) {
        const gemm_variant variant{.m = m, .n = n, .k = k, .a = dtype::bf16};
        EXPECT_TRUE(four_bit_call(variant, m % 2 == 0 ? mxfp4_case : weight_case{.span = 32}).runs_right_at_its_best());
    }
}

/// False for a combination that the manual rules out.
bool add_epilogue(gemm_variant& v, int which) {
    if (which == 1) v.bias = bias_for::all_groups, v.bias_type = dtype::fp32, v.accumulate = v.d != dtype::e4m3;
    if (which == 2) v.bias = bias_for::each_group, v.function = activation::gelu, v.residual = v.d != dtype::e4m3;
    if (which == 3 || which == 4) v.function = activation::swiglu, v.n = 384, v.gate_then_up = which == 4;
    if (which == 4) v.bias = bias_for::each_group, v.residual = v.d != dtype::e4m3;
    if (which == 5) v.gathers = true, v.scatters = v.d != dtype::e4m3, v.weighs = true;
    return which != 5 || !v.stacks_d();
}

// The simulator runs a sample, whose step shares no factor with the counts.
TEST_F(LargeFourBit, EveryCombinationWorks) {
    for (int index = 0; index < 5 * 4 * 6 * 4; index += simulated ? 11 : 1) {
        gemm_variant variant{.m = 5, .n = 136, .k = 160, .a = index / 120 % 2 == 0 ? dtype::bf16 : dtype::fp16};
        variant.groups = static_cast<grouped_by>(index % 5), variant.d = static_cast<dtype>(1 + index / 5 % 4);
        variant.sizes = {3, 0, 2}, variant.constant_b = index % 3 == 0;
        if (!add_epilogue(variant, index / 20 % 6)) continue;
        const weight_case kind = index < 240 ? weight_case{.span = 32, .has_zero = index % 7 < 3} : mxfp4_case;
        ASSERT_TRUE(four_bit_call(variant, kind).runs_right_at_its_best(index % 2));
    }
}

TEST_F(FourBit, ABatchInvariantRowIsTheSameAloneAndOnAnySms) {
    const gemm_variant variant{.m = 140, .n = 72, .k = 1024, .a = dtype::bf16, .d = dtype::fp32};
    four_bit_call call(variant_inputs(variant).made_inexact(), weight_case{});
    gemm_arguments arguments = call.arguments();
    arguments.batch_invariant = true;
    ASSERT_TRUE(completed(gemm(arguments, {.max_sms = 1})));
    const auto first = call.output_bits();
    EXPECT_TRUE(completed(gemm(arguments, call.plain.with_workspace({}, 1 << 20))) && call.output_bits() == first);
    for (const auto [row, rows] : {position{0, 1}, {77, 40}, {139, 1}}) {
        gemm_arguments part = arguments;
        for (tensor* operand : {&part.a, &part.d}) {
            operand->data = static_cast<char*>(operand->data) + row * operand->strides[0] * size_of(operand->type);
            operand->extents[0] = rows;
        }
        EXPECT_TRUE(completed(gemm(part)));
    }
    EXPECT_TRUE(call.output_bits() == first);
}

// Each second call starts while the first still runs.
TEST_F(FourBit, ACallSeesWhatTheOneBeforeItWrites) {
    four_bit_call writer({.m = 16, .n = 128, .k = simulated ? 128 : 8192, .a = dtype::bf16});
    four_bit_call reader({.m = 16, .n = 128, .k = 128, .a = dtype::bf16, .constant_b = true});
    writer.weights.storage().fill_with_nan();
    EXPECT_TRUE(succeeded(writer.weights.pack()) && writer.ends_right(writer.start({})));
    gemm_arguments reading = reader.arguments();
    reading.a = writer.arguments().d;
    writer.clear_outputs();
    ASSERT_TRUE(succeeded(writer.start({})) && completed(gemm(reading)));
    const auto overlapped = reader.output_bits();
    EXPECT_TRUE(completed(gemm(reading)) && reader.output_bits() == overlapped);
}

// The tensors' guard bands show a stray write. A stray read needs AddressSanitizer, or memcheck.
TEST_F(FourBit, EndsWithinItsTensorsWhateverTheTablesHold) {
#ifdef KITTENS_CHECKED
    GTEST_SKIP() << "skipped: a checked build reports such tables";
#endif
    const int entries[] = {-1, 3, INT32_MAX, 0, 2, INT32_MIN, 1000, 1, 7};
    for (int turn = 0; turn < 9; ++turn) {
        gemm_variant variant{.m = 8, .n = 72, .k = 96, .a = dtype::fp16, .sizes = {3, 0, 5}};
        variant.groups = static_cast<grouped_by>(2 + turn % 3), variant.gathers = !variant.stacks_d() && turn > 2;
        four_bit_call call(variant, mxfp4_case);
        for (device_tensor* input : call.inputs()) {
            if (input->view().type != dtype::int32) continue;
            std::vector<int> table(input->view().extents[0]);
            for (size_t index = 0; index < table.size(); ++index) table[index] = entries[(turn + index) % 9];
            memory::copy(input->view().data, table.data(), sizeof(int) * table.size());
        }
        [[maybe_unused]] const requirements_off quiet;
        ASSERT_TRUE(completed(call.start({}))) << variant;
        call.outputs()[0]->download();
    }
}

// All experts have the same weights, but only the last has rows, and only its bytes are left as they were packed.
TEST_F(LargeFourBit, WeightsMayLiePastFourGigabytes) {
    if (simulated) GTEST_SKIP() << "skipped: too large for the simulator";
    constexpr int experts = 8400;
    four_bit_call call({.n = 1024, .k = 1024, .a = dtype::bf16, .groups = grouped_by::offsets, .sizes = {3}});
    pack_arguments repeated = call.weights.arguments();
    for (tensor* input : {&repeated.codes, &repeated.scale}) input->extents[0] = experts, input->strides[0] = 0;
    packed_weights packed;
    ASSERT_TRUE(succeeded(packed_weights_bytes(repeated, packed.bytes)));
    const memory::owner room(packed.data = memory::allocate(packed.bytes), memory::release);
    ASSERT_TRUE(completed(pack_weights(repeated, packed)));
    const size_t before_last = packed.bytes - call.weights.packed().bytes;
    ASSERT_GT(before_last, size_t{1} << 32);
    memory::fill(static_cast<char*>(packed.data) + 128, nan_byte, before_last);

    std::vector<int> offsets(experts + 1);
    offsets.back() = 3;
    const device_buffer<int> table(offsets);
    gemm_arguments arguments = call.arguments();
    arguments.packed_b = packed, arguments.groups.offsets = packed_view(table.data(), {experts + 1});
    EXPECT_TRUE(call.ends_right(gemm(arguments)));
}

TEST_F(LargeFourBit, ModelShapesAreRightBeforeAndAfterPrepare) {
    if (simulated) GTEST_SKIP() << "skipped: too large for the simulator";
    const gemm_variant experts{.n = 2880,
                               .k = 2880,
                               .a = dtype::bf16,
                               .groups = grouped_by::offsets,
                               .sizes = {3, 0, 20},
                               .bias = bias_for::each_group,
                               .gathers = true};
    EXPECT_TRUE(four_bit_call(experts, mxfp4_case).runs_right());
    for (const int m : {1, 48, 200}) {
        four_bit_call call({.m = m, .n = 2880, .k = 2048, .a = dtype::bf16, .constant_b = true});
        EXPECT_TRUE(call.runs_right_at_its_best());
        ASSERT_TRUE(succeeded(prepare(call.arguments())));
        call.clear_outputs();
        EXPECT_TRUE(call.runs_right_at_its_best());
    }
}

}  // namespace
}  // namespace kittens::test

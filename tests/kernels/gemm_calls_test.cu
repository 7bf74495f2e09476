// The plain call in every combination, and its promises across calls: invariance, early starts, workspace and prepare.
#include <tests/kernels/gemm_variant_call.cuh>

namespace kittens::test {
namespace {

using GemmCalls = device_test;
using LargeGemmCalls = device_test;

std::vector<gemm_variant> every_input() {
    std::vector<gemm_variant> all;
    for (int bits = 0; bits < 8; ++bits) {
        all.push_back({.a = bits < 4 ? dtype::bf16 : dtype::fp16,
                       .a_transposed = bits % 2 == 1,
                       .b_transposed = bits / 2 % 2 == 1});
        for (int scales = 0; scales < (bits < 4 ? 5 : 3); ++scales) {
            all.push_back({.a = bits % 2 == 0 ? dtype::e4m3 : dtype::e5m2,
                           .b = bits / 2 % 2 == 0 ? dtype::e4m3 : dtype::e5m2,
                           .scales = static_cast<scaled_by>(scales),
                           .fast_accum = bits >= 4});
        }
    }
    return all;
}

/// False for a combination that the manual rules out.
bool add_extras(gemm_variant& v, int extras) {
    if (extras == 1) v.bias = bias_for::all_groups, v.bias_type = dtype::fp32, v.accumulate = v.d != dtype::e4m3;
    if (extras == 2) v.bias = bias_for::each_group, v.function = activation::gelu, v.residual = v.d != dtype::e4m3;
    if (extras == 3 || extras == 4) v.function = activation::swiglu, v.n = 384, v.gate_then_up = extras == 4;
    if (extras == 4) v.bias = bias_for::each_group;
    if (extras == 5) v.gathers = !v.a_transposed, v.scatters = v.d != dtype::e4m3, v.weighs = true;
    return !(extras == 5 && v.stacks_d()) && !(v.a_transposed && v.groups == grouped_by::offsets);
}

// Each must have a kernel that needs no cluster. The simulator runs a sample, whose step shares no factor with the
// counts.
TEST_F(LargeGemmCalls, EveryCombinationWorks) {
    int count = 0;
    for (const gemm_variant& v : every_input()) {
        for (int others = 0; others < 6 * 4 * 6; ++others) {
            gemm_variant one = v;
            one.groups = static_cast<grouped_by>(others % 6), one.d = static_cast<dtype>(1 + others / 6 % 4);
            one.m = 5, one.n = 24, one.k = 144;
            one.sizes = one.groups == grouped_by::k_offsets ? std::vector{128, 16} : std::vector{3, 2};
            if (!add_extras(one, others / 24)) continue;
            if (++count % (simulated ? 47 : 1) == 0) {
                ASSERT_TRUE(gives_right_result(one, count % 2));
            }
        }
    }
}

gemm_arguments row_of_call(gemm_arguments whole, int row) {
    for (tensor* operand : {&whole.a, &whole.d, &whole.a_scale}) {
        if (operand->rank != 2) continue;
        operand->data = static_cast<char*>(operand->data) + row * operand->strides[0] * size_of(operand->type);
        operand->extents[0] = 1;
    }
    return whole;
}

TEST_F(GemmCalls, ABatchInvariantRowIsTheSameAloneAndOnAnySms) {
    const gemm_variant kinds[] = {
        {.a = dtype::bf16}, {}, {.scales = scaled_by::row_and_column, .bias = bias_for::all_groups}};
    for (gemm_variant variant : kinds) {
        variant.m = 140, variant.n = 72, variant.k = 2048, variant.d = dtype::fp32;
        variant_call call(variant_inputs(variant).made_inexact());
        gemm_arguments arguments = call.arguments();
        arguments.batch_invariant = true;
        ASSERT_TRUE(completed(gemm(arguments, {.max_sms = 1})));
        const auto first = call.output_bits();
        EXPECT_TRUE(completed(gemm(arguments, call.with_workspace({}, 1 << 20))) && call.output_bits() == first);
        for (const int row : {0, 77, 139}) EXPECT_TRUE(completed(gemm(row_of_call(arguments, row))));
        EXPECT_TRUE(call.output_bits() == first) << variant;
    }
}

// The second call starts while the first still runs.
TEST_F(GemmCalls, TheNextCallSeesAnOperandThatThisOneWrites) {
    const gemm_variant square{.m = 128, .n = 128, .k = simulated ? 128 : 8192, .a = dtype::bf16};
    for (const bool constant_b : {false, true}) {
        variant_call writer(square), reader({.m = 128, .n = 128, .k = 128, .a = dtype::bf16, .constant_b = constant_b});
        gemm_arguments reading = reader.arguments();
        (constant_b ? reading.a : reading.b) = writer.arguments().d;
        ASSERT_TRUE(succeeded(writer.start({})) && completed(gemm(reading)));
        const auto overlapped = reader.output_bits();
        EXPECT_TRUE(completed(gemm(reading)) && reader.output_bits() == overlapped);
    }
}

TEST_F(GemmCalls, TheWorkspaceMayBeShortButNotMisaligned) {
    variant_call call({.m = 130, .n = 520, .k = simulated ? 2048 : 16384, .a = dtype::bf16});
    gemm_arguments shapes = call.arguments();
    shapes.a.data = shapes.b.data = shapes.d.data = nullptr;
    size_t bytes = 0;
    ASSERT_TRUE(succeeded(gemm_workspace(shapes, bytes)));
    for (const size_t given : {bytes, bytes / 2}) EXPECT_TRUE(call.runs_right(call.with_workspace({}, given)));
    call_options shifted = call.with_workspace({}, 64);
    shifted.workspace = static_cast<char*>(shifted.workspace) + 4;
    call.clear_outputs();
    EXPECT_TRUE(call.was_refused(call.start(shifted), "workspace: the address is"));
}

TEST_F(LargeGemmCalls, PrepareLeavesCallsRight) {
    const gemm_variant rare[] = {
        {.m = 90, .n = 3000, .k = 1024, .a = dtype::e5m2, .function = activation::gelu},
        {.m = 8, .n = 1024, .k = 512, .scales = scaled_by::fine, .function = activation::swiglu}};
    for (const gemm_variant& variant : rare) {
        variant_call call(variant);
        ASSERT_TRUE(succeeded(prepare(call.arguments())));
        EXPECT_TRUE(call.runs_right());
    }
    EXPECT_TRUE(refused(prepare(gemm_arguments{}), "a: the type is not given"));
}

}  // namespace
}  // namespace kittens::test

// Merging attention's results by their LSE.
#include <tests/kernels/merge_call.cuh>

namespace kittens::test {
namespace {

using MergeAttention = device_test;
using LargeMergeAttention = device_test;

TEST_F(MergeAttention, FromEachTypeToEachType) {
    for (const dtype from : {dtype::fp32, dtype::bf16, dtype::fp16}) {
        for (const dtype to : {dtype::fp32, dtype::bf16, dtype::fp16}) {
            EXPECT_TRUE(merge_call(normal_parts(from, {2, 2, 5, 3, 40}), to).runs_right());
        }
    }
}

TEST_F(MergeAttention, AnyNumberOfPackedParts) {
    for (const int parts : {1, 7, 8, 9, 17}) {
        EXPECT_TRUE(merge_call(normal_parts(dtype::bf16, {parts, 7, 2, 64}), dtype::fp32).runs_right()) << parts;
    }
}

TEST_F(MergeAttention, LeavesOutPartsThatSawNoKey) {
    constexpr int parts = 10, tokens = 12, dim = 8;
    merge_inputs inputs = normal_parts(dtype::fp32, {parts, tokens, 1, dim});
    // Token t lacks its first t parts, so the last two lack all.
    for (int token = 0; token < tokens; ++token) {
        for (int part = 0; part < std::min(token, parts); ++part) {
            *inputs.lse_parts.at({part, 0, token}) = part % 2 == 0 ? -INFINITY : INFINITY;
            std::fill_n(inputs.o_parts.at({part, token}), dim, NAN);
        }
    }
    EXPECT_TRUE(merge_call(inputs, dtype::bf16).runs_right());
}

TEST_F(MergeAttention, LsesFarFromZero) {
    for (const float shift : {-1e5f, 1e5f}) {
        merge_inputs inputs = normal_parts(dtype::fp16, {3, 5, 2, 16});
        for (float& lse : inputs.lse_parts.values) lse += shift;
        EXPECT_TRUE(merge_call(inputs, dtype::fp32).runs_right());
    }
}

TEST_F(MergeAttention, EachTensorHasItsOwnStrides) {
    const merge_layouts layouts{.o_parts = {.order = {1, 3, 0, 2, 4}, .padding = 8, .spare = 1, .offset = 8},
                                .lse_parts = {.order = {3, 2, 0, 1}, .padding = 1, .offset = 1},
                                .o = {.order = {2, 1, 0, 3}, .padding = 16, .spare = 1},
                                .lse = {.order = {2, 0, 1}, .spare = 2, .offset = 3}};
    EXPECT_TRUE(merge_call(normal_parts(dtype::bf16, {3, 2, 5, 4, 24}), dtype::fp16, layouts).runs_right());
}

TEST_F(MergeAttention, LseIsOptional) {
    merge_call call(normal_parts(dtype::bf16, {2, 5, 2, 16}), dtype::bf16);
    ASSERT_TRUE(call.runs_right());
    const host_tensor expected = call.o.download();
    call.clear_outputs();
    merge_attention_arguments arguments = call.arguments();
    arguments.lse = {};
    ASSERT_TRUE(completed(merge_attention(arguments)));
    EXPECT_TRUE(call.o.download().values == expected.values);
    EXPECT_TRUE(call.lse.untouched());
}

TEST_F(MergeAttention, EmptyWorkSucceeds) {
    for (const shape& extents : {shape{2, 0, 5, 2, 8}, {2, 0, 2, 8}, {2, 5, 0, 8}}) {
        EXPECT_TRUE(merge_call(normal_parts(dtype::bf16, extents), dtype::bf16).runs_right());
    }
}

TEST_F(LargeMergeAttention, ManyRowsForEveryThread) {
    EXPECT_TRUE(merge_call(normal_parts(dtype::bf16, {2, simulated ? 100 : 2000, 4, 128}), dtype::bf16).runs_right());
}

}  // namespace
}  // namespace kittens::test

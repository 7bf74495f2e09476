// Attention's head dimensions, windows, soft-cap, ALiBi and sinks.
#include <tests/kernels/attention_call.cuh>

namespace kittens::test {
namespace {

using AttentionOptions = device_test;
using LargeAttentionOptions = device_test;

// The columns after each head's last hold NaN.
const attention_layouts gaps_after_heads{{.padding = 16}, {.padding = 16}, {.padding = 16}, {.padding = 8}};

TEST_F(AttentionOptions, HeadDimensionsOfRealModels) {
    for (const auto [dim, dv] : {position{8, 8}, {40, 40}, {80, 80}, {96, 96}, {192, 128}, {192, 192}, {64, 256}}) {
        const attention_case size{.queries = 70, .keys = 140, .heads = 2, .dim = dim, .causal = true, .value_dim = dv};
        EXPECT_TRUE(is_right(size, 0, gaps_after_heads));
    }
}

TEST_F(LargeAttentionOptions, EveryMultipleOfEightAsAHeadDimension) {
    for (int dim = 8; dim <= 256; dim += 8) {
        for (const int dv : {dim, 264 - dim}) {
            const dtype type = dim % 16 == 0 ? dtype::bf16 : dtype::fp16;
            const attention_case size{
                .queries = 20, .keys = 130, .heads = 2, .dim = dim, .type = type, .value_dim = dv};
            EXPECT_TRUE(is_right(size, 0, gaps_after_heads));
        }
    }
}

TEST_F(AttentionOptions, WindowsIncludeBothEnds) {
    const attention_window windows[] = {{0, 0}, {5, 3}, {150, {}}, {{}, 70}, {INT32_MAX, INT32_MAX}};
    for (const attention_window& window : windows) {
        const attention_case size{.queries = 200, .keys = 330, .dim = 64, .window = window};
        EXPECT_TRUE(is_right(size, 1));
    }
}

TEST_F(AttentionOptions, CausalClosesTheWindowsRightSide) {
    EXPECT_TRUE(is_right({.queries = 70, .keys = 200, .causal = true, .window = {20, 30}}));
}

TEST_F(AttentionOptions, QueriesWhoseWindowIsEmptyGiveZeroAndMinusInfinity) {
    EXPECT_TRUE(is_right({.queries = 300, .keys = 40, .heads = 2, .dim = 64, .window = {3, 2}}, 1));
}

TEST_F(AttentionOptions, BlocksBeforeTheWindowAreNotRead) {
    attention_inputs inputs = normal_inputs({.queries = 70, .keys = 900, .causal = true, .window = {50, {}}});
    // The first key in sight is 780, and no block has more than 256.
    for (host_tensor* input : {&inputs.k, &inputs.v}) std::fill(input->at({0, 0}), input->at({0, 780 - 256}), NAN);
    EXPECT_TRUE(attention_call(inputs).runs_right());
}

TEST_F(LargeAttentionOptions, WindowsThatEndAroundABlockEdge) {
    for (const int dim : head_dims) {
        for (const int side : {63, 64, 127, 128, 129}) {
            attention_case size{
                .queries = 260, .keys = 384 + side % 2, .dim = dim, .window = {side, side / 64 % 2 * side}};
            EXPECT_TRUE(is_right(size, 1 + side % 2));
        }
    }
}

TEST_F(LargeAttentionOptions, ALongSequenceUnderAWindow) {
    const int length = simulated ? 2000 : 16'384, heads = simulated ? 1 : 4, left = simulated ? 255 : 1023;
    EXPECT_TRUE(looks_up_exactly({.queries = length, .keys = length, .heads = heads, .window = {left, 0}}));
}

// If the cap came after the mask, a hidden key would have a score of -cap and take weight.
TEST_F(AttentionOptions, SoftCapComesBeforeTheMask) {
    for (const auto [dim, cap] : {position{64, 1}, {128, 30}, {256, 5}}) {
        attention_inputs inputs =
            normal_inputs({.queries = 70, .keys = 140, .dim = dim, .causal = true, .softcap = cap});
        inputs.scale = 1.0f;
        EXPECT_TRUE(attention_call(inputs).runs_right());
    }
}

TEST_F(AttentionOptions, AlibiMeasuresFromTheQuerysOwnKey) {
    for (const slopes_for alibi : {slopes_for::each_head, slopes_for::each_sequence}) {
        for (const auto [queries, keys] : {position{40, 200}, {140, 50}}) {
            const attention_case size{.batch = 2,
                                      .queries = queries,
                                      .keys = keys,
                                      .heads = 2,
                                      .dim = 64,
                                      .causal = keys > 100,
                                      .alibi = alibi};
            EXPECT_TRUE(is_right(size, 0, {.tables = {.padding = 1}}));
        }
    }
}

TEST_F(AttentionOptions, SinksTakeWeightEvenFromQueriesThatSeeNoKey) {
    for (const int keys : {0, 2, 200}) {
        attention_inputs inputs =
            normal_inputs({.queries = 9, .keys = keys, .heads = 5, .dim = 64, .causal = true, .sinks = true});
        inputs.sinks.values = {2, -1, 1e4f, -1e4f, -INFINITY};
        EXPECT_TRUE(attention_call(inputs).runs_right());
    }
}

TEST_F(AttentionOptions, AllTogether) {
    EXPECT_TRUE(is_right({.batch = 2,
                          .queries = 70,
                          .keys = 200,
                          .heads = 4,
                          .kv_heads = 2,
                          .dim = 192,
                          .type = dtype::fp16,
                          .value_dim = 128,
                          .window = {100, 9},
                          .softcap = 2,
                          .alibi = slopes_for::each_sequence,
                          .sinks = true}));
}

}  // namespace
}  // namespace kittens::test

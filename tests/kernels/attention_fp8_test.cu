// Attention with FP8 queries, keys and values.
#include <tests/kernels/attention_call.cuh>

namespace kittens::test {
namespace {

using Fp8Attention = device_test;
using LargeFp8Attention = device_test;

TEST_F(Fp8Attention, EachKvHeadOfEachSequenceHasItsOwnDescales) {
    attention_inputs inputs = normal_inputs(
        {.batch = 2, .queries = 40, .keys = 140, .heads = 4, .kv_heads = 2, .causal = true, .type = dtype::e4m3});
    inputs.q_descale.values = {0.4f, 400, 0x1p-10f, 0.3f};
    inputs.k_descale.values = {0.4f, 0.0004f, 200, 0};
    inputs.v_descale.values = {1, 1024, 0, 0.001f};
    EXPECT_TRUE(attention_call(inputs, {.tables = {.order = {1, 0}, .padding = 1}}).runs_right());
}

TEST_F(Fp8Attention, EachDescaleIsOneByDefault) {
    using all = attention_inputs;
    for (const auto descale : {&all::q_descale, &all::k_descale, &all::v_descale}) {
        attention_inputs inputs = normal_inputs({.queries = 20, .keys = 70, .dim = 64, .type = dtype::e4m3});
        inputs.*descale = {};
        EXPECT_TRUE(attention_call(inputs).runs_right());
    }
}

TEST_F(Fp8Attention, OtherHeadDimensionsAndStrides) {
    const attention_layouts layouts{.q = {.order = {0, 2, 1, 3}, .padding = 16, .spare = 1},
                                    .k = {.padding = 32, .spare = 2, .offset = 16},
                                    .v = {.order = {2, 1, 0, 3}, .padding = 16, .spare = 3},
                                    .o = {.padding = 8, .spare = 1}};
    for (const auto [dim, dv] : {position{16, 16}, {96, 96}, {192, 128}, {64, 144}}) {
        EXPECT_TRUE(is_right({.batch = 2,
                              .queries = 20,
                              .keys = 133,
                              .heads = 2,
                              .kv_heads = 2,
                              .dim = dim,
                              .type = dtype::e4m3,
                              .value_dim = dv},
                             0, layouts));
    }
}

TEST_F(Fp8Attention, QueriesThatSeeNoKey) {
    for (const int keys : {0, 2})
        EXPECT_TRUE(is_right({.queries = 9, .keys = keys, .causal = true, .type = dtype::e4m3}));
}

TEST_F(Fp8Attention, EveryOption) {
    EXPECT_TRUE(is_right({.queries = 140,
                          .keys = 300,
                          .heads = 2,
                          .type = dtype::e4m3,
                          .window = {100, 9},
                          .softcap = 2,
                          .alibi = slopes_for::each_head,
                          .sinks = true}));
}

// Many heads make few queries read V often enough.
TEST_F(Fp8Attention, TransposingVFirstChangesNoBit) {
    for (const auto [dim, dv] : {position{128, 128}, {256, 256}, {64, 144}}) {
        attention_call call(normal_inputs({.batch = 2,
                                           .queries = dv > 128 ? 128 : 256,
                                           .keys = 140,
                                           .heads = 32,
                                           .kv_heads = 1,
                                           .dim = dim,
                                           .type = dtype::e4m3,
                                           .value_dim = dv}),
                            {.v = {.order = {2, 1, 0, 3}, .padding = 16, .spare = 3}});
        ASSERT_TRUE(completed(attention(call.arguments(), {.max_sms = 1})));
        const std::vector<float> without = call.o.download().values;
        EXPECT_FALSE(call.used_workspace());
        ASSERT_TRUE(call.runs_right({.max_sms = 1}));
        EXPECT_TRUE(call.used_workspace());
        EXPECT_EQ(call.o.download().values, without);
    }
}

// One SM takes several tiles whose sums are set aside more than once, under a maximum that rises or falls throughout.
TEST_F(LargeFp8Attention, LongRowsUnderAMovingMaximum) {
    for (const int dim : head_dims) {
        attention_inputs inputs =
            normal_inputs({.queries = 3, .keys = 3300, .heads = 2, .dim = dim, .type = dtype::e4m3});
        inputs.v = normal_tensor(dtype::e4m3, inputs.v.extents, 9, 16, 8);
        for (int key = 0; key < 3300; ++key) {
            *inputs.k.at({0, key}) = static_cast<float>(key / 200 - 8);  // NOLINT(bugprone-integer-division)
            inputs.v.at({0, key})[key / 1100] = -32;                     // so that each third of the keys shows
        }
        for (int row = 0; row < 6; ++row) *inputs.q.at({0, row / 2, row % 2}) = row % 2 == 0 ? 16 : -16;
        EXPECT_TRUE(attention_call(inputs).runs_right({.max_sms = 1}));
    }
}

TEST_F(LargeFp8Attention, LongSequences) {
    const int length = simulated ? 1100 : 4096;
    for (const int dim : head_dims) {
        EXPECT_TRUE(looks_up_exactly({.queries = simulated ? 130 : length,
                                      .keys = length,
                                      .heads = simulated ? 1 : 4,
                                      .dim = dim,
                                      .causal = dim != 64,
                                      .type = dtype::e4m3}));
    }
}

// The simulator sums in FP32, so only a GPU can lose the small terms.
TEST_F(LargeFp8Attention, HundredThousandKeysWhoseValuesHaveMeanOneAreWithinFivePercent) {
    for (const int dim : head_dims) {
        if (simulated && dim > 64) continue;
        attention_inputs inputs = normal_inputs({.queries = 3, .keys = 100'000, .dim = dim, .type = dtype::e4m3});
        inputs.v = normal_tensor(dtype::e4m3, inputs.v.extents, 9, 1);
        inputs.v_descale = {};
        const attention_call call(std::move(inputs));
        ASSERT_TRUE(completed(call.start({})));
        const host_tensor o = call.o.download();
        comparison result;
        for (int query = 0; query < 3; ++query) {
            const expected_row expected = attention_reference(call.host, {0, 0, query});
            for (int col = 0; col < dim; ++col) {
                const double value = expected.o[col].value;
                result.add("o", {query, col}, o.at({0, query})[col], {value, 0.05 * value});
            }
        }
        printf("D %d: the worst element is %.2f%% off\n", dim, 5 * result.worst_share());
        EXPECT_TRUE(agrees(result));
    }
}

}  // namespace
}  // namespace kittens::test

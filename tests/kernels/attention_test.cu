// Attention's results over shapes, layouts and scores.
#include <tests/kernels/attention_call.cuh>

namespace kittens::test {
namespace {

using Attention = device_test;
using LargeAttention = device_test;

/// The shape at each head dimension, full and causal, with the types taking turns.
std::vector<attention_case> variants_of(attention_case size) {
    std::vector<attention_case> all;
    for (const int dim : head_dims) {
        for (const bool causal : {false, true}) {
            size.dim = dim;
            size.causal = causal;
            size.type = causal == (dim == 128) ? dtype::bf16 : dtype::fp16;
            all.push_back(size);
        }
    }
    return all;
}

TEST_F(Attention, OneQueryOrOneKey) {
    for (const auto [queries, keys] : {position{1, 1}, {1, 300}, {130, 1}}) {
        for (const attention_case& size : variants_of({.queries = queries, .keys = keys})) EXPECT_TRUE(is_right(size));
    }
}

TEST_F(LargeAttention, EveryLengthAroundATileEdge) {
    for (const int edge : {64, 96, 128, 192, 256}) {
        for (const int length : {edge - 1, edge, edge + 1}) {
            for (const attention_case& size : variants_of({.queries = length, .keys = length})) {
                EXPECT_TRUE(is_right(size, 1 + edge / 64 % 2));
            }
        }
    }
}

TEST_F(LargeAttention, LongSequences) {
    for (const int length : {1000, 1024, 4096}) {
        for (const attention_case& size : variants_of({.queries = length, .keys = length})) {
            if (simulated && (length > 1000 || size.causal == (size.dim == 64))) continue;
            EXPECT_TRUE(looks_up_exactly(size));
            if (length == 1000) {
                EXPECT_TRUE(is_right(size));
            }
        }
    }
}

TEST_F(LargeAttention, ThirtyTwoHeadsOfLength384) {
    for (const int dim : {64, 128}) {
        if (simulated && dim > 64) continue;
        EXPECT_TRUE(looks_up_exactly({.queries = 384, .keys = 384, .heads = 32, .kv_heads = 32, .dim = dim}));
    }
}

TEST_F(LargeAttention, ManyTilesForEverySm) {
    const int batch = simulated ? 1 : 4, heads = simulated ? 2 : 16, queries = simulated ? 460 : 1100;
    for (const attention_case& size :
         variants_of({.batch = batch, .queries = queries, .keys = queries + 200, .heads = heads, .kv_heads = 2})) {
        EXPECT_TRUE(looks_up_exactly(size));
    }
}

TEST_F(LargeAttention, BatchOfSeventyThousand) {
    if (simulated) GTEST_SKIP() << "skipped: too large for the simulator";
    for (const bool causal : {false, true}) {
        EXPECT_TRUE(is_right({.batch = 70'000, .queries = 1, .keys = 2, .dim = 64, .causal = causal}));
    }
}

TEST_F(LargeAttention, HundredThousandKeysWhoseValuesHaveMeanOne) {
    attention_inputs inputs = normal_inputs({.queries = 3, .keys = 100'000, .dim = 64});
    inputs.v = normal_tensor(dtype::bf16, inputs.v.extents, 9, 1);
    EXPECT_TRUE(attention_call(inputs).runs_right());
}

TEST_F(Attention, GroupsOfQueryHeadsShareKeys) {
    for (const auto [heads, kv_heads] : {position{3, 3}, {6, 2}, {5, 1}}) {
        for (const bool causal : {false, true}) {
            EXPECT_TRUE(looks_up_exactly(
                {.batch = 2, .queries = 70, .keys = 140, .heads = heads, .kv_heads = kv_heads, .causal = causal}, 3));
        }
    }
}

TEST_F(Attention, OddTileCountsLeaveAClusterHalfEmpty) {
    for (const int queries : {1, 128 * 3, 128 * 5 + 1}) {
        EXPECT_TRUE(looks_up_exactly({.queries = queries, .keys = 200, .heads = 3}, 2));
    }
}

TEST_F(Attention, QueriesThatSeeNoKeyGiveZeroAndMinusInfinity) {
    for (const int dim : head_dims) {
        for (const auto [queries, keys] : {position{9, 2}, {500, 70}}) {
            EXPECT_TRUE(is_right({.queries = queries, .keys = keys, .heads = 2, .dim = dim, .causal = true}, 1));
        }
    }
}

TEST_F(Attention, NoKeysGiveZeroAndMinusInfinity) {
    const layout gapped{.padding = 8, .spare = 1};
    for (const attention_case& size : variants_of({.batch = 2, .queries = 9, .keys = 0, .heads = 2})) {
        EXPECT_TRUE(is_right(size, 0, {.o = gapped, .lse = gapped}));
    }
}

TEST_F(Attention, EmptyWorkSucceeds) {
    const layout gapped{.padding = 8, .spare = 1};
    const attention_case sizes[] = {{.queries = 0, .keys = 5},
                                    {.batch = 0, .queries = 5, .keys = 5, .causal = true},
                                    {.queries = 5, .keys = 5, .heads = 0, .kv_heads = 0},
                                    {.queries = 0, .keys = 0}};
    for (const attention_case& size : sizes) {
        attention_call call(normal_inputs(size), {.o = gapped, .lse = gapped});
        attention_arguments arguments = call.arguments();
        EXPECT_TRUE(completed(attention(arguments))) << size;
        EXPECT_TRUE(call.outputs_untouched());
        arguments.q.data = arguments.o.data = arguments.lse.data = nullptr;
        EXPECT_TRUE(completed(attention(arguments))) << size;
    }
}

/// Scores of `shift(key)`, a multiple of 16 that the type holds, plus a few units that vary with the query.
template <class Shift>
attention_inputs with_shifted_scores(const attention_case& size, Shift&& shift) {
    attention_inputs inputs = normal_inputs(size);
    inputs.q = integer_tensor(size.type, size.q_extents(), 1, -1, 1);
    inputs.k = integer_tensor(size.type, size.k_extents(), 2, -1, 1);
    inputs.scale = 0.25f;
    inputs.exact_scores = true;
    for (int64_t query = 0; query < size.queries; ++query) *inputs.q.at({0, query}) = 64;
    for (int64_t key = 0; key < size.keys; ++key) *inputs.k.at({0, key}) = rounded(size.type, shift(key) / 16.0f);
    return inputs;
}

TEST_F(Attention, AllScoresNearMinusOneHundredThousand) {
    for (const attention_case& size : variants_of({.queries = 70, .keys = 270})) {
        EXPECT_TRUE(attention_call(with_shifted_scores(size, [](int64_t /*key*/) { return -1e5f; })).runs_right());
    }
}

// Whichever way the kernel walks the keys, one of the slopes makes it meet ever larger scores. The gentle one leaves
// the rescaled sums large enough to matter, and the steep one would overflow without rescaling.
TEST_F(Attention, LateLargeScoresRescaleWhatCameBefore) {
    for (const attention_case& size : variants_of({.queries = 40, .keys = 520})) {
        for (const float slope : {0.03f, -0.03f, 1.0f, -1.0f}) {
            const auto ramp = [&](int64_t key) { return std::round(slope * static_cast<float>(key)); };
            EXPECT_TRUE(attention_call(with_shifted_scores(size, ramp)).runs_right()) << ", slope " << slope;
        }
    }
}

TEST_F(Attention, TakesTheCallersScale) {
    for (const float scale : {1e-30f, 0.01f, 1.0f}) {
        attention_inputs inputs = normal_inputs({.queries = 70, .keys = 200, .causal = true});
        inputs.scale = scale;
        EXPECT_TRUE(attention_call(inputs).runs_right()) << ", scale " << scale;
    }
}

TEST_F(Attention, LseIsOptional) {
    for (const int keys : {0, 200}) {
        attention_call call(normal_inputs({.batch = 2, .queries = 70, .keys = keys, .heads = 2}));
        attention_arguments arguments = call.arguments();
        arguments.lse = {};
        ASSERT_TRUE(completed(attention(arguments)));
        EXPECT_TRUE(agrees(compare_attention(call.host, call.o.download(), nullptr)));
        EXPECT_TRUE(call.lse.untouched());
    }
}

// Every gap holds NaN, among them the rows after each sequence's last query and key.
TEST_F(Attention, EachTensorHasItsOwnStrides) {
    const attention_layouts layouts{.q = {.order = {0, 2, 1, 3}, .spare = 1},
                                    .k = {.order = {1, 0, 2, 3}, .padding = 8, .spare = 2, .offset = 8},
                                    .v = {.padding = 64, .spare = 3},
                                    .o = {.order = {2, 1, 0, 3}, .padding = 24, .spare = 1, .offset = 16},
                                    .lse = {.order = {2, 0, 1}, .padding = 1, .spare = 1, .offset = 1}};
    for (const attention_case& size :
         variants_of({.batch = 2, .queries = 70, .keys = 141, .heads = 4, .kv_heads = 2})) {
        attention_call strided(normal_inputs(size), layouts);
        const attention_call packed(strided.host);
        ASSERT_TRUE(strided.runs_right());
        ASSERT_TRUE(completed(packed.start({})));
        EXPECT_TRUE(strided.o.download().values == packed.o.download().values) << size;
        EXPECT_TRUE(strided.lse.download().values == packed.lse.download().values) << size;
    }
}

TEST_F(Attention, QueriesKeysAndValuesSlicedFromOneProjection) {
    constexpr int tokens = 150, heads = 2, dim = 64;
    const attention_call call(normal_inputs({.queries = tokens, .keys = tokens, .heads = heads, .dim = dim}));
    host_tensor joined(dtype::bf16, {1, tokens, heads + 2, dim});
    for (int token = 0; token < tokens; ++token) {
        std::copy_n(call.host.q.at({0, token}), heads * dim, joined.at({0, token, 0}));
        std::copy_n(call.host.k.at({0, token}), dim, joined.at({0, token, heads}));
        std::copy_n(call.host.v.at({0, token}), dim, joined.at({0, token, heads + 1}));
    }
    const device_tensor projection(joined);
    const auto slice = [&](int first_head, int count) {
        tensor view = projection.view();
        view.data = static_cast<bf16*>(view.data) + first_head * dim;
        view.extents[2] = count;
        return view;
    };
    attention_arguments arguments = call.arguments();
    arguments.q = slice(0, heads);
    arguments.k = slice(heads, 1);
    arguments.v = slice(heads + 1, 1);
    EXPECT_TRUE(call.ends_right(attention(arguments)));
}

TEST_F(Attention, NanInOneSequenceStaysThere) {
    for (const attention_case& size : variants_of({.batch = 3, .queries = 70, .keys = 141})) {
        const attention_call clean(normal_inputs(size));
        attention_inputs inputs = clean.host;
        for (host_tensor* input : {&inputs.q, &inputs.k, &inputs.v}) std::fill(input->at({1}), input->at({2}), NAN);
        const attention_call spoilt(inputs);
        // One SM takes all three, so each follows another through the same registers.
        ASSERT_TRUE(completed(clean.start({.max_sms = 1})));
        ASSERT_TRUE(completed(spoilt.start({.max_sms = 1})));
        const host_tensor expected = clean.o.download(), actual = spoilt.o.download();
        for (const int batch : {0, 2}) {
            EXPECT_TRUE(std::equal(actual.at({batch}), actual.at({batch + 1}), expected.at({batch}))) << size;
        }
    }
}

}  // namespace
}  // namespace kittens::test

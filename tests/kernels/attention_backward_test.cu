#include <kittens/kernels/attn/backward/launch.cuh>
#include <tests/kernels/attention_backward_call.cuh>
#include <tests/kernels/streams.cuh>

namespace kittens::test {
namespace {

using Backward = device_test;
using LargeBackward = device_test;

TEST_F(Backward, EveryHeadDimensionAndType) {
    for (const int dim : {64, 96, 128, 192, 256}) {
        EXPECT_TRUE(has_right_gradients({.queries = 150, .keys = 200, .dim = dim}));
        EXPECT_TRUE(
            has_right_gradients({.queries = 200, .keys = 140, .dim = dim, .causal = true, .type = dtype::fp16}));
    }
}

TEST_F(Backward, HeadDimensionsBetweenTheCompiledOnes) {
    for (const auto [dim, value_dim] : {position{8, 8}, {40, 72}, {192, 128}, {136, 104}, {136, 200}}) {
        EXPECT_TRUE(has_right_gradients({.queries = 70, .keys = 130, .dim = dim, .value_dim = value_dim}));
    }
}

TEST_F(Backward, LengthsOffTheTile) {
    for (const int dim : {64, 128}) {
        for (const auto [queries, keys] : {position{1, 1}, {63, 129}, {64, 128}, {129, 127}, {9, 2}, {257, 256}}) {
            EXPECT_TRUE(has_right_gradients({.queries = queries, .keys = keys, .dim = dim, .causal = queries > 1}));
        }
    }
}

TEST_F(Backward, GroupedHeadsInABatch) {
    EXPECT_TRUE(has_right_gradients({2, 130, 140, 6, 2, 64, true}));
    EXPECT_TRUE(has_right_gradients({3, 70, 130, 2, 1, 128}));
    EXPECT_TRUE(has_right_gradients({1, 70, 70, 4, 2, 256, true}));
}

// The last three leave keys that no query sees, and queries that see no key.
TEST_F(Backward, Windows) {
    const attention_case cases[] = {{.queries = 520, .keys = 520, .dim = 64, .window = {260, 10}},
                                    {.queries = 400, .keys = 390, .dim = 128, .window = {0, 0}},
                                    {.queries = 300, .keys = 260, .dim = 128, .window = {.left = 150}},
                                    {.queries = 40, .keys = 400, .dim = 128, .causal = true, .window = {.left = 20}},
                                    {.queries = 30, .keys = 200, .dim = 192, .window = {5, 70}},
                                    {.queries = 400, .keys = 40, .dim = 64, .window = {.right = 30}}};
    for (const attention_case& size : cases) EXPECT_TRUE(has_right_gradients(size));
}

TEST_F(Backward, PackedSequencesWithEmptyOnes) {
    const std::vector<sequence_lengths> lengths{{0, 0}, {130, 70}, {0, 140}, {1, 1}, {65, 0}, {60, 200}, {0, 3}};
    for (const int dim : head_dims) {
        EXPECT_TRUE(has_right_gradients({.heads = 2, .dim = dim, .causal = dim != 128, .lengths = lengths}));
    }
}

TEST_F(Backward, NanInOneSequenceStaysThere) {
    const attention_case size{.dim = 64, .lengths = {{20, 30}, {40, 50}, {10, 10}}};
    backward_call call(normal_inputs(size));
    ASSERT_TRUE(call.runs_right());
    const host_tensor clean[] = {call.dq.download(), call.dk.download(), call.dv.download()};
    const auto spoil = [&](device_tensor& input, int first, int count) {
        std::vector<unsigned char> bytes = input.storage().download();
        std::fill_n(bytes.begin() + first * size.dim * 2, count * size.dim * 2, nan_byte);
        input.storage().upload(bytes);
    };
    for (device_tensor* input : {&call.forward.q, &call.o, &call.dout}) spoil(*input, 20, 40);
    for (device_tensor* input : {&call.forward.k, &call.forward.v}) spoil(*input, 30, 50);
    ASSERT_TRUE(completed(call.start({})));
    for (int index = 0; index < 3; ++index) {
        const std::vector<float>&before = clean[index].values, after = call.outputs()[index]->download().values;
        EXPECT_TRUE(std::equal(before.begin(), before.begin() + (index == 0 ? 20 : 30) * size.dim, after.begin()));
        EXPECT_TRUE(std::equal(before.rbegin(), before.rbegin() + 10 * size.dim, after.rbegin()));
    }
}

TEST_F(Backward, EmptyCallsGiveZeros) {
    for (const auto [queries, keys] : {position{0, 5}, {5, 0}, {0, 0}}) {
        EXPECT_TRUE(has_right_gradients({.batch = 2, .queries = queries, .keys = keys, .dim = 64, .sinks = true}));
    }
    EXPECT_TRUE(has_right_gradients({.batch = 0, .queries = 5, .keys = 5}));
}

TEST_F(Backward, EachTensorHasItsOwnStrides) {
    const layout heads_outside{.order = {0, 2, 1, 3}}, padded{.padding = 8, .offset = 8}, sliced{.spare = 2};
    const layout tokens_outside{.order = {1, 0, 2, 3}, .padding = 24};
    const attention_layouts forward{heads_outside,        padded,        sliced, tokens_outside,
                                    {.order = {2, 0, 1}}, {.padding = 1}};
    EXPECT_TRUE(has_right_gradients({.batch = 2, .queries = 70, .keys = 90, .heads = 4, .kv_heads = 2, .sinks = true},
                                    {forward, sliced, padded, tokens_outside, heads_outside}));
    backward_layouts packed;
    packed.dout.order = {1, 0, 2};
    packed.forward.k = packed.dk = padded;
    packed.forward.o = packed.dq = packed.dv = sliced;
    EXPECT_TRUE(has_right_gradients({.heads = 2, .kv_heads = 2, .dim = 64, .lengths = {{30, 40}, {70, 20}}}, packed));
}

TEST_F(Backward, SoftCapAlibiAndSinks) {
    for (const int dim : head_dims) {
        attention_case size{2, 70, 135, 2, 1, dim, true, dim == 128 ? dtype::fp16 : dtype::bf16};
        size.softcap = 1.5f, size.alibi = slopes_for::each_sequence, size.sinks = true;
        EXPECT_TRUE(has_right_gradients(size));
    }
    EXPECT_TRUE(has_right_gradients({.queries = 140, .keys = 70, .dim = 64, .softcap = 2.0f}));
    EXPECT_TRUE(has_right_gradients({.queries = 70, .keys = 70, .heads = 2, .alibi = slopes_for::each_head}));
    EXPECT_TRUE(
        has_right_gradients({.heads = 3, .causal = true, .sinks = true, .lengths = {{9, 2}, {4, 0}, {70, 70}}}));
}

// The zeros that stand for keys past the end then score far above the LSE.
TEST_F(Backward, ScoresFarBelowZero) {
    attention_inputs inputs = normal_inputs({.queries = 20, .keys = 70, .dim = 64});
    inputs.q = integer_tensor(dtype::bf16, inputs.q.extents, 1, -1, 1);
    inputs.k = integer_tensor(dtype::bf16, inputs.k.extents, 2, -1, 1);
    for (int token = 0; token < 20; ++token) *token_row(inputs.q, token, 0) = 896;
    for (int token = 0; token < 70; ++token) *token_row(inputs.k, token, 0) = -896;
    inputs.exact_scores = true;
    backward_call call(inputs);
    EXPECT_TRUE(call.runs_right());
}

// Each query's largest score is far above the rest, and an LSE of that size has no bits to spare.
TEST_F(Backward, HugeScoresGiveTheLargestAllTheWeight) {
    for (const float size : {0x1p10f, 0x1p14f, 0x1p20f, 0x1p40f}) {
        attention_inputs inputs = normal_inputs({.queries = 64, .keys = 70, .dim = 128, .causal = true});
        for (host_tensor* factor : {&inputs.q, &inputs.k}) std::ranges::fill(factor->values, 0);
        for (int token = 0; token < 64; ++token) {
            token_row(inputs.q, token, 0)[token] = size * (2 + float(token) / 32);
            token_row(inputs.k, token, 0)[token] = size * (2 + float(token % 5) / 4);
        }
        backward_call call(inputs);
        ASSERT_TRUE(completed(call.start({})));
        std::vector<float> wanted = call.host_dout.values;
        wanted.resize(size_t{70} * 128);
        EXPECT_TRUE(call.dv.download().values == wanted) << size;
        comparison result;
        result.forbid_nan("dq", call.dq.download()), result.forbid_nan("dk", call.dk.download());
        EXPECT_TRUE(agrees(result));
    }
}

TEST_F(Backward, HugeEqualScoresGiveFiniteGradients) {
    for (const float size : {7e3f, 1e6f, -1e6f, 1e18f}) {
        attention_inputs inputs = normal_inputs({.queries = 8, .keys = 8, .dim = 128, .sinks = size > 0});
        std::ranges::fill(inputs.q.values, rounded(dtype::bf16, size));
        std::ranges::fill(inputs.k.values, rounded(dtype::bf16, std::abs(size)));
        backward_call call(inputs);
        ASSERT_TRUE(completed(call.start({})));
        EXPECT_TRUE(call.is_finite()) << size;
    }
}

TEST_F(Backward, AGradientThroughTheLse) {
    const backward_layouts plain{.dlse = layout{}}, strided{.dlse = layout{.order = {2, 0, 1}, .padding = 1}};
    EXPECT_TRUE(has_right_gradients({2, 70, 50, 4, 2, 128, true}, strided));
    EXPECT_TRUE(
        has_right_gradients({.heads = 2, .dim = 64, .sinks = true, .lengths = {{9, 2}, {4, 0}, {70, 70}}}, plain));
    EXPECT_TRUE(has_right_gradients({.queries = 5, .keys = 0, .dim = 64, .sinks = true}, plain));
}

/// Sees a prefix and the keys up to its own, but in odd heads none from 128 to 255, and in no head each fifth one.
struct patchwork {
    KITTENS_DEVICE column_range visible(const attention_row& row) const {
        return {0, row.own_key() < 20 ? 20 : row.own_key() + 1};
    }
    KITTENS_HOST_DEVICE static bool allows(int64_t head, int64_t query, int64_t key) {
        return (head % 2 == 0 || key / 128 != 1) && (query + key) % 5 != 0;
    }
    KITTENS_DEVICE bool sees(const attention_row& row, int key) const {
        require(key < row.keys && row.query < row.queries, "key", key, "the pair must lie inside the sequence");
        return allows(row.head, row.query, key);
    }
    KITTENS_DEVICE coverage covers(const attention_row& first, const attention_row& /*last*/, column_range keys) const {
        return first.head % 2 == 1 && keys.begin >= 128 && keys.end <= 256 ? coverage::empty : coverage::partial;
    }
    KITTENS_DEVICE float score(float value, const attention_row& row, int /*key*/) const {
        return value + 0.125f * value * value * static_cast<float>(row.head % 2);
    }
    KITTENS_DEVICE float slope(float value, const attention_row& row, int /*key*/) const {
        return 1 + 0.25f * value * static_cast<float>(row.head % 2);
    }
};

TEST_F(Backward, AVariantOfTheCallersOwn) {
    for (const int kv_heads : {1, 2}) {
        attention_inputs inputs =
            normal_inputs({.queries = 290, .keys = 300, .heads = 2, .kv_heads = kv_heads, .dim = 64});
        inputs.sees = [](query_place at, int64_t key) {
            return (key < 20 || key <= at.query + 10) && patchwork::allows(at.head, at.query, key);
        };
        inputs.score = [](double x, query_place at, int64_t /*key*/) { return at.head == 1 ? x + x * x / 8 : x; };
        backward_call call(inputs, {},
                           [](double x, query_place at, int64_t /*key*/) { return at.head == 1 ? 1 + x / 4 : 1; });
        call.starter = [](const auto&... all) {
            return attention_backward<attention_backward_config{64}>(all..., patchwork{});
        };
        EXPECT_TRUE(both_modes_right(call));
    }
}

TEST_F(Backward, RefusesByName) {
    backward_call call(normal_inputs({.queries = 8, .keys = 16, .heads = 2, .dim = 128}));
    const auto refuses = [&](std::string_view text, auto&& spoil) {
        attention_arguments forward = call.arguments;
        attention_gradients gradients = call.gradients;
        spoil(forward, gradients);
        return call.was_refused(attention_backward(forward, gradients, call.with_workspace()), text);
    };
    using in = attention_arguments&;
    using out = attention_gradients&;
    EXPECT_TRUE(refuses("q: the type is e4m3; the backward", [](in f, out) { f.q.type = dtype::e4m3; }));
    EXPECT_TRUE(refuses("page_table: it is given", [](in f, out) { f.page_table = f.lse; }));
    EXPECT_TRUE(refuses("lse: it is not given", [](in f, out) { f.lse = {}; }));
    EXPECT_TRUE(refuses("scale: it is -1", [](in f, out) { f.scale = -1.0f; }));
    EXPECT_TRUE(refuses("dout: the type is fp32; it must be bf16", [](in, out g) { g.dout.type = dtype::fp32; }));
    EXPECT_TRUE(refuses("dout: the last axis has stride 0", [](in, out g) { g.dout.strides[3] = 0; }));
    EXPECT_TRUE(refuses("dq: the length is 7; it must be 8, as in q", [](in, out g) { g.dq.extents[1] = 7; }));
    EXPECT_TRUE(refuses("dq: axis 2 has stride 0", [](in, out g) { g.dq.strides[2] = 0; }));
    EXPECT_TRUE(refuses("dk: the type is not given", [](in, out g) { g.dk = {}; }));
    EXPECT_TRUE(refuses("dv: the address is", [](in, out g) { g.dv.data = static_cast<char*>(g.dv.data) + 2; }));
    EXPECT_TRUE(refuses("dlse: the type is bf16; it must be fp32", [](in, out g) { g.dlse = g.dout; }));
    EXPECT_TRUE(refuses("dlse: the length is 7; it must be 8, as in lse",
                        [](in f, out g) { g.dlse = f.lse, --g.dlse.extents[2]; }));
    EXPECT_TRUE(refuses("dsinks: it is given alone", [&](in, out g) { g.dsinks = call.dsinks.view(); }));
    EXPECT_TRUE(call.was_refused(attention_backward(call.arguments, call.gradients), "workspace: it has 0 bytes"));
    EXPECT_TRUE(call.was_refused(
        attention_backward<attention_backward_config{64}>(call.arguments, call.gradients, {}, patchwork{}),
        "q: the head dimension, in this configuration, is 128; the limit is 64"));
}

TEST_F(LargeBackward, ABatchOfSeventyThousand) {
    if (simulated) GTEST_SKIP() << "skipped: too slow on the simulator";
    backward_call call(normal_inputs({.batch = 70000, .queries = 2, .keys = 3, .dim = 8}));
    EXPECT_TRUE(call.runs_right());
}

#ifndef KITTENS_SIMULATED
TEST_F(Backward, AGraphReplaysWithNewLengthsWithinItsSms) {
    backward_call call(normal_inputs({.heads = 2, .causal = true, .lengths = {{150, 100}, {10, 140}}}));
    backward_call next(normal_inputs({.heads = 2, .causal = true, .lengths = {{20, 200}, {140, 40}}}, 2));
    const own_stream stream;
    const call_options options = call.with_workspace({stream.get(), 3});
    const captured_graph graph(stream.get(), [&] { EXPECT_TRUE(succeeded(call.start(options))); });
    EXPECT_LE(graph.most_blocks(), 3u);
    for (int replay = 0; replay < 2; ++replay) {
        graph.replay(stream.get());
        EXPECT_TRUE(call.ends_right({}, stream.get()));
        const std::vector<device_tensor*> to = call.inputs(), from = next.inputs();
        for (size_t index = 0; index < to.size(); ++index)
            to[index]->storage().upload(from[index]->storage().download());
        call.expected = next.expected;
    }
}
#endif

}  // namespace
}  // namespace kittens::test

// Attention over a paged cache. Every slot that holds no key is NaN, and every table entry that is not in use is -1.
#include <tests/kernels/attention_call.cuh>

namespace kittens::test {
namespace {

using PagedAttention = device_test;
using LargePagedAttention = device_test;

TEST_F(PagedAttention, DecodesFromPagesOfEverySize) {
    for (const int page_size : {1, 2, 7, 8, 16, 24, 48, 64, 100, 256, 528}) {
        EXPECT_TRUE(is_right({.heads = 4,
                              .dim = 64,
                              .lengths = {{1, page_size + 1}, {1, 0}, {1, 256}, {1, 1}},
                              .page_size = page_size,
                              .fp8_cache = page_size % 3 == 2}));
    }
}

TEST_F(PagedAttention, AFewCausalTokensWithAnyNumberOfHeadsToAKvHead) {
    for (const auto [heads, kv_heads] : {position{2, 2}, {6, 2}, {7, 1}, {48, 1}}) {
        EXPECT_TRUE(is_right(
            {.heads = heads, .kv_heads = kv_heads, .causal = true, .lengths = {{3, 130}, {3, 2}}, .page_size = 16}));
    }
}

TEST_F(PagedAttention, ChunksOfPrefillBesideDecoding) {
    for (const bool fp8_cache : {false, true}) {
        EXPECT_TRUE(is_right({.heads = 3,
                              .causal = true,
                              .type = dtype::fp16,
                              .lengths = {{90, 200}, {1, 70}, {0, 9}, {5, 0}, {33, 33}},
                              .page_size = 8,
                              .fp8_cache = fp8_cache},
                             2));
    }
}

TEST_F(PagedAttention, Fp8QueriesOverAnFp8Cache) {
    for (const auto [dim, page_size] : {position{64, 16}, {128, 3}, {256, 32}}) {
        EXPECT_TRUE(is_right({.heads = 4,
                              .kv_heads = 2,
                              .dim = dim,
                              .causal = true,
                              .type = dtype::e4m3,
                              .lengths = {{70, 200}, {1, 300}, {3, 0}},
                              .page_size = page_size}));
    }
}

TEST_F(PagedAttention, EachTensorHasItsOwnStridesUnderEveryOption) {
    const attention_layouts layouts{.q = {.order = {0, 2, 1, 3}, .padding = 8, .spare = 1},
                                    .k = {.order = {0, 2, 1, 3}, .padding = 16, .offset = 16},
                                    .v = {.order = {2, 0, 1, 3}, .padding = 32, .spare = 1},
                                    .o = {.order = {2, 1, 0, 3}, .padding = 24, .spare = 1, .offset = 8},
                                    .lse = {.order = {2, 0, 1}, .padding = 1, .offset = 1},
                                    .tables = {.padding = 1}};
    for (const auto [dim, dv] : {position{80, 80}, {192, 128}}) {
        for (const bool fp8_cache : {false, true}) {
            const attention_case size{.heads = 6,
                                      .kv_heads = 2,
                                      .dim = dim,
                                      .value_dim = dv,
                                      .window = {100, 1},
                                      .softcap = 2,
                                      .alibi = slopes_for::each_sequence,
                                      .sinks = true,
                                      .lengths = {{4, 150}, {4, 3}},
                                      .page_size = 4,
                                      .fp8_cache = fp8_cache};
            EXPECT_TRUE(is_right(size, 0, layouts));
        }
    }
}

TEST_F(PagedAttention, PagesBeforeTheWindowMayHaveBeenFreed) {
    attention_inputs inputs =
        normal_inputs({.queries = 2, .keys = 300, .heads = 4, .window = {48, 0}, .page_size = 16});
    for (host_tensor* input : {&inputs.k, &inputs.v}) std::fill(input->at({0, 0}), input->at({0, 250}), NAN);
    attention_call call(inputs);
    memory::fill(call.arguments().page_table.data, nan_byte, 250 / 16 * sizeof(int));
    EXPECT_TRUE(call.runs_right());
}

TEST_F(PagedAttention, SequencesMayShareTheirPages) {
    attention_inputs inputs = normal_inputs({.batch = 2, .queries = 1, .keys = 70, .heads = 2, .page_size = 32});
    for (host_tensor* input : {&inputs.k, &inputs.v}) std::copy(input->at({0}), input->at({1}), input->at({1}));
    const attention_call call(inputs);
    attention_arguments arguments = call.arguments();
    arguments.page_table.strides[0] = 0;
    EXPECT_TRUE(call.ends_right(attention(arguments, call.with_workspace())));
}

// The sink must count once, however many parts there are.
TEST_F(PagedAttention, ALongContextIsSplitOverTheSms) {
    for (const bool fp8_cache : {false, true}) {
        EXPECT_TRUE(is_right({.heads = 5,
                              .dim = 64,
                              .causal = true,
                              .sinks = true,
                              .lengths = {{2, 1100}, {2, 7}},
                              .page_size = 64,
                              .fp8_cache = fp8_cache}));
    }
}

// Shares start and end inside tiles, span whole ones, and pass over a sequence with no query.
TEST_F(PagedAttention, EqualSharesForGroupsOfEverySize) {
    const many_sms room(16);
    for (const int kv_heads : {3, 2, 4, 8}) {
        EXPECT_TRUE(is_right({.heads = kv_heads,
                              .kv_heads = kv_heads,
                              .dim = 16,
                              .sinks = true,
                              .lengths = {{1, 300}, {0, 500}, {2, 0}, {1, 900}, {1, 130}},
                              .page_size = 32},
                             16));
    }
}

// One more sequence than equal shares take goes to the planner.
TEST_F(PagedAttention, ALongContextAtTheEndOfAFullBatch) {
    for (const size_t batch : {1024, 1025}) {
        attention_case size{.heads = 2, .dim = 16, .sinks = true, .page_size = 8};
        size.lengths.assign(batch, {0, 3});
        size.lengths[17] = {1, 5}, size.lengths.back() = {1, 1100};
        EXPECT_TRUE(is_right(size));
    }
}

// Steps allow for a tile of 64 queries, so there are more of them than the window of one query has blocks.
TEST_F(PagedAttention, AWindowIsSplit) {
    EXPECT_TRUE(is_right({.queries = 1, .keys = 1024, .dim = 64, .window = {511, 0}, .page_size = 2}));
}

// Parts are cut for all of the keys, of which the first tiles see none.
TEST_F(PagedAttention, APartThatSeesNoKey) {
    const many_sms room(6);  // the shares of 4 would be whole tiles
    attention_case size{.dim = 16, .causal = true, .sinks = true, .page_size = 2};
    size.lengths.assign(8, {0, 0});
    size.lengths[1] = {400, 300};
    EXPECT_TRUE(is_right(size));
}

TEST_F(PagedAttention, LseIsOptional) {
    const attention_call call(normal_inputs({.heads = 2, .dim = 64, .lengths = {{1, 900}, {1, 5}}, .page_size = 16}));
    attention_arguments arguments = call.arguments();
    arguments.lse = {};
    ASSERT_TRUE(completed(attention(arguments, call.with_workspace())));
    EXPECT_TRUE(agrees(compare_attention(call.host, call.o.download(), nullptr)));
    EXPECT_TRUE(call.lse.untouched());
}

TEST_F(PagedAttention, EmptyWorkSucceeds) {
    EXPECT_TRUE(is_right({.batch = 0, .queries = 1, .page_size = 16}));
    EXPECT_TRUE(is_right({.batch = 2, .queries = 0, .keys = 5, .page_size = 16}));
    EXPECT_TRUE(is_right({.batch = 2, .queries = 1, .keys = 0, .heads = 2, .sinks = true, .page_size = 16}));
}

TEST_F(LargePagedAttention, ManyPartsOfUnevenContexts) {
    const many_sms room(24);
    const int scale = simulated ? 1 : 8;
    for (const int dim : head_dims) {
        const attention_case size{.heads = 8,
                                  .kv_heads = simulated ? 1 : 2,
                                  .dim = dim,
                                  .causal = true,
                                  .lengths = {{1, 300 * scale}, {1, 3000 * scale + 1}, {3, 1}, {2, 700 * scale}},
                                  .page_size = dim / 16,
                                  .fp8_cache = dim == 128};
        EXPECT_TRUE(is_right(size));
        EXPECT_TRUE(looks_up_exactly(size, 7));
    }
}

// Early tiles of a whole prompt see fewer blocks than the sequence has parts.
TEST_F(LargePagedAttention, APromptIsSplitToo) {
    const many_sms room(64);
    EXPECT_TRUE(is_right({.queries = 1300, .keys = 1200, .dim = 64, .causal = true, .sinks = true, .page_size = 32}));
}

TEST_F(LargePagedAttention, AllScoresNearMinusOneHundredThousandInEveryPart) {
    attention_inputs inputs = normal_inputs({.queries = 1, .keys = 1100, .dim = 64, .page_size = 16});
    inputs.q = integer_tensor(dtype::bf16, inputs.q.extents, 1, -1, 1);
    inputs.k = integer_tensor(dtype::bf16, inputs.k.extents, 2, -1, 1);
    inputs.scale = 0.25f;
    inputs.exact_scores = true;
    inputs.q.values[0] = 64;
    for (int key = 0; key < 1100; ++key) *inputs.k.at({0, key}) = -6240;
    EXPECT_TRUE(attention_call(inputs).runs_right());
}

TEST_F(LargePagedAttention, ManySequences) {
    attention_case size{.heads = 2, .dim = 16, .page_size = 8};
    for (int index = 0; index < (simulated ? 1100 : 70'000); ++index) {
        size.lengths.push_back({simulated && index % 41 != 0 ? 0 : 1, index == 41 ? 600 : index % 4});
    }
    EXPECT_TRUE(looks_up_exactly(size));
}

}  // namespace
}  // namespace kittens::test

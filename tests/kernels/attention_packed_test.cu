// Attention over sequences of different lengths, packed end to end.
#include <tests/kernels/attention_call.cuh>

namespace kittens::test {
namespace {

using PackedAttention = device_test;
using LargePackedAttention = device_test;

TEST_F(PackedAttention, EmptySequencesInsideTheBatch) {
    for (const dtype type : {dtype::bf16, dtype::e4m3}) {
        for (const bool causal : {false, true}) {
            const attention_case size{.heads = 2,
                                      .dim = causal ? 128 : 64,
                                      .causal = causal,
                                      .type = type,
                                      .lengths = {{0, 0}, {130, 131}, {0, 40}, {9, 0}, {9, 2}, {1, 129}, {0, 0}}};
            EXPECT_TRUE(is_right(size, causal ? 0 : 1));
        }
    }
}

TEST_F(PackedAttention, NoKeysOrNoQueriesAtAll) {
    EXPECT_TRUE(is_right({.heads = 2, .lengths = {{3, 0}, {5, 0}}}));
    EXPECT_TRUE(is_right({.heads = 2, .sinks = true, .lengths = {{3, 0}, {5, 0}}}));
    EXPECT_TRUE(is_right({.heads = 2, .lengths = {{0, 3}, {0, 5}}}));
}

TEST_F(PackedAttention, NanInOneSequenceStaysThere) {
    for (const dtype type : {dtype::fp16, dtype::e4m3}) {
        const attention_call clean(normal_inputs({.dim = 64, .type = type, .lengths = {{70, 75}, {9, 20}, {5, 130}}}));
        attention_inputs inputs = clean.host;
        std::fill(inputs.q.at({70}), inputs.q.at({79}), NAN);
        for (host_tensor* input : {&inputs.k, &inputs.v}) std::fill(input->at({75}), input->at({95}), NAN);
        const attention_call spoilt(inputs);
        ASSERT_TRUE(clean.ends_right(clean.start({.max_sms = 1})));
        ASSERT_TRUE(completed(spoilt.start({.max_sms = 1})));
        const host_tensor expected = clean.o.download(), actual = spoilt.o.download();
        EXPECT_TRUE(std::equal(actual.at({0}), actual.at({70}), expected.at({0}))) << inputs.size;
        EXPECT_TRUE(std::equal(actual.at({79}), actual.at({84}), expected.at({79}))) << inputs.size;
    }
}

// A graph's tensors are as long as its largest batch.
TEST_F(PackedAttention, TokensOutsideTheSequencesAreNotReadAndGetZeros) {
    for (const int page_size : {0, 8}) {
        attention_inputs inputs = normal_inputs({.heads = 2,
                                                 .dim = 72,
                                                 .type = page_size == 0 ? dtype::bf16 : dtype::fp16,
                                                 .lengths = {{3, 0}, {5, 9}, {70, 75}, {150, 0}},
                                                 .page_size = page_size});
        std::fill(inputs.q.at({0}), inputs.q.at({3}), NAN);
        std::fill(inputs.q.at({78}), inputs.q.at({228}), NAN);
        // Without the first and the last sequence, which have no keys, the results are the same.
        const attention_call call(inputs);
        attention_arguments arguments = call.arguments();
        for (tensor* table :
             {&arguments.cu_seqlens_q, &arguments.cu_seqlens_k, &arguments.seq_lens, &arguments.page_table}) {
            if (table->given())
                table->data = static_cast<int*>(table->data) + table->strides[0], table->extents[0] -= 2;
        }
        EXPECT_TRUE(call.ends_right(attention(arguments, call.with_workspace())));
    }
}

TEST_F(PackedAttention, EachTensorHasItsOwnStridesUnderEveryOption) {
    const attention_case size{.heads = 4,
                              .kv_heads = 2,
                              .dim = 72,
                              .window = {40, 2},
                              .softcap = 3,
                              .alibi = slopes_for::each_sequence,
                              .sinks = true,
                              .lengths = {{66, 140}, {1, 1}, {30, 7}}};
    EXPECT_TRUE(is_right(size, 0,
                         {.q = {.order = {1, 0, 2}, .spare = 1},
                          .k = {.padding = 8, .spare = 2, .offset = 8},
                          .v = {.order = {1, 0, 2}, .padding = 64},
                          .o = {.order = {1, 0, 2}, .padding = 24, .spare = 1, .offset = 16},
                          .lse = {.order = {1, 0}, .padding = 1, .offset = 1},
                          .tables = {.padding = 1}}));
}

TEST_F(LargePackedAttention, UnevenLengths) {
    attention_case size{.heads = simulated ? 1 : 4};
    for (const int length : {1800, 256, 8192, 1, 700, 3100}) {
        const int scaled = simulated ? ceil_div(length, 12) : length;
        size.lengths.push_back({scaled, scaled});
    }
    for (const bool causal : {false, true}) {
        size.causal = causal;
        EXPECT_TRUE(looks_up_exactly(size));
    }
}

// More sequences than the planner has threads. On the simulator, most are empty.
TEST_F(LargePackedAttention, ManySequences) {
    attention_case size{.dim = 16, .causal = true};
    for (int index = 0; index < (simulated ? 2100 : 70'000); ++index) {
        size.lengths.push_back({simulated && index % 41 != 0 ? 0 : index % 3, index % 4});
    }
    EXPECT_TRUE(looks_up_exactly(size));
}

}  // namespace
}  // namespace kittens::test

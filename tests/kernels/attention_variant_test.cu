// A user's own scores and masks.
#include <kittens/kernels/attn/launch.cuh>
#include <tests/kernels/attention_call.cuh>

namespace kittens::test {
namespace {

using AttentionVariant = device_test;

constexpr attention_config variant_config{.head_dim = 64, .tile_q = 64, .tile_k = 64};

/// The simulator reports a variant that is asked about a position outside the sequence.
KITTENS_DEVICE void require_inside(const attention_row& row, int key) {
    require(row.query >= 0 && row.query < row.queries, "the query", row.query, "it must be inside the sequence");
    require(key >= 0 && key < row.keys, "the key", key, "it must be inside the sequence");
}

/// Has every member. Heads look back by different amounts, blocks of 64 keys are in turn full, empty and partial, and
/// each key of each head has a bias.
struct every_member {
    global_view<const float, 3> bias;

    KITTENS_HOST_DEVICE static int reach(int head) { return 1000 - 850 * (head % 2); }
    KITTENS_HOST_DEVICE static bool keeps(int query, int key) {
        return key / 64 % 3 == 0 || (key / 64 % 3 == 2 && (query + key) % 5 != 0);
    }

    KITTENS_DEVICE column_range visible(const attention_row& row) const {
        require(row.query < row.queries, "the query", row.query, "it must be inside the sequence");
        return {row.own_key() - reach(row.head)};
    }
    KITTENS_DEVICE bool sees(const attention_row& row, int key) const {
        require_inside(row, key);
        require(key / 64 % 3 != 0, "the key", key, "a full block must not be masked");
        return keeps(row.query, key);
    }
    KITTENS_DEVICE coverage covers(const attention_row& first, const attention_row& last, column_range keys) const {
        require_inside(first, keys.begin);
        require_inside(last, keys.end - 1);
        return keys.begin / 64 % 3 == 0   ? coverage::full
               : keys.begin / 64 % 3 == 1 ? coverage::empty
                                          : coverage::partial;
    }
    KITTENS_DEVICE float score(float value, const attention_row& row, int key) const {
        require_inside(row, key);
        return (row.query % 2 == 0 ? value : -value) + bias.data[bias.offset({row.batch, row.head, key})];
    }
};

/// With `spoil`, the empty blocks hold NaN, which a weight of 0 would not hide.
testing::AssertionResult variant_is_right(const attention_case& size, bool spoil, int max_sms = 0) {
    const host_tensor bias = normal_tensor(dtype::fp32, {size.sequences(), size.heads, size.total().keys}, 7);
    attention_inputs inputs = normal_inputs(size);
    inputs.sees = [&](query_place at, int64_t key) {
        const sequence_lengths own = size.lengths_of(at.batch);
        const int64_t behind = at.query + own.keys - own.queries - key;
        return behind <= every_member::reach(int(at.head)) && every_member::keeps(int(at.query), int(key));
    };
    inputs.score = [&](double score, query_place at, int64_t key) {
        return (at.query % 2 == 0 ? score : -score) + *bias.at({at.batch, at.head, key});
    };
    for (int64_t batch = 0, token = 0; spoil && batch < size.sequences(); ++batch) {
        for (int key = 0; key < size.lengths_of(batch).keys; ++key, ++token) {
            if (key / 64 % 3 != 1) continue;
            for (host_tensor* input : {&inputs.k, &inputs.v}) {
                std::fill(token_row(*input, token, 0), token_row(*input, token + 1, 0), NAN);
            }
        }
    }
    const attention_call call(inputs);
    const device_tensor on_device(bias);
    const every_member variant{kernels::as_view<const float, 3>(on_device.view())};
    return call.ends_right(attention<variant_config, attention_kind{.paged = true}>(
        call.arguments(), call.with_workspace({.max_sms = max_sms}), variant));
}

TEST_F(AttentionVariant, EmptyBlocksAreNeverLoaded) {
    for (const bool causal : {false, true}) {
        EXPECT_TRUE(variant_is_right({.batch = 2, .queries = 140, .keys = 290, .heads = 2, .dim = 64, .causal = causal},
                                     true, 1));
    }
}

TEST_F(AttentionVariant, ActsOnTopOfAWindowAndSinks) {
    EXPECT_TRUE(variant_is_right(
        {.queries = 200, .keys = 200, .heads = 2, .dim = 40, .window = {170, 3}, .sinks = true}, false));
}

TEST_F(AttentionVariant, ATileWhoseBlocksAreAllEmptyGivesZero) {
    EXPECT_TRUE(variant_is_right({.queries = 192, .keys = 192, .dim = 64, .window = {0, 0}}, false));
}

TEST_F(AttentionVariant, CountsPositionsFromEachPackedSequencesStart) {
    EXPECT_TRUE(variant_is_right(
        {.heads = 2, .dim = 64, .causal = true, .lengths = {{9, 2}, {70, 210}, {0, 5}, {4, 0}, {1, 100}}}, true));
}

TEST_F(AttentionVariant, OverPages) {
    EXPECT_TRUE(variant_is_right({.heads = 4,
                                  .kv_heads = 2,
                                  .dim = 64,
                                  .causal = true,
                                  .lengths = {{70, 210}, {4, 0}, {1, 100}},
                                  .page_size = 8},
                                 true));
}

TEST_F(AttentionVariant, OverPagesThatAreSplit) {
    EXPECT_TRUE(variant_is_right({.queries = 2, .keys = 1100, .dim = 64, .page_size = 32}, false));
}

struct only_sees {
    static constexpr bool same_mask_for_all_heads = true;
    int period;

    KITTENS_DEVICE bool sees(const attention_row& row, int key) const { return (row.own_key() - key) % period == 0; }
};

TEST_F(AttentionVariant, AMaskAloneThatHeadsShareInFp8) {
    attention_inputs inputs = normal_inputs({.queries = 70, .keys = 140, .heads = 3, .dim = 64, .type = dtype::e4m3});
    inputs.sees = [](query_place at, int64_t key) { return (at.query + 70 - key) % 3 == 0; };
    const attention_call call(inputs);
    EXPECT_TRUE(call.ends_right(
        attention<variant_config, attention_kind{dtype::e4m3}>(call.arguments(), call.with_workspace(), only_sees{3})));
}

}  // namespace
}  // namespace kittens::test

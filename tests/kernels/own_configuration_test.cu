// The kernels as templates in a user's own source, and the rules for their configurations.
#include <kittens/kernels/attn/launch.cuh>
#include <kittens/kernels/gemm/launch.cuh>
#include <tests/kernels/attention_call.cuh>
#include <tests/kernels/gemm_call.cuh>
#include <tests/kernels/gemm_variant_call.cuh>

namespace kittens::test {
namespace {

using OwnConfiguration = device_test;

/// Trip counts from 0 to more than twice round the ring, over several tiles for each SM.
template <gemm_config Config>
void check_own_gemm() {
    for (const int steps : {0, 1, 2, 3, 7}) {
        const gemm_call call(integer_inputs({Config.tile_m + 5, 3 * Config.tile_n + 8, 128 * steps}));
        EXPECT_TRUE(call.ends_right(gemm<Config>(call.arguments(), {.max_sms = 1 + steps % 2})));
    }
}

TEST_F(OwnConfiguration, GemmWithTwoStages) { check_own_gemm<gemm_config{.tile_m = 128, .tile_n = 48, .stages = 2}>(); }
TEST_F(OwnConfiguration, GemmWithThreeStages) {
    check_own_gemm<gemm_config{.tile_m = 64, .tile_n = 80, .stages = 3}>();
}

TEST_F(OwnConfiguration, GemmRefusesACallThatItWasNotCompiledFor) {
    const auto refuses = [](const gemm_variant& variant, const char* text) {
        variant_call call(variant);
        return call.was_refused(gemm<gemm_config{.tile_m = 64, .tile_n = 80, .stages = 3}>(call.arguments()), text);
    };
    EXPECT_TRUE(refuses({.m = 9, .n = 16, .k = 256, .a = dtype::bf16}, "this kernel is e4m3 x e4m3 -> bf16, block"));
    EXPECT_TRUE(refuses({.m = 9, .n = 16, .k = 256, .residual = true}, "pass an epilogue that does it"));
}

constexpr attention_config two_stages{.head_dim = 64, .tile_q = 64, .tile_k = 48, .stages = 2};
constexpr attention_config three_stages{.head_dim = 64, .tile_q = 128, .tile_k = 32, .stages = 3, .cluster = 2};

template <attention_config Config, dtype Type>
void check_own_attention(bool causal) {
    for (const int steps : {0, 1, 2, 7}) {
        const attention_case size{.queries = 2 * Config.tile_q + 5,
                                  .keys = std::max(0, steps * Config.tile_k - 3),
                                  .heads = 2,
                                  .dim = Config.head_dim,
                                  .causal = causal,
                                  .type = Type};
        const attention_call call(normal_inputs(size));
        EXPECT_TRUE(call.ends_right(attention<Config, attention_kind{Type}>(call.arguments(), {.max_sms = 2})));
    }
}

TEST_F(OwnConfiguration, AttentionWithTwoStages) { check_own_attention<two_stages, dtype::bf16>(true); }
TEST_F(OwnConfiguration, AttentionWithThreeStagesInClusters) { check_own_attention<three_stages, dtype::fp16>(false); }

/// One SM takes tasks of one to five steps in a row, so what is held back at a task's end must not stall the next.
template <int TileQ>
void check_widening_in_two_stages() {
    constexpr attention_config config{.head_dim = 64, .tile_q = TileQ, .tile_k = 32, .stages = 2};
    attention_call call(normal_inputs(attention_case{.heads = 2,
                                                     .dim = 64,
                                                     .causal = true,
                                                     .lengths = {{TileQ + 5, 150}, {1, 20}, {3, 33}, {2, 0}, {1, 7}},
                                                     .page_size = 16,
                                                     .fp8_cache = true}));
    constexpr attention_kind kind{dtype::bf16, dtype::e4m3, true};
    EXPECT_TRUE(call.ends_right(attention<config, kind>(call.arguments(), call.with_workspace({.max_sms = 1}))));
}

TEST_F(OwnConfiguration, AConverterWidensAnFp8CacheInTwoStages) { check_widening_in_two_stages<128>(); }
TEST_F(OwnConfiguration, TheProducerWidensAnFp8CacheBesideThreeConsumers) { check_widening_in_two_stages<192>(); }

TEST_F(OwnConfiguration, AttentionMeasuresItsOwnWorkspace) {
    const attention_call call(normal_inputs({.dim = 64, .lengths = {{9, 9}, {70, 3}}}));
    size_t own = 0, compiled = 0;
    ASSERT_TRUE(succeeded(attention_workspace<two_stages>(call.arguments(), own)));
    ASSERT_TRUE(succeeded(attention_workspace(call.arguments(), compiled)));
    EXPECT_GT(own, 0u);
    EXPECT_EQ(own, compiled);
}

TEST_F(OwnConfiguration, AttentionRefusesACallThatItWasNotCompiledFor) {
    const auto refuses = [](attention_case size, const char* text, int max_sms = 0) {
        size.queries = size.keys = 9;
        attention_call call(normal_inputs(size));
        const call_options options = call.with_workspace({.max_sms = max_sms});
        return call.was_refused(attention<three_stages, attention_kind{dtype::fp16}>(call.arguments(), options), text);
    };
    constexpr dtype type = dtype::fp16;
    EXPECT_TRUE(refuses({.type = type}, "q: the head dimension, in this configuration, is 128; the limit is 64"));
    EXPECT_TRUE(refuses({.dim = 64, .type = type, .value_dim = 72}, "v: the head dimension, in this configuration,"));
    EXPECT_TRUE(refuses({.dim = 64}, "q: the type is bf16; it must be fp16"));
    EXPECT_TRUE(refuses({.dim = 64, .type = type}, "max_sms: it is 1; this configuration's clusters need 2", 1));
    EXPECT_TRUE(refuses({.dim = 64, .type = type, .softcap = 30}, "softcap: it is given"));
    EXPECT_TRUE(refuses({.dim = 64, .type = type, .alibi = slopes_for::each_head}, "alibi_slopes: it is given"));
    EXPECT_TRUE(refuses({.dim = 64, .type = type, .lengths = {{9, 9}}}, "cu_seqlens_q: it is given"));
    EXPECT_TRUE(refuses({.dim = 64, .type = type, .page_size = 4}, "page_table: it is given"));
}

template <class Config>
testing::AssertionResult is_invalid(Config config, std::string_view text) {
    const char* const reason = why_invalid(config);
    if (reason == nullptr) return testing::AssertionFailure() << "it is valid";
    if (std::string_view(reason).find(text) == std::string_view::npos) return testing::AssertionFailure() << reason;
    return testing::AssertionSuccess();
}

TEST(WhyInvalid, NamesWhatToChangeInAGemm) {
    EXPECT_EQ(why_invalid(gemm_config{}), nullptr);
    EXPECT_TRUE(is_invalid(gemm_config{.tile_m = 100}, "tile_m"));
    for (const int tile_n : {-16, 0, 20, 512}) EXPECT_TRUE(is_invalid(gemm_config{.tile_n = tile_n}, "tile_n"));
    EXPECT_TRUE(is_invalid(gemm_config{.stages = 1}, "stages must be at least 2"));
    for (const int stages : {20, INT32_MAX}) EXPECT_TRUE(is_invalid(gemm_config{.stages = stages}, "shared memory"));
    EXPECT_TRUE(is_invalid(gemm_config{.cluster = 3}, "cluster"));
    EXPECT_TRUE(is_invalid(gemm_config{.split = 3}, "split must be"));
    EXPECT_TRUE(is_invalid(gemm_config{.split = 2}, "a split needs"));
    EXPECT_STREQ(why_invalid(gemm_config{}, {.summing = gemm_summing::fine}),
                 "tile_n must be at most 128 for fine scales");
    EXPECT_STREQ(why_invalid(gemm_config{}, {.a_transposed = true}), "FP8 inputs must be contiguous along K");
}

TEST(WhyInvalid, NamesWhatToChangeInAttention) {
    EXPECT_EQ(why_invalid(attention_config{}), nullptr);
    EXPECT_TRUE(is_invalid(attention_config{.head_dim = 100}, "dims"));
    EXPECT_TRUE(is_invalid(attention_config{.tile_q = 96}, "tile_q"));
    for (const int tile_k : {0, 24, 272}) EXPECT_TRUE(is_invalid(attention_config{.tile_k = tile_k}, "tile_k"));
    EXPECT_TRUE(is_invalid(attention_config{.stages = 1}, "stages must be at least 2"));
    EXPECT_TRUE(is_invalid(attention_config{.cluster = 3}, "cluster"));
    EXPECT_TRUE(is_invalid(attention_config{.head_dim = 256, .tile_k = 256}, "registers"));
    EXPECT_STREQ(why_invalid(attention_config{}, {.q = dtype::fp32}), "q must be bf16, fp16 or e4m3");
    EXPECT_STREQ(why_invalid(attention_config{}, {.kv = dtype::e4m3}), "kv must be q's type, or e4m3 in pages");
    EXPECT_NE(why_invalid(attention_config{.head_dim = 96}, {.q = dtype::e4m3}), nullptr);
    EXPECT_NE(why_invalid(attention_config{.cluster = 2}, {.paged = true}), nullptr);
    for (const int stages : {20, INT32_MAX}) {
        EXPECT_TRUE(is_invalid(attention_config{.stages = stages}, "shared memory"));
    }
}

}  // namespace
}  // namespace kittens::test

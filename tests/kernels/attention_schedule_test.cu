// How attention shares its work out: packed heads, split keys, plans, and tables that hold anything.
#include <tests/kernels/attention_call.cuh>

namespace kittens::test {
namespace {

using AttentionSchedule = device_test;

TEST_F(AttentionSchedule, AnyNumberOfHeadsShareATile) {
    for (const auto [heads, kv_heads] : {position{14, 2}, {48, 1}, {71, 1}, {132, 2}}) {
        attention_case size{
            .queries = 3, .keys = 20, .heads = heads, .kv_heads = kv_heads, .dim = 16, .causal = true, .sinks = true};
        EXPECT_TRUE(is_right(size));
        size.lengths = {{11, 40}, {1, 3}}, size.alibi = slopes_for::each_head;
        EXPECT_TRUE(is_right(size));
    }
}

// The workspace starts as NaN, so the test can see whether it was used.
TEST_F(AttentionSchedule, ADenseCallSplitsItsKeysIfItHasAWorkspace) {
    const many_sms room(12);
    for (const dtype type : {dtype::bf16, dtype::e4m3}) {
        for (const int queries : {1, 50}) {
            attention_call call(normal_inputs({.queries = queries,
                                               .keys = 2900,
                                               .heads = 2,
                                               .dim = 32,
                                               .causal = true,
                                               .type = type,
                                               .sinks = true}));
            call_options too_small = call.with_workspace();
            --too_small.workspace_bytes;
            EXPECT_TRUE(call.ends_right(attention(call.arguments(), queries == 1 ? call_options{} : too_small)));
            EXPECT_FALSE(call.used_workspace());
            EXPECT_TRUE(call.runs_right());
            EXPECT_TRUE(call.used_workspace()) << call.host.size;
        }
    }
}

TEST_F(AttentionSchedule, ACausalPromptOfFewTilesIsSharedOut) {
    const many_sms room(24);
    const int length = simulated ? 1400 : 4000;
    EXPECT_TRUE(looks_up_exactly({.queries = length, .keys = length, .dim = 16, .causal = true}));
}

TEST_F(AttentionSchedule, APlanServesLaterLayers) {
    attention_case size{.heads = 2, .dim = 16, .causal = true, .page_size = 16};
    size.lengths = {{1, 900}, {simulated ? 300 : 2000, 2100}, {0, 5}, {1, 70}};
    const attention_call first(normal_inputs(size, 1));
    ASSERT_TRUE(first.ends_right(first.start({})));
    for (const int layer : {2, 3}) {
        const attention_call later(normal_inputs(size, layer));
        attention_arguments arguments = later.arguments();
        arguments.reuse_plan = true;
        EXPECT_TRUE(later.ends_right(attention(arguments, first.with_workspace())));
    }
#ifdef KITTENS_SIMULATED
    const attention_call unplanned(normal_inputs(size));
    attention_arguments arguments = unplanned.arguments();
    arguments.reuse_plan = true;
    EXPECT_TRUE(
        refused(attention(arguments, unplanned.with_workspace()), "reuse_plan is 1", status_code::kernel_fault));
#endif
}

// Guard bands show stray writes, and AddressSanitizer or memcheck stray reads. The last call finds the workspace as the
// bad ones left it.
TEST_F(AttentionSchedule, EndsAndStaysInItsTensorsWhateverTheTablesHold) {
#ifdef KITTENS_CHECKED
    GTEST_SKIP() << "skipped: a checked build stops at the first bad entry";
#endif
    for (int seed = 0; seed < 24; ++seed) {
        random_stream random(seed);
        const int page_sizes[] = {0, 3, 16}, longest = seed % 2 == 0 ? 2 : 150;
        attention_case size{.heads = 2,
                            .dim = 16,
                            .causal = seed % 5 != 0,
                            .type = seed % 4 == 3 ? dtype::e4m3 : dtype::bf16,
                            .page_size = page_sizes[seed % 3]};
        size.fp8_cache = size.page_size > 0 && seed % 4 == 2;
        for (int index = 0; index < 4; ++index)
            size.lengths.push_back({random.integer(1, longest), random.integer(0, size.page_size > 0 ? 400 : 150)});
        attention_call good(normal_inputs(size, seed));
        const attention_call bad(good.host, {.o = {.padding = 8, .spare = 1}, .lse = {.padding = 1}});
        const attention_arguments tables = bad.arguments();
        spoil(tables.cu_seqlens_q, size.total().queries, random);
        spoil(tables.cu_seqlens_k, size.total().keys, random);
        spoil(tables.seq_lens, static_cast<int>(bad.paging.max_pages) * size.page_size, random);
        spoil(tables.page_table, static_cast<int>(bad.paging.pages), random);
        {
            const as_in_release unchecked;
            ASSERT_TRUE(completed(attention(tables, good.with_workspace()))) << size;
        }
        bad.o.download(), bad.lse.download();
        EXPECT_TRUE(seed % 3 != 1 || good.runs_right());
    }
}

}  // namespace
}  // namespace kittens::test

// Latent attention (MLA). In every case, unused slots, the outputs and the workspace start as NaN.
#include <kittens/kernels/append/append.cuh>
#include <kittens/kernels/attn/backward.cuh>
#include <tests/kernels/mla_call.cuh>

namespace kittens::test {
namespace {

using Mla = device_test;
using LargeMla = device_test;

testing::AssertionResult mla_is_right(const mla_case& size, int max_sms = 0, const attention_layouts& layouts = {}) {
    return mla_call(size, layouts).runs_right({.max_sms = max_sms}) << ", lists of " << size.list;
}

// One SM takes the tasks in turn, so its rings wrap at every offset. The others split them.
TEST_F(Mla, LengthsOnAndOffTheBlock) {
    mla_call call({.lengths = {{1, 1}, {1, 63}, {1, 0}, {1, 64}, {1, 65}, {1, 128}, {1, 449}}});
    for (const int max_sms : {1, 0}) EXPECT_TRUE(call.runs_right({.max_sms = max_sms}));
}

TEST_F(Mla, AnyNumberOfHeads) {
    for (const int heads : {1, 20, 63, 64, 65, 96, 128}) {
        EXPECT_TRUE(mla_is_right({.lengths = {{heads == 63 ? 1 : 2, 70}}, .heads = heads}));
    }
}

TEST_F(Mla, SeveralQueriesDenseOrPacked) {
    EXPECT_TRUE(mla_is_right({.lengths = {{5, 130}, {5, 3}}}));
    EXPECT_TRUE(mla_is_right({.lengths = {{3, 70}}, .causal = false}));
    EXPECT_TRUE(mla_is_right({.lengths = {{1, 300}, {0, 9}, {9, 66}, {4, 2}}}));
    EXPECT_TRUE(mla_is_right({.lengths = {{1, 20}, {600, 600}}, .heads = 1})) << "a prompt, which is planned";
}

TEST_F(Mla, AnyPageSize) {
    for (const int page_size : {1, 5, 8, 16, 48, 256}) {
        EXPECT_TRUE(mla_is_right({.lengths = {{1, 150}}, .page_size = page_size}));
    }
}

TEST_F(Mla, EachTypeOfQueryAndCache) {
    for (const dtype type : {dtype::bf16, dtype::fp16}) {
        for (const bool fp8_cache : {false, true}) {
            const int page_size = type == dtype::bf16 ? 16 : 3;
            EXPECT_TRUE(mla_is_right({{{2, 300}, {2, 0}, {2, 30}}, 16, page_size, type, fp8_cache}, 2));
        }
    }
}

// The second query starts a block that the first does not see, and the last sequence ends in a gathered one.
TEST_F(Mla, TilesOfOneSequenceShareItsKeys) {
    EXPECT_TRUE(mla_is_right({.lengths = {{2, 321}}, .heads = 64, .type = dtype::fp16}));
    EXPECT_TRUE(mla_is_right({.lengths = {{1, 384}, {0, 7}, {2, 65}}, .heads = 128, .page_size = 16}));
}

TEST_F(Mla, OneSequenceIsSplitOverAllTheSms) {
    const many_sms room(20);
    EXPECT_TRUE(mla_is_right({.lengths = {{1, simulated ? 1500 : 20000}}, .heads = 3}));
}

TEST_F(Mla, Lists) {
    EXPECT_TRUE(mla_is_right({.lengths = {{3, 400}}, .list = 330}));
    EXPECT_TRUE(mla_is_right({.lengths = {{2, 90}, {0, 5}, {1, 9}}, .heads = 80, .page_size = 7, .list = 64}));
    EXPECT_TRUE(mla_is_right({.lengths = {{1, 70}, {1, 200}}, .type = dtype::fp16, .fp8_cache = true, .list = 129}));
    EXPECT_TRUE(mla_is_right({.lengths = {{5, 3}}, .heads = 1, .page_size = 1, .batch_invariant = true, .list = 1}));
}

TEST_F(Mla, AnyStrides) {
    const attention_layouts layouts{.q = {.order = {2, 0, 1, 3}, .padding = 8},
                                    .k = {.padding = 64, .spare = 1},
                                    .o = {.order = {1, 2, 0, 3}, .padding = 16, .spare = 1},
                                    .lse = {.order = {2, 0, 1}, .padding = 1},
                                    .tables = {.padding = 2}};
    EXPECT_TRUE(mla_is_right({.lengths = {{2, 300}, {2, 20}}, .heads = 4, .page_size = 16}, 0, layouts));
    EXPECT_TRUE(mla_is_right({.lengths = {{2, 40}, {2, 20}}, .heads = 4, .page_size = 16, .list = 30}, 0, layouts));
}

// Keys are visited from the last down, so each loud one makes both warpgroups rescale what they have.
TEST_F(Mla, LoudKeysAndExtremeScales) {
    for (const dtype type : {dtype::bf16, dtype::fp16}) {
        attention_inputs inputs = normal_inputs(mla_case{.lengths = {{1, 256}}, .heads = 4, .type = type});
        for (const auto [key, head] : {position{130, 0}, {70, 1}, {3, 2}}) {
            std::copy_n(token_row(inputs.q, 0, head), 576, token_row(inputs.k, key, 0));
        }
        inputs.scale = type == dtype::bf16 ? 0.03f : 2000.0f;
        inputs.exact_scores = type == dtype::fp16;
        for (host_tensor* each : {&inputs.q, &inputs.k}) {
            for (float& value : each->values) value = std::round(value);
        }
        EXPECT_TRUE(mla_call(with_latent_values(inputs)).runs_right());
    }
}

TEST_F(Mla, TheValuesMayHaveADescaleOfTheirOwn) {
    attention_inputs inputs = normal_inputs(mla_case{.lengths = {{1, 9}, {1, 5}}, .fp8_cache = true});
    inputs.v_descale = factors_around(3, {2, 1}, 1);
    const mla_call call(inputs);
    attention_arguments arguments = call.arguments();
    arguments.v_descale = call.paged.arguments().v_descale, arguments.lse = call.paged.lse.view();
    EXPECT_TRUE(call.ends_right(attention(arguments, call.with_workspace())));
}

TEST_F(Mla, ATokenHasTheSameBitsInAnyBatch) {
    constexpr int heads = 24, keys = 322;
    const attention_inputs batch =
        normal_inputs(mla_case{.lengths = {{5, keys}, {1, 70}, {3, 9}}, .heads = heads, .batch_invariant = true});
    mla_call together(batch);
    ASSERT_TRUE(together.runs_right({.max_sms = 3}));
    const host_tensor o = together.paged.o.download(), lse = together.paged.lse.download();
    for (const int query : {2, 4}) {
        attention_inputs alone = normal_inputs(
            mla_case{.lengths = {{1, keys - 4 + query}}, .heads = heads, .page_size = 5, .batch_invariant = true});
        std::copy_n(token_row(batch.q, query, 0), alone.q.values.size(), alone.q.values.begin());
        std::copy_n(batch.k.values.begin(), alone.k.values.size(), alone.k.values.begin());
        const mla_call call(with_latent_values(alone));
        ASSERT_TRUE(completed(call.start({})));
        EXPECT_EQ(call.paged.o.download().values, std::vector(token_row(o, query, 0), token_row(o, query + 1, 0)));
        const host_tensor own_lse = call.paged.lse.download();
        for (int head = 0; head < heads; ++head) EXPECT_EQ(own_lse.values[head], *lse.at({head, query}));
    }
}

TEST_F(Mla, EmptyWork) {
    mla_call call({.lengths = {{1, 0}, {1, 0}}, .list = 4});
    EXPECT_TRUE(call.runs_right());
    attention_arguments arguments = call.arguments();
    arguments.key_slots.extents[2] = 0;
    call.clear_outputs();
    EXPECT_TRUE(call.ends_right(attention(arguments, call.with_workspace())));
    arguments.q.extents[0] = arguments.o.extents[0] = arguments.lse.extents[0] = arguments.key_slots.extents[0] = 0;
    call.clear_outputs();
    EXPECT_TRUE(completed(attention(arguments, call.with_workspace())));
    EXPECT_TRUE(call.outputs_untouched());
}

TEST_F(Mla, PackedTokensOutsideEverySequenceGetZeros) {
    const mla_call call({.lengths = {{1, 9}, {2, 9}}, .heads = 2});
    attention_arguments arguments = call.arguments();
    --arguments.cu_seqlens_q.extents[0], --arguments.seq_lens.extents[0], --arguments.page_table.extents[0];
    ASSERT_TRUE(completed(attention(arguments, call.with_workspace())));
    const host_tensor o = call.paged.o.download();
    EXPECT_EQ(std::vector(token_row(o, 1, 0), token_row(o, 3, 0)), std::vector<float>(2 * 2 * 512));
}

// No synchronisation lies between the two calls. The new keys' slots hold NaN until the first has run.
TEST_F(Mla, ReadsWhatHasJustBeenAppended) {
    for (const bool fp8_cache : {false, true}) {
        const mla_call call({.lengths = {{2, 65}, {2, 2}}, .page_size = 16, .fp8_cache = fp8_cache});
        const attention_inputs& host = call.paged.host;
        attention_inputs before = host;
        host_tensor added(dtype::bf16, {2, 2, 1, 576});
        for (int token = 0; token < 4; ++token) {
            float* const key = token_row(before.k, 63 + token, 0);
            const float descale = fp8_cache ? host.k_descale.values[token / 2] : 1;
            for (int col = 0; col < 576; ++col) {
                token_row(added, token, 0)[col] = rounded(dtype::bf16, descale * std::exchange(key[col], NAN));
            }
        }
        const device_tensor cache(call.paged.paging.cache_of(host.size, before.k)), keys(added);
        attention_arguments arguments = call.arguments();
        arguments.k.data = arguments.v.data = cache.view().data;
        ASSERT_TRUE(succeeded(append_to_cache({.k = keys.view(),
                                               .k_cache = cache.view(),
                                               .page_table = arguments.page_table,
                                               .seq_lens = arguments.seq_lens,
                                               .k_descale = arguments.k_descale})));
        EXPECT_TRUE(call.ends_right(attention(arguments, call.with_workspace())));
    }
}

// Guard bands show stray writes, and AddressSanitizer or memcheck stray reads.
TEST_F(Mla, EndsAndStaysInItsTensorsWhateverTheTablesHold) {
#ifdef KITTENS_CHECKED
    GTEST_SKIP() << "skipped: a checked build stops at the first bad entry";
#endif
    for (int seed = 0; seed < (simulated ? 8 : 48); ++seed) {
        random_stream random(seed);
        mla_case size{.heads = seed % 4 == 0 ? 128 : 8,
                      .page_size = seed % 3 == 1 ? 3 : 16,
                      .fp8_cache = seed % 5 == 3,
                      .batch_invariant = seed % 7 == 6,
                      .list = seed % 4 == 1 ? 70 : 0};
        for (int index = 0; index < 3; ++index) size.lengths.push_back({random.integer(1, 2), random.integer(0, 280)});
        const mla_call call(size, {.o = {.padding = 8, .spare = 1}, .lse = {.padding = 1}});
        const attention_arguments tables = call.arguments();
        const page_map& paging = call.paged.paging;
        spoil(tables.cu_seqlens_q, call.paged.host.size.total().queries, random);
        spoil(tables.seq_lens, static_cast<int>(paging.max_pages) * size.page_size, random);
        spoil(tables.page_table, static_cast<int>(paging.pages), random);
        spoil(tables.key_slots, static_cast<int>(paging.pages) * size.page_size, random);
        const as_in_release unchecked;
        ASSERT_TRUE(completed(call.start({}))) << "seed " << seed;
        call.paged.o.download(), call.paged.lse.download();
    }
}

#ifdef KITTENS_SIMULATED
TEST_F(Mla, ReportsASlotPastTheCache) {
    const mla_call call({.lengths = {{1, 9}}, .list = 4});
    *static_cast<int*>(call.arguments().key_slots.data) = 192;
    EXPECT_TRUE(refused(call.start({}), "key_slots is 192", status_code::kernel_fault));
}
#endif

TEST_F(Mla, RefusesBadArgumentsByName) {
    mla_call call({.lengths = {{2, 9}}, .heads = 2}), sparse({.lengths = {{2, 9}}, .heads = 2, .list = 4});
    const device_tensor two_floats(dtype::fp32, {2});
    const auto refuses = [](mla_call& base, std::string_view text,
                            const std::function<void(attention_arguments&)>& change) {
        attention_arguments arguments = base.arguments();
        change(arguments);
        EXPECT_TRUE(base.was_refused(attention(arguments, base.with_workspace()), text));
    };
    refuses(call, "q: the head dimension is 512", [](auto& to) { to.q.extents[3] = to.k.extents[3] = 512; });
    refuses(call, "v: the head dimension is 256; it must be 512",
            [](auto& to) { to.v.extents[3] = to.o.extents[3] = 256; });
    refuses(call, "v: the address is", [&](auto& to) { to.v = call.paged.v.view(); });
    refuses(call, "v: the stride of axis 1 is 512", [](auto& to) { to.v.strides[1] = 512; });
    refuses(call, "k: the number of heads is 2; it must be 1",
            [](auto& to) { to.k.extents[2] = to.v.extents[2] = 2, to.k.extents[0] = to.v.extents[0] = 1; });
    refuses(call, "q: the type is e4m3", [](auto& to) { to.q.type = to.k.type = to.v.type = dtype::e4m3; });
    refuses(call, "page_table: it is not given",
            [](auto& to) { to.page_table = to.seq_lens = {}, to.k.extents[0] = to.v.extents[0] = 1; });
    refuses(call, "window.left: it is given", [](auto& to) { to.window.left = 4; });
    refuses(call, "window.right: it is given", [](auto& to) { to.causal = false, to.window.right = 4; });
    refuses(call, "softcap: it is given", [](auto& to) { to.softcap = 4; });
    refuses(call, "alibi_slopes: it is given", [&](auto& to) { to.alibi_slopes = two_floats.view(); });
    refuses(call, "sinks: it is given", [&](auto& to) { to.sinks = two_floats.view(); });
    refuses(call, "page_table: it is given", [&](auto& to) { to.key_slots = sparse.arguments().key_slots; });
    refuses(sparse, "seq_lens: it is given", [&](auto& to) { to.seq_lens = call.arguments().seq_lens; });
    refuses(sparse, "causal: it is given", [](auto& to) { to.causal = true; });
    refuses(sparse, "key_slots: the type is fp32", [](auto& to) { to.key_slots.type = dtype::fp32; });
    refuses(sparse, "key_slots: the rank is 2", [](auto& to) { to.key_slots.rank = 2; });
    refuses(sparse, "key_slots: axis 1 has 1 elements", [](auto& to) { to.key_slots.extents[1] = 1; });
    refuses(sparse, "key_slots: the last axis's stride is 2", [](auto& to) { to.key_slots.strides[2] = 2; });
    refuses(sparse, "key_slots: a list's length is 65537", [](auto& to) { to.key_slots.extents[2] = 65537; });
    refuses(sparse, "key_slots: it is given", [](auto& to) {
        for (tensor* each : {&to.q, &to.k, &to.v, &to.o}) each->extents[3] = 128;
    });
    EXPECT_TRUE(refused(attention_backward(sparse.arguments(), {}), "key_slots: it is given"));
    attention_arguments unpaged = call.arguments();
    unpaged.page_table = unpaged.seq_lens = {};
    EXPECT_TRUE(refused(attention_backward(unpaged, {}), "q: the head dimension is 576"));
    call_options too_small = call.with_workspace();
    --too_small.workspace_bytes;
    EXPECT_TRUE(call.was_refused(attention(call.arguments(), too_small), "workspace"));
}

/// A query's last 64 elements match those of one key that it sees, and no other's within e^-256, so it must return that
/// key's values bit for bit. The check costs nothing, so it covers every element.
testing::AssertionResult mla_looks_up_exactly(const mla_case& size) {
    attention_inputs inputs = normal_inputs(size);
    const auto spell = [](float* row, int64_t key, float length) {
        for (int col = 0; col < 64; ++col) row[512 + col] = (key >> col % 32 & 1) != 0 ? length : -length;
    };
    std::ranges::fill(inputs.q.values, 0);
    inputs.scale = 1, inputs.k_descale = {};
    host_tensor expected(size.type, inputs.size.o_extents());
    random_stream random(2);
    sequence_lengths start;
    for (const auto [queries, keys] : size.lengths) {
        for (int key = 0; key < keys; ++key) spell(token_row(inputs.k, start.keys + key, 0), key, 1);
        for (int row = 0; row < queries * size.heads; ++row) {
            const int query = row / size.heads, head = row % size.heads, own = keys - queries + query;
            const int key = head == 0 ? own : random.integer(0, own);
            spell(token_row(inputs.q, start.queries + query, head), key, 64);
            std::copy_n(token_row(inputs.k, start.keys + key, 0), 512,
                        token_row(expected, start.queries + query, head));
        }
        start = {start.queries + queries, start.keys + keys};
    }
    const mla_call call(with_latent_values(std::move(inputs)));
    const testing::AssertionResult finished = completed(call.start({}));
    if (!finished || call.paged.o.download().values == expected.values) return finished;
    return testing::AssertionFailure() << "a value is wrong in " << call.paged.host.size;
}

TEST_F(LargeMla, UnevenBatchesLookUpExactly) {
    random_stream random(1);
    for (const int heads : {16, 128}) {
        mla_case size{.heads = heads, .fp8_cache = heads == 16};
        for (int index = 0; index < (simulated ? 2 : 40); ++index) {
            size.lengths.push_back({2, random.integer(2, simulated ? 300 : 3000)});
        }
        EXPECT_TRUE(mla_looks_up_exactly(size));
    }
}

TEST_F(LargeMla, ManySequencesAndLongLists) {
    if (simulated) GTEST_SKIP() << "skipped: it is too large for the simulator";
    EXPECT_TRUE(
        mla_looks_up_exactly({.lengths = std::vector<sequence_lengths>(70000, {1, 1}), .heads = 1, .page_size = 1}));
    EXPECT_TRUE(mla_is_right({.lengths = {{4, 9000}, {4, 3000}}, .heads = 128, .list = 4096}));
}

}  // namespace
}  // namespace kittens::test

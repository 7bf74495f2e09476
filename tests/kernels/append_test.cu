// Appending to a paged cache.
#include <tests/kernels/append_call.cuh>

namespace kittens::test {
namespace {

using Append = device_test;

testing::AssertionResult appends(const append_case& size, int max_sms = 0) {
    return append_call(size).runs_right({.max_sms = max_sms});
}

TEST_F(Append, BothPairingsWholeAndPartial) {
    for (const bool interleaved : {false, true}) {
        for (const auto& [first, rotated] : {std::pair{0, 72}, {0, 32}, {0, 20}, {8, 48}, {3, 2}, {0, 0}}) {
            EXPECT_TRUE(appends({.dim = 72, .rotated = rotated, .first = first, .interleaved = interleaved}))
                << rotated;
        }
    }
}

TEST_F(Append, EveryType) {
    for (const dtype type : {dtype::bf16, dtype::fp16}) {
        for (const dtype stored : {type, dtype::e4m3}) {
            EXPECT_TRUE(appends({.type = type, .cache = stored, .q_out = stored, .angles = type}));
            EXPECT_TRUE(appends({.type = type, .cache = stored, .q_out = stored, .rotated = 6}));
        }
    }
}

TEST_F(Append, PackedTokensInPagesOfAnySize) {
    for (const int page_size : {1, 16, 48}) {
        const append_case size{.sequences = {{70, 150}, {0, 9}, {1, 1}, {5, 200}},
                               .packed = true,
                               .value_dim = 40,
                               .page_size = page_size,
                               .own_positions = page_size == 16};
        EXPECT_TRUE(appends(size));
        EXPECT_TRUE(appends(size, 1));
    }
}

TEST_F(Append, ALatentCacheRotatesItsLastElements) {
    for (const dtype cache : {dtype::bf16, dtype::e4m3}) {
        EXPECT_TRUE(appends({.heads = 16,
                             .kv_heads = 1,
                             .dim = 576,
                             .value_dim = 0,
                             .cache = cache,
                             .rotated = 64,
                             .first = 512,
                             .interleaved = true}));
    }
}

TEST_F(Append, StridedTokensOwnPositionsAndNoQueries) {
    EXPECT_TRUE(appends({.own_positions = true, .tokens = {.order = {2, 0, 1, 3}, .padding = 8, .spare = 1}}));
    EXPECT_TRUE(appends({.heads = 0}));
}

TEST_F(Append, ThePaddingOfACapturedBatchWritesNothing) {
    EXPECT_TRUE(appends({.sequences = {{1, 7}, {1, 0}, {1, 33}}}));
    EXPECT_TRUE(appends({.sequences = {{0, 7}, {0, 0}}}));
}

TEST_F(Append, StaysInsideItsTensorsWhateverTheTablesHold) {
#if defined(KITTENS_CHECKED)
    GTEST_SKIP() << "skipped: a checked build reports such tables";
#elif defined(KITTENS_SIMULATED)
    sim::set_requirements(false);
#endif
    for (uint64_t seed = 0; seed < 12; ++seed) {
        append_call call({.sequences = {{9, 20}, {2, 2}, {4, 90}}, .packed = true, .own_positions = seed % 2 == 0});
        random_stream random(seed);
        const append_arguments& given = call.arguments;
        for (const tensor& table : {given.page_table, given.seq_lens, given.cu_seqlens, given.rotary.positions}) {
            std::vector<int> values(table.given() ? count_of(extents_of(table)) : 0);
            if (values.empty()) continue;
            for (int& value : values) {
                const int choices[] = {random.integer(-3, 50), random.integer(0, 400), INT32_MIN, INT32_MAX};
                value = choices[random.integer(0, 3) * random.integer(0, 1)];
            }
            // Two tokens in one slot would be a race, though a harmless one.
            if (table.data == given.page_table.data) {
                for (int index = 0; index < static_cast<int>(values.size()); ++index) {
                    if (values[index] >= 0 && values[index] < table.extents[0] * table.extents[1])
                        values[index] = index;
                }
            }
            memory::copy(table.data, values.data(), values.size() * sizeof(int));
        }
        EXPECT_TRUE(completed(call.start({}))) << "seed " << seed;
    }
#ifdef KITTENS_SIMULATED
    sim::set_requirements(true);
#endif
}

TEST_F(Append, RefusesBadArgumentsByName) {
    append_call call({.cache = dtype::e4m3, .q_out = dtype::bf16, .own_positions = true});
    const auto refuses = [&](const char* text, const std::function<void(append_arguments&)>& spoil) {
        append_arguments spoilt = call.arguments;
        spoil(spoilt);
        EXPECT_TRUE(call.was_refused(append_to_cache(spoilt), text));
    };
    refuses("k: the type is fp32", [](auto& bad) { bad.k.type = dtype::fp32; });
    refuses("k: the head dimension is 60", [](auto& bad) { bad.k.extents[3] = 60; });
    refuses("k_cache: the type is e5m2", [](auto& bad) { bad.k_cache.type = dtype::e5m2; });
    refuses("k_cache: the number of heads is 1; it must be 2", [](auto& bad) { bad.k_cache.extents[2] = 1; });
    refuses("v_cache: the page size is 8; it must be 16", [](auto& bad) { bad.v_cache.extents[1] = 8; });
    refuses("v_cache: it is given alone", [](auto& bad) { bad.v = {}; });
    refuses("seq_lens: B is 1; it must be 2", [](auto& bad) { bad.seq_lens.extents[0] = 1; });
    refuses("page_table: the type is not given", [](auto& bad) { bad.page_table = {}; });
    refuses("q: the length is 2; it must be 3", [](auto& bad) { bad.q.extents[1] = 2; });
    refuses("k: the number of heads is 2; it must divide q's, 3", [](auto& bad) { bad.q.extents[2] = 3; });
    refuses("q_descale: it is given for a bf16 tensor", [](auto& bad) { bad.q_descale = bad.k_descale; });
    refuses("sin: R / 2 is 8; it must be 32", [](auto& bad) { bad.rotary.sin.extents[1] = 8; });
    refuses("cos: first + R is 72; the limit is 64", [](auto& bad) { bad.rotary.first = 8; });
    refuses("positions: the length is 2", [](auto& bad) { bad.rotary.positions.extents[1] = 2; });
}

}  // namespace
}  // namespace kittens::test

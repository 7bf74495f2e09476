// Each compiled attention kernel, whether or not the cost model would pick it, on fixed and on random problems.
#include <kittens/kernels/attn/host/check.cuh>
#include <kittens/kernels/attn/host/cost.cuh>
#include <kittens/kernels/attn/host/kernels.cuh>
#include <tests/kernels/attention_call.cuh>

namespace kittens::test {
namespace {

using PrebuiltAttention = device_test;
using LargePrebuiltAttention = device_test;
using kernels::attention_key;

std::vector<attention_key> prebuilt_keys() {
    std::vector<attention_key> all;
    for (const auto& one : kernels::attention_kernels()) {
        if (one.is_prebuilt) all.push_back(one.key);
    }
    return all;
}

attention_starter starter_of(const attention_key& key) {
    return [key](const attention_arguments& arguments, const call_options& options) -> status {
        kernels::attention_problem problem;
        KITTENS_TRY(kernels::check_attention(arguments, options, true, problem));
        if (!key.serves(problem.kind)) return {status_code::invalid_argument, "the call is of another kind"};
        return kernels::start_attention(problem, options, key.config, kernels::attention_kernels().find(key)->kernel);
    };
}

testing::Message describe(const attention_key& kernel) {
    return testing::Message() << kernels::source_of(kernel).substr(kernels::source_of(kernel).find("attention_config"),
                                                                   110);
}

/// A kernel that takes both types of query, or both paged and unpaged keys, gets each by turns.
attention_case case_for(const attention_key& kernel, uint64_t turn) {
    const bool widens = kernels::widens(kernel.kind);
    return {.dim = kernel.config.head_dim,
            .type = widens && turn % 2 == 0 ? dtype::fp16 : kernel.kind.q,
            .value_dim = kernel.config.value_dim,
            .page_size = widens || (kernel.kind.paged && turn % 2 == 1) ? 32 : 0,
            .fp8_cache = widens};
}

// One worker takes two tiles, so that its rings wrap and one tile leaves during the next.
TEST_F(PrebuiltAttention, EachIsRightOnRaggedTiles) {
    ASSERT_FALSE(prebuilt_keys().empty());
    for (const attention_key& kernel : prebuilt_keys()) {
        const attention_config config = kernel.config;
        attention_case size = case_for(kernel, 1);
        size.queries = config.tile_q * config.cluster + 5;
        size.keys = (config.stages / 4 + 1) * config.tile_k + 9;
        size.causal = true;
        if (kernel.changes_scores) size.softcap = 4, size.alibi = slopes_for::each_head;
        attention_call call(normal_inputs(size));
        call.starter = starter_of(kernel);
        EXPECT_TRUE(call.runs_right({.max_sms = config.cluster})) << " on " << describe(kernel);
    }
}

TEST_F(LargePrebuiltAttention, EachLooksUpExactly) {
    for (const attention_key& kernel : prebuilt_keys()) {
        attention_case size = case_for(kernel, 0);
        size.queries = simulated ? 70 : 700;
        size.keys = simulated ? 300 : 1500;
        size.heads = simulated ? 2 : 4;
        EXPECT_TRUE(looks_up_exactly(size, simulated ? 2 : 6, starter_of(kernel))) << " on " << describe(kernel);
    }
}

class random_attention {
public:
    explicit random_attention(uint64_t seed) : random_(seed) {}

    attention_case draw_case(const attention_key& kernel) {
        attention_case size = case_for(kernel, random_.bits());
        const bool paged = size.page_size > 0;
        const int step = kernel.kind.kv == dtype::e4m3 ? 16 : 8;
        if (one_in(3)) size.dim = step * random_.integer(1, kernel.config.head_dim / step);
        if (one_in(3)) size.value_dim = step * random_.integer(1, kernel.config.value_dim / step);
        size.kv_heads = random_.integer(1, 2);
        size.heads = size.kv_heads * random_.integer(1, paged ? 5 : 3);
        size.causal = one_in(2);
        if (one_in(3)) size.window.left = draw_length(300);
        if (one_in(3)) size.window.right = draw_length(150);
        size.sinks = one_in(4);
        if (kernel.changes_scores && one_in(2)) size.softcap = random_.integer(1, 8);
        if (kernel.changes_scores) size.alibi = static_cast<slopes_for>(random_.integer(0, 2));
        if (paged) size.page_size = random_.integer(1, 3) << random_.integer(0, 7);

        const bool decodes = one_in(2);
        const auto draw_lengths = [&] {
            return sequence_lengths{draw_length(decodes ? 4 : paged ? 70 : 260), draw_length(decodes ? 1200 : 400)};
        };
        const sequence_lengths same = draw_lengths();
        size.batch = random_.integer(1, 2), size.queries = std::max(same.queries, 1), size.keys = same.keys;
        if (kernel.config.cluster == 1 && !one_in(3)) {
            size.lengths.resize(random_.integer(1, 4));
            std::ranges::generate(size.lengths, draw_lengths);
        }
        return size;
    }

    attention_layouts draw_layouts(const attention_case& size) {
        const size_t query_rank = size.q_extents().size(), key_rank = size.page_size > 0 ? 4 : size.k_extents().size();
        return {draw_layout(query_rank, true), draw_layout(key_rank, true),        draw_layout(key_rank, true),
                draw_layout(query_rank, true), draw_layout(query_rank - 1, false), {.padding = random_.integer(0, 1)}};
    }

    int draw_workers() { return random_.integer(0, 3); }

private:
    bool one_in(int count) { return random_.integer(1, count) == 1; }

    /// Often 0, 1 or next to a multiple of 64.
    int draw_length(int most) {
        const int any = random_.integer(0, most);
        if (one_in(8)) return any % 2;
        return one_in(3) && any >= 64 ? any / 64 * 64 + random_.integer(-1, 1) : any;
    }

    layout draw_layout(size_t rank, bool has_rows) {
        const int unit = has_rows ? 16 : 1;
        layout place{std::vector<int>(rank), unit, unit * random_.integer(0, 2), random_.integer(0, 1),
                     unit * random_.integer(0, 2)};
        std::iota(place.order.begin(), place.order.end(), 0);
        for (int axis = static_cast<int>(rank) - (has_rows ? 2 : 1); axis > 0; --axis) {
            std::swap(place.order[axis], place.order[random_.integer(0, axis)]);
        }
        return place;
    }

    random_stream random_;
};

// Each kernel in turn takes a problem that was drawn for it, and in every other round the cost model chooses instead.
TEST_F(LargePrebuiltAttention, RandomLengthsStridesMasksAndPageTables) {
    const std::vector<attention_key> kernels = prebuilt_keys();
    const size_t rounds = simulated ? 2 : 7;
    for (size_t seed = 0; seed < rounds * kernels.size() && !HasFailure(); ++seed) {
        const attention_key& kernel = kernels[seed % kernels.size()];
        const bool chosen_by_cost = seed / kernels.size() % 2 == 1;
        random_attention random(seed);
        const attention_case size = random.draw_case(kernel);
        attention_call call(normal_inputs(size, seed), random.draw_layouts(size));
        if (!chosen_by_cost) call.starter = starter_of(kernel);
        EXPECT_TRUE(call.runs_right({.max_sms = random.draw_workers() * kernel.config.cluster}))
            << ", seed " << seed << (chosen_by_cost ? ", drawn for " : ", on ") << describe(kernel);
    }
}

// No prebuilt kernel has these dimensions.
TEST_F(LargePrebuiltAttention, PrepareCompilesABetterKernelThatTheCallThenTakes) {
    const int length = simulated ? 70 : 2048;
    attention_call call(
        normal_inputs({.queries = length, .keys = length, .heads = simulated ? 1 : 32, .dim = 64, .value_dim = 256}));
    attention_arguments without_data = call.arguments();
    without_data.q.data = nullptr;
    ASSERT_TRUE(succeeded(prepare(without_data)));
    kernels::attention_problem problem;
    ASSERT_TRUE(succeeded(kernels::check_attention(call.arguments(), {}, true, problem)));
    EXPECT_EQ(kernels::choose_kernel(problem, false).key.config.head_dim, simulated ? 256 : 64);
    EXPECT_TRUE(call.runs_right());
    without_data.q.extents[3] = 60;
    EXPECT_TRUE(refused(prepare(without_data), "q: the head dimension is 60"));
}

// Three consumers suit a head of 64, but leave no registers for a converter.
TEST_F(LargePrebuiltAttention, PrepareKeepsAConverterForPrefillOverAnFp8Cache) {
    const int length = simulated ? 192 : 1536;
    const attention_call call(normal_inputs({.queries = length,
                                             .keys = length,
                                             .heads = simulated ? 8 : 66,
                                             .dim = 64,
                                             .page_size = 64,
                                             .fp8_cache = true}));
    ASSERT_TRUE(succeeded(prepare(call.arguments())));
    kernels::attention_problem problem;
    ASSERT_TRUE(succeeded(kernels::check_attention(call.arguments(), {}, false, problem)));
    const attention_key& chosen = kernels::choose_kernel(problem, false).key;
    EXPECT_TRUE(kernels::has_converter(chosen.config, chosen.kind)) << describe(chosen);
    const auto cycles_with = [&](attention_config config) {
        return kernels::best_strategy(problem, config, false).cycles;
    };
    EXPECT_LT(cycles_with(chosen.config), cycles_with({.head_dim = 64, .tile_q = 192, .tile_k = 96}));
}

}  // namespace
}  // namespace kittens::test

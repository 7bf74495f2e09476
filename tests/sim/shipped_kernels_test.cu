// The shipped kernels on the simulator: no report and the same bits under any seed, and soon enough to be of use.
#include <kernels/attn/attention.cuh>
#include <kernels/gemm/gemm.cuh>
#include <kittens/base/math.cuh>
#include <tests/sim/stopwatch.cuh>
#include <tests/support/device_buffer.cuh>
#include <tests/support/device_test.cuh>
#include <tests/support/values.cuh>

#include <algorithm>

namespace kittens::test {
namespace {

struct gemm_call {
    int m, n, k, max_sms = 0;
    int k_blocks = ceil_div(k, 128), n_blocks = ceil_div(n, 128);
    device_buffer<e4m3> a{random_integers<e4m3>(m * k, 1)}, b{random_integers<e4m3>(n * k, 2)};
    device_buffer<float> a_scale{random_normal(m * k_blocks, 3)}, b_scale{random_normal(n_blocks * k_blocks, 4)};
    device_buffer<bf16> out{static_cast<size_t>(m) * n};

    status run() const {
        return gemm({.a = packed_view(a.data(), {m, k}),
                     .b = packed_view(b.data(), {n, k}),
                     .d = packed_view(out.data(), {m, n}),
                     .a_scale = packed_view(a_scale.data(), {m, k_blocks}),
                     .b_scale = packed_view(b_scale.data(), {n_blocks, k_blocks})},
                    {.max_sms = max_sms});
    }
};

/// One head.
struct attention_call {
    int queries, keys, dim;
    bool causal;
    int max_sms = 0;
    device_buffer<bf16> q{random_normal<bf16>(queries * dim, 1)};
    device_buffer<bf16> k{random_normal<bf16>(keys * dim, 2)}, v{random_normal<bf16>(keys * dim, 3)};
    device_buffer<bf16> out{static_cast<size_t>(queries) * dim};
    device_buffer<float> lse{static_cast<size_t>(queries)};

    status run() const {
        attention_arguments arguments;
        arguments.q = packed_view(q.data(), {1, queries, 1, dim});
        arguments.k = packed_view(k.data(), {1, keys, 1, dim});
        arguments.v = packed_view(v.data(), {1, keys, 1, dim});
        arguments.o = packed_view(out.data(), {1, queries, 1, dim});
        arguments.lse = packed_view(lse.data(), {1, 1, queries});
        arguments.causal = causal;
        return attention(arguments, {.max_sms = max_sms});
    }
};

template <class Call>
void expect_the_same_under_100_seeds(Call call) {
    const uint64_t original_seed = sim::seed();
    std::vector<float> first;
    for (int seed = 1; seed <= 100 && !testing::Test::HasFailure(); ++seed) {
        sim::set_seed(seed);
        call.out.fill_with_nan();
        EXPECT_TRUE(completed(call.run()));
        const std::vector<float> result = converted<float>(call.out.download());
        if (seed == 1) first = result;
        // A NaN, from an element that was not written or from poison, is not equal to itself either.
        EXPECT_TRUE(std::equal(result.begin(), result.end(), first.begin())) << "under seed " << seed;
    }
    sim::set_seed(original_seed);
}

// One or two SMs take all of the tiles, so that rings wrap and tiles follow each other.
TEST(NoReportUnderAnySeed, GemmInClusters) { expect_the_same_under_100_seeds(gemm_call{250, 512, 384, 2}); }
TEST(NoReportUnderAnySeed, GemmInSingleBlocks) { expect_the_same_under_100_seeds(gemm_call{128, 344, 384, 1}); }
TEST(NoReportUnderAnySeed, GemmWithOddRows) { expect_the_same_under_100_seeds(gemm_call{70, 63, 640, 1}); }
TEST(NoReportUnderAnySeed, Attention64) { expect_the_same_under_100_seeds(attention_call{380, 300, 64, false, 1}); }
TEST(NoReportUnderAnySeed, Attention64Causal) {
    expect_the_same_under_100_seeds(attention_call{250, 400, 64, true, 1});
}
TEST(NoReportUnderAnySeed, Attention128) { expect_the_same_under_100_seeds(attention_call{200, 200, 128, false, 1}); }
TEST(NoReportUnderAnySeed, Attention128OnTwoSms) {
    expect_the_same_under_100_seeds(attention_call{500, 200, 128, false, 2});
}
TEST(NoReportUnderAnySeed, Attention128Causal) {
    expect_the_same_under_100_seeds(attention_call{300, 200, 128, true, 1});
}
TEST(NoReportUnderAnySeed, Attention256) { expect_the_same_under_100_seeds(attention_call{130, 130, 256, false, 1}); }
TEST(NoReportUnderAnySeed, Attention256Causal) {
    expect_the_same_under_100_seeds(attention_call{130, 130, 256, true, 1});
}

template <class Call>
double seconds_for(const char* what, const Call& call) {
    const double seconds = processor_seconds([&] { EXPECT_TRUE(completed(call.run())); });
    printf("%s: %.2f s\n", what, seconds);
    return seconds;
}

TEST(SimulatorSpeed, GemmTakesUnderTwoSecondsAndGrowsLinearly) {
    const double small = seconds_for("512 x 512 x 512", gemm_call{512, 512, 512});
    EXPECT_LT(small, 2);
    EXPECT_LT(seconds_for("1024 x 1024 x 1024", gemm_call{1024, 1024, 1024}), 2 * 8 * small);
}

TEST(SimulatorSpeed, AttentionTakesUnderTwoSecondsAndGrowsLinearly) {
    const double small = seconds_for("length 1024", attention_call{1024, 1024, 128, false});
    EXPECT_LT(small, 2);
    EXPECT_LT(seconds_for("length 2048", attention_call{2048, 2048, 128, false}), 2 * 4 * small);
}

}  // namespace
}  // namespace kittens::test

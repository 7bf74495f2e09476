// The shipped kernels on the simulator: no report and the same bits under any seed, and soon enough to be of use.
#include <kittens/base/math.cuh>
#include <kittens/kernels/gemm/gemm.cuh>
#include <tests/kernels/attention_call.cuh>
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

void expect_the_same_under_100_seeds(const std::function<std::vector<float>()>& run) {
    const uint64_t original_seed = sim::seed();
    std::vector<float> first;
    for (int seed = 1; seed <= 100 && !testing::Test::HasFailure(); ++seed) {
        sim::set_seed(seed);
        const std::vector<float> result = run();
        if (seed == 1) first = result;
        // A NaN, from an element that was not written or from poison, is not equal to itself either.
        EXPECT_TRUE(std::equal(result.begin(), result.end(), first.begin())) << "under seed " << seed;
    }
    sim::set_seed(original_seed);
}

void expect_the_same_under_100_seeds(gemm_call call) {
    expect_the_same_under_100_seeds([&] {
        call.out.fill_with_nan();
        EXPECT_TRUE(completed(call.run()));
        return converted<float>(call.out.download());
    });
}

void expect_the_same_under_100_seeds(const attention_case& size, int max_sms) {
    attention_call call(normal_inputs(size));
    expect_the_same_under_100_seeds([&] {
        call.clear_outputs();
        EXPECT_TRUE(completed(call.start({.max_sms = max_sms})));
        return call.o.download().values;
    });
    EXPECT_TRUE(call.is_right());
}

// One or two SMs take all of the tiles, so that rings wrap and tiles follow each other.
TEST(NoReportUnderAnySeed, GemmInClusters) { expect_the_same_under_100_seeds(gemm_call{250, 512, 384, 2}); }
TEST(NoReportUnderAnySeed, GemmInSingleBlocks) { expect_the_same_under_100_seeds(gemm_call{128, 344, 384, 1}); }
TEST(NoReportUnderAnySeed, GemmWithOddRows) { expect_the_same_under_100_seeds(gemm_call{70, 63, 640, 1}); }
TEST(NoReportUnderAnySeed, Attention64) {
    expect_the_same_under_100_seeds({.queries = 380, .keys = 300, .dim = 64}, 1);
}
TEST(NoReportUnderAnySeed, Attention64Causal) {
    expect_the_same_under_100_seeds({.queries = 250, .keys = 400, .dim = 64, .causal = true}, 1);
}
TEST(NoReportUnderAnySeed, Attention128) {
    expect_the_same_under_100_seeds({.queries = 200, .keys = 200, .dim = 128}, 1);
}
TEST(NoReportUnderAnySeed, Attention128OnTwoSms) {
    expect_the_same_under_100_seeds({.queries = 500, .keys = 200, .dim = 128}, 2);
}
TEST(NoReportUnderAnySeed, Attention128Causal) {
    expect_the_same_under_100_seeds({.queries = 300, .keys = 200, .dim = 128, .causal = true}, 1);
}
TEST(NoReportUnderAnySeed, Attention256) {
    expect_the_same_under_100_seeds({.queries = 130, .keys = 130, .dim = 256}, 1);
}
TEST(NoReportUnderAnySeed, Attention256Causal) {
    expect_the_same_under_100_seeds({.queries = 130, .keys = 130, .dim = 256, .causal = true}, 1);
}

TEST(NoReportUnderAnySeed, PackedAttention) {
    expect_the_same_under_100_seeds({.dim = 64, .softcap = 5, .lengths = {{9, 130}, {0, 3}, {5, 0}, {70, 20}}}, 2);
}
TEST(NoReportUnderAnySeed, Fp8Attention) {
    expect_the_same_under_100_seeds({.queries = 9, .keys = 130, .heads = 2, .dim = 64, .type = dtype::e4m3}, 1);
}
TEST(NoReportUnderAnySeed, PagedAttentionInParts) {
    expect_the_same_under_100_seeds({.heads = 2, .dim = 64, .lengths = {{1, 520}, {1, 0}}, .page_size = 4}, 3);
}
TEST(NoReportUnderAnySeed, PagedPrefill) {
    expect_the_same_under_100_seeds({.heads = 2, .dim = 64, .lengths = {{64, 130}, {60, 9}}, .page_size = 16}, 1);
}
TEST(NoReportUnderAnySeed, PagedAttentionFromFp8) {
    expect_the_same_under_100_seeds({.dim = 64, .lengths = {{1, 260}, {2, 9}}, .page_size = 16, .fp8_cache = true}, 1);
}

/// The report once one entry of a table has been overwritten.
template <class T>
status report_with(const attention_case& size, tensor attention_arguments::*table, int index, T value) {
    const attention_call call(normal_inputs(size));
    static_cast<T*>((call.arguments().*table).data)[index] = value;
    KITTENS_TRY(call.start({}));
    return synchronize();
}

TEST(DeviceSideValues, ThatAttentionCannotUseAreReported) {
    using all = attention_arguments;
    const attention_case packed{.dim = 64, .lengths = {{5, 9}, {2, 3}}};
    const attention_case paged{.queries = 1, .keys = 9, .dim = 64, .page_size = 4, .fp8_cache = true};
    const auto reports = [](const status& result, const char* text) {
        return refused(result, text, status_code::kernel_fault);
    };
    EXPECT_TRUE(reports(report_with(packed, &all::cu_seqlens_q, 0, 6), "cu_seqlens is 6"));
    EXPECT_TRUE(reports(report_with(packed, &all::cu_seqlens_k, 2, 13), "cu_seqlens is 13"));
    EXPECT_TRUE(reports(report_with(paged, &all::seq_lens, 0, -1), "seq_lens is -1"));
    EXPECT_TRUE(reports(report_with(paged, &all::seq_lens, 0, 17), "seq_lens is 17"));
    EXPECT_TRUE(reports(report_with(paged, &all::page_table, 2, 5), "page_table is 5"));
    EXPECT_TRUE(reports(report_with(paged, &all::k_descale, 0, -1.0f), "descale"));
}

double seconds_for(const char* what, const std::function<status()>& start) {
    const double seconds = processor_seconds([&] { EXPECT_TRUE(completed(start())); });
    printf("%s: %.2f s\n", what, seconds);
    return seconds;
}
double seconds_for(const char* what, const gemm_call& call) {
    return seconds_for(what, [&] { return call.run(); });
}
double seconds_for(const char* what, const attention_case& size) {
    const attention_call call(normal_inputs(size));
    return seconds_for(what, [&] { return call.start({}); });
}

TEST(SimulatorSpeed, GemmTakesUnderTwoSecondsAndGrowsLinearly) {
    const double small = seconds_for("512 x 512 x 512", gemm_call{512, 512, 512});
    EXPECT_LT(small, 2);
    EXPECT_LT(seconds_for("1024 x 1024 x 1024", gemm_call{1024, 1024, 1024}), 2 * 8 * small);
}

TEST(SimulatorSpeed, AttentionTakesUnderTwoSecondsAndGrowsLinearly) {
    const double small = seconds_for("length 1024", attention_case{.queries = 1024, .keys = 1024});
    EXPECT_LT(small, 2);
    EXPECT_LT(seconds_for("length 2048", attention_case{.queries = 2048, .keys = 2048}), 2 * 4 * small);
}

}  // namespace
}  // namespace kittens::test

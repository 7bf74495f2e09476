// The four groupings, in FP8 and BF16. Whatever no group covers is NaN in every input.
#include <tests/kernels/gemm_variant_call.cuh>
#include <tests/kernels/streams.cuh>

namespace kittens::test {
namespace {

class GroupedGemm : public device_test, public testing::WithParamInterface<dtype> {
protected:
    static gemm_variant in_groups(grouped_by groups, std::vector<int> sizes, int m = 0, int k = 144) {
        const scaled_by scales = groups == grouped_by::k_offsets ? scaled_by::fine : scaled_by::block;
        return {
            .m = m, .n = 136, .k = k, .a = GetParam(), .scales = scales, .groups = groups, .sizes = std::move(sizes)};
    }

    /// All the SMs choose narrow tiles, and one chooses wide ones that follow each other across groups.
    static void expect_right(const gemm_variant& variant) {
        for (const int max_sms : {0, 1}) EXPECT_TRUE(gives_right_result(variant, max_sms));
    }
};
using LargeGroupedGemm = GroupedGemm;

std::string name_of_inputs(const testing::TestParamInfo<dtype>& info) {
    return info.param == dtype::bf16 ? "Bf16" : "Fp8";
}
INSTANTIATE_TEST_SUITE_P(, GroupedGemm, testing::Values(dtype::e4m3, dtype::bf16), name_of_inputs);
INSTANTIATE_TEST_SUITE_P(, LargeGroupedGemm, testing::Values(dtype::e4m3, dtype::bf16), name_of_inputs);

TEST_P(GroupedGemm, ContiguousWithAnEmptyExpertAndTilesOfPadding) {
    gemm_variant variant = in_groups(grouped_by::m_indices, {128, 0, 129, 1}, 128 * 6 + 3);
    variant.lead = 128;
    expect_right(variant);
}

TEST_P(GroupedGemm, MaskedGroupsSmallerThanATileDoNotSpill) {
    gemm_variant variant = in_groups(grouped_by::masked_m, {0, 5, 24, 5, 24, 0}, 24);
    expect_right(variant);
    variant.d_layout = {.padding = 1};
    expect_right(variant);
}

TEST_P(GroupedGemm, MaskedGivesTheSameWhateverTheHint) {
    variant_call call(in_groups(grouped_by::masked_m, {32, 33, 0, 130}, 160));
    gemm_arguments arguments = call.arguments();
    for (const int expected_m : {0, 1, INT32_MAX}) {
        arguments.groups.expected_m = expected_m;
        call.clear_outputs();
        EXPECT_TRUE(call.ends_right(gemm(arguments, {.max_sms = 3})));
    }
}

TEST_P(GroupedGemm, RaggedNeighboursShareATile) {
    expect_right(in_groups(grouped_by::offsets, {1, 0, 63, 64, 65, 0, 0, 129, 3, 0}));
    expect_right(in_groups(grouped_by::offsets, {2, 1, 4}));
}

TEST_P(GroupedGemm, RaggedLeavesRowsOutsideItsGroupsAlone) {
    gemm_variant variant = in_groups(grouped_by::offsets, {70, 5}, 150);
    variant.lead = 3;
    expect_right(variant);
    variant.accumulate = true;
    expect_right(variant);
}

TEST_P(GroupedGemm, AlongKWithAnEmptyGroupAndAShortLastOne) {
    gemm_variant variant = in_groups(grouped_by::k_offsets, {128, 0, 256 + 40, 0}, 70);
    variant.d = dtype::fp32;
    variant.a_transposed = variant.b_transposed = GetParam() == dtype::bf16;
    expect_right(variant);
    variant.accumulate = true;
    expect_right(variant);
}

TEST_P(GroupedGemm, AlongKIgnoresWhatLiesOutsideItsGroups) {
    gemm_variant variant = in_groups(grouped_by::k_offsets, {0, 128}, 70, 400);
    variant.lead = 128;
    expect_right(variant);
    variant.scales = scaled_by::block;
    expect_right(variant);
}

using GemmAlongK = device_test;

TEST_F(GemmAlongK, SixteenBitGroupsStartAndEndAnywhere) {
    for (const int layouts : {0, 1, 2, 3}) {
        const gemm_variant variant{.m = 70,
                                   .n = 136,
                                   .k = 600,
                                   .a = dtype::bf16,
                                   .a_transposed = layouts % 2 == 1,
                                   .b_transposed = layouts / 2 == 1,
                                   .groups = grouped_by::k_offsets,
                                   .sizes = {197, 0, 1, 133, 64},
                                   .lead = 3};
        EXPECT_TRUE(gives_right_result(variant, layouts % 3));
    }
}

TEST_P(GroupedGemm, GathersWeighsAndScattersItsRows) {
    for (const grouped_by groups : {grouped_by::offsets, grouped_by::m_indices}) {
        gemm_variant variant = in_groups(groups, {70, 0, 131, 2});
        variant.gathers = variant.scatters = variant.weighs = true;
        expect_right(variant);
    }
}

TEST_P(GroupedGemm, EmptyWorkSucceeds) {
    using enum grouped_by;
    for (const grouped_by groups : {m_indices, masked_m, offsets, k_offsets}) {
        EXPECT_TRUE(gives_right_result(in_groups(groups, {0, 0}, 20)));
        EXPECT_TRUE(gives_right_result(in_groups(groups, {}, 20)));
        EXPECT_TRUE(gives_right_result(in_groups(groups, {0, 0}, 0)));
        EXPECT_TRUE(gives_right_result(in_groups(groups, {groups == k_offsets ? 0 : 7, 0}, 20, 0)));
    }
}

// The simulator has no graphs, so there the same arguments start again.
TEST_P(GroupedGemm, IsReplayedWithNewSizesOnTheDevice) {
    using enum grouped_by;
    const own_stream stream;
    for (const grouped_by groups : {m_indices, masked_m, offsets, k_offsets}) {
        const auto with_sizes = [&](std::vector<int> sizes, uint64_t seed) {
            gemm_variant variant = in_groups(groups, std::move(sizes), groups == masked_m ? 128 : 256, 256);
            variant.n = 24;
            variant.seed = seed;
            return variant;
        };
        variant_call call(with_sizes({0, 128, 0}, 1));
#ifdef KITTENS_SIMULATED
        const auto replay = [&] { return call.start({}); };
#else
        const captured_graph graph(stream.get(), [&] { EXPECT_TRUE(succeeded(call.start({stream.get()}))); });
        const auto replay = [&] {
            graph.replay(stream.get());
            return status{};
        };
#endif
        for (const gemm_variant& next :
             {with_sizes({128, 0, groups == k_offsets ? 128 : 37}, 2), with_sizes({0, 0, 0}, 3)}) {
            variant_call fresh(next);
            call.refill_from(fresh);
            EXPECT_TRUE(call.ends_right(replay(), stream.get()));
        }
    }
}

// The walk takes a tall group 2048 rows at a time.
TEST_P(LargeGroupedGemm, TallGroups) {
    using enum grouped_by;
    for (const grouped_by groups : {m_indices, masked_m, offsets}) {
        gemm_variant variant = in_groups(groups, {2048 + 130, 70}, 2200, 16);
        variant.n = 264;
        EXPECT_TRUE(gives_right_result(variant, 3));
    }
}

TEST_P(LargeGroupedGemm, ManyExperts) {
    if (simulated) GTEST_SKIP() << "skipped: too large for the simulator";
    random_stream random(1);
    std::vector<int> sizes(256);
    for (int& size : sizes) size = std::max(0, random.integer(-20, 70));
    for (const grouped_by groups : {grouped_by::m_indices, grouped_by::masked_m, grouped_by::offsets}) {
        EXPECT_TRUE(gives_right_result(in_groups(groups, sizes, 72)));
    }
}

}  // namespace
}  // namespace kittens::test

// Each compiled GEMM kernel, whether or not the cost model would pick it, on fixed and on random problems.
#include <kittens/kernels/gemm/host/check.cuh>
#include <kittens/kernels/gemm/host/prebuilt/candidate.cuh>
#include <tests/kernels/gemm_variant_call.cuh>

namespace kittens::test {
namespace {

class PrebuiltGemm : public device_test {
#ifdef KITTENS_SIMULATED
public:
    PrebuiltGemm() { sim::set_sm_count(8); }  // for the largest cluster
    ~PrebuiltGemm() override { sim::set_sm_count(sms_before_); }

private:
    const int sms_before_ = sim::sm_count();
#endif
};
using LargePrebuiltGemm = PrebuiltGemm;
using kernels::epilogue_choice;
using kernels::gemm_candidate;

/// A call of the kernel's kind that uses all of its epilogue. N is about `n`.
gemm_variant variant_for(const gemm_candidate& kernel, int m, int n, int k) {
    const gemm_kind kind = kernel.kind;
    gemm_variant v{.m = m, .n = n, .k = k, .a = kind.a, .b = kind.b, .d = kind.d};
    v.a_transposed = kind.a_transposed;
    v.b_transposed = kind.b_transposed;
    v.fast_accum = kind.summing == gemm_summing::direct;
    if (kind.summing == gemm_summing::fine) v.scales = scaled_by::fine;
    if (kind.summing < gemm_summing::block) v.scales = scaled_by::tensor;
    if (kernel.epilogue == epilogue_choice::standard) {
        if (v.scales == scaled_by::tensor) v.scales = scaled_by::row_and_column;
        v.bias = bias_for::each_group;
        v.residual = true;
    }
    if (kernel.epilogue == epilogue_choice::swiglu || kernel.epilogue == epilogue_choice::swiglu_requantize) {
        v.function = activation::swiglu;
        v.n = round_up(n, 256);
    }
    return v;
}

testing::AssertionResult kernel_is_right(const gemm_candidate& kernel, const gemm_variant& variant, int workers = 1) {
    const variant_call call(variant);
    const gemm_config config = kernel.config;
    kernels::gemm_problem problem;
    status started =
        kernels::check_gemm(call.arguments(), {.max_sms = workers * kernels::cluster_blocks(config)}, false, problem);
    if (started.ok() && (problem.kind != kernel.kind || problem.epilogue != kernel.epilogue)) {
        return testing::AssertionFailure() << variant << " is taken for " << kernels::kind_name(problem.kind).text;
    }
    if (started.ok()) started = kernel.start(problem);
    return call.ends_right(started) << " on " << kernels::kind_name(kernel.kind).text << ", tile " << config.tile_m
                                    << " x " << config.tile_n << ", " << config.stages << " stages, cluster "
                                    << config.cluster << ", split " << config.split << ", " << workers << " workers";
}

// One worker takes four tiles, so that its ring wraps and each tile leaves during the next.
TEST_F(PrebuiltGemm, EachIsRightOnRaggedTiles) {
    ASSERT_FALSE(kernels::prebuilt_gemms().empty());
    for (const gemm_candidate& kernel : kernels::prebuilt_gemms()) {
        const auto [tile_m, tile_n, stages, cluster, split] = kernel.config;
        const int step = 128 / static_cast<int>(size_of(kernel.kind.a));
        EXPECT_TRUE(kernel_is_right(
            kernel, variant_for(kernel, tile_m * cluster + 12, tile_n + 16, stages / 2 * split * step + 16)));
    }
}

// Fewer rows than a tile, a single step, and a result that is added by ordinary stores.
TEST_F(PrebuiltGemm, EachIsRightOnAFewRows) {
    for (const gemm_candidate& kernel : kernels::prebuilt_gemms()) {
        gemm_variant variant = variant_for(kernel, 5, kernel.config.tile_n + 3, 40);
        variant.accumulate = kernel.kind.d != dtype::e4m3;
        variant.d_layout = {};
        EXPECT_TRUE(kernel_is_right(kernel, variant));
    }
}

TEST_F(PrebuiltGemm, EachIsRightOnGroups) {
    for (const gemm_candidate& kernel : kernels::prebuilt_gemms()) {
        gemm_variant variant = variant_for(kernel, 40, 48, 144);
        const bool ragged = kernel.config.cluster == 1 && !kernel.kind.a_transposed;
        variant.groups = ragged ? grouped_by::offsets : grouped_by::k_offsets;
        variant.sizes = ragged ? std::vector{67, 0, 2} : std::vector{128, 0, 144};
        EXPECT_TRUE(kernel_is_right(kernel, variant));
    }
}

class random_problems {
public:
    explicit random_problems(uint64_t seed) : seed_(seed), random_(seed) {}

    const gemm_candidate& kernel() { return kernels::prebuilt_gemms()[below(std::ssize(kernels::prebuilt_gemms()))]; }
    int below(int64_t limit) { return random_.integer(0, static_cast<int>(limit) - 1); }

    gemm_variant variant(const gemm_candidate& kernel, int longest) {
        const int m = length(longest), n = length(longest), k = length(longest + 128);
        // A single row or column has several readings, which lead to other kernels.
        gemm_variant v = variant_for(kernel, std::max(m, 2), std::max(n, 2), k);
        v.seed = seed_;
        v.accumulate = v.d != dtype::e4m3 && below(3) == 0;
        v.transposed_d = below(5) == 0;
        v.row_major_scales = below(2) == 0;
        v.padding = 16 * below(3);
        if (below(3) == 0) v.d_layout = {.padding = below(3), .spare = below(3), .offset = below(2)};
        if (kernel.epilogue == epilogue_choice::standard) {
            v.bias = static_cast<bias_for>(below(3));
            v.function = static_cast<activation>(below(3));
            v.residual = v.bias == bias_for::none || below(2) == 0;
        }
        constexpr grouped_by keeping_rows[] = {grouped_by::nothing, grouped_by::batch, grouped_by::k_offsets};
        v.groups = kernel.config.cluster > 1 ? keeping_rows[below(3)] : static_cast<grouped_by>(below(6));
        if (v.a_transposed && v.groups == grouped_by::offsets) v.groups = grouped_by::m_indices;
        draw_groups(v, longest);
        return v;
    }

private:
    /// Half are within one of a multiple of 64.
    int length(int longest) { return below(2) == 0 ? 1 + below(longest) : 63 + 64 * below(longest / 64) + below(3); }

    void draw_groups(gemm_variant& v, int longest) {
        v.sizes.resize(1 + below(4));
        for (int& size : v.sizes) {
            if (below(4) == 0) continue;
            if (v.groups == grouped_by::masked_m) {
                size = below(v.m + 1);
            } else {
                size = v.groups == grouped_by::k_offsets ? 128 * (1 + below(2)) : length(longest / 2);
            }
        }
        v.lead = below(2) * (v.groups == grouped_by::offsets ? below(70) : 128);
        if (v.groups == grouped_by::k_offsets && below(2) == 0) {
            v.sizes.back() += 1 + below(127);
            v.k = 0;
        }
    }

    uint64_t seed_;
    random_stream random_;
};

/// Odd seeds run the kernel that they drew, and even ones leave the choice to the host call.
void check_random_problems(int first_seed, int count, int longest) {
    for (int seed = first_seed; seed < first_seed + count; ++seed) {
        random_problems random(seed);
        const gemm_candidate& kernel = random.kernel();
        const gemm_variant variant = random.variant(kernel, longest);
        const int workers = random.below(4);
        ASSERT_TRUE(seed % 2 == 1 ? kernel_is_right(kernel, variant, workers) : gives_right_result(variant, workers));
    }
}

TEST_F(PrebuiltGemm, RandomShapesStridesAndGroups) { check_random_problems(0, 40, 200); }
TEST_F(LargePrebuiltGemm, RandomShapesStridesAndGroups) { check_random_problems(1000, simulated ? 40 : 300, 400); }

}  // namespace
}  // namespace kittens::test

// Each compiled GEMM kernel, whether or not the cost model would pick it, on fixed and on random problems.
#include <kittens/kernels/gemm/host/check.cuh>
#include <kittens/kernels/gemm/host/plan.cuh>
#include <kittens/kernels/gemm/host/start.cuh>
#include <tests/kernels/gemm_variant_call.cuh>

#include <set>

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

using kernels::epilogue_reach;
using kernels::why_unsuited;
using gemm_entry = kernels::gemm_registry::entry;

std::vector<const gemm_entry*> prebuilt() {
    std::vector<const gemm_entry*> all;
    for (const gemm_entry& one : kernels::gemm_kernels()) {
        if (one.is_prebuilt) all.push_back(&one);
    }
    return all;
}

/// A call of the kernel's usual kind. N is about `n`.
gemm_variant variant_for(const kernels::gemm_key& key, int m, int n, int k) {
    const gemm_summing summing = key.kind.summing;
    gemm_variant v{.m = m, .n = n, .k = k, .a = key.kind.a, .b = key.kind.b};
    v.scales = summing == gemm_summing::fine    ? scaled_by::fine
               : summing == gemm_summing::block ? scaled_by::block
                                                : scaled_by::tensor;
    if (key.paired) v.function = activation::swiglu, v.n = round_up(n, 128);
    return v;
}

int step_of(const kernels::gemm_key& key) { return 128 / static_cast<int>(size_of(key.kind.a)); }

/// Starts the call on this kernel, with the workspace that it can use.
status start_on(const gemm_entry& kernel, variant_call& call, int workers, size_t& workspace_bytes,
                bool batch_invariant = false) {
    const gemm_config config = kernel.key.config;
    kernels::gemm_problem problem;
    KITTENS_TRY(
        kernels::check_gemm(call.arguments(), {.max_sms = workers * kernels::cluster_blocks(config)}, {}, problem));
    problem.batch_invariant = batch_invariant;
    if (!serves(kernel.key, kernels::exact_key(config, problem.kind, problem.pair_run > 0, problem.reach())) ||
        why_unsuited(config, problem) != nullptr) {
        return {status_code::invalid_argument, "it does not serve"};
    }
    problem.workspace_bytes = workspace_bytes = kernels::workspace_for(config, shares_of(config, problem));
    problem.workspace = call.with_workspace({}, workspace_bytes).workspace;
    return start_gemm(problem, kernel.key, kernel.kernel);
}

/// With `divides`, it also fails unless stream-K divides a tile.
testing::AssertionResult kernel_is_right(const gemm_entry& kernel, const gemm_variant& variant, int workers = 1,
                                         bool divides = false) {
    variant_call call(variant);
    size_t workspace_bytes = 0;
    testing::AssertionResult result = call.ends_right(start_on(kernel, call, workers, workspace_bytes));
    if (result && divides && workspace_bytes == 0) result = testing::AssertionFailure() << "no tile is divided";
    return result << " (" << variant << ") on " << kernels::source_of(kernel.key) << "with " << workers << " workers";
}

// One worker takes four tiles, so that its ring wraps and each tile leaves during the next.
TEST_F(PrebuiltGemm, EachIsRightOnRaggedTiles) {
    ASSERT_FALSE(prebuilt().empty());
    for (const gemm_entry* kernel : prebuilt()) {
        const gemm_config config = kernel->key.config;
        gemm_variant variant =
            variant_for(kernel->key, kernels::cluster_m(config) + 12, kernels::cluster_n(config) + 16,
                        config.stages / 2 * config.split * step_of(kernel->key) + 16);
        variant.constant_b = true;
        EXPECT_TRUE(kernel_is_right(*kernel, variant));
    }
}

// Fewer rows than a tile, a single step, all of the epilogue, and a result that is added by ordinary stores.
TEST_F(PrebuiltGemm, EachIsRightOnAFewRows) {
    for (const gemm_entry* kernel : prebuilt()) {
        gemm_variant variant = variant_for(kernel->key, 5, kernel->key.config.tile_n + 3, 40);
        variant.d = dtype::fp32, variant.accumulate = true, variant.d_layout = {.padding = 1};
        variant.bias = bias_for::all_groups;
        variant.residual = kernel->key.reach != epilogue_reach::linear;
        if (variant.residual && !kernel->key.paired) variant.function = activation::gelu;
        EXPECT_TRUE(kernel_is_right(*kernel, variant));
    }
}

TEST_F(PrebuiltGemm, EachIsRightOnGroups) {
    for (const gemm_entry* kernel : prebuilt()) {
        gemm_variant variant = variant_for(kernel->key, 40, 48, 144);
        const bool ragged = why_unsuited(kernel->key.config, kernels::grouping::ragged) == nullptr;
        variant.groups = ragged ? grouped_by::offsets : grouped_by::k_offsets;
        variant.sizes = ragged ? std::vector{67, 0, 2} : std::vector{128, 0, 144};
        variant.gathers = variant.scatters = variant.weighs = ragged;
        variant.d = dtype::fp16;
        EXPECT_TRUE(kernel_is_right(*kernel, variant));
    }
}

// Two tiles on three workers: each has one of its own, and the third takes the ends of both.
TEST_F(PrebuiltGemm, EachThatStreamsKIsRight) {
    for (const gemm_entry* kernel : prebuilt()) {
        const gemm_config config = kernel->key.config;
        if (config.stream_k == 0) continue;
        gemm_variant variant = variant_for(kernel->key, 9, kernels::cluster_n(config) + 8,
                                           6 * kernels::stream_k_overhead(config) * step_of(kernel->key) - 16);
        variant.bias = bias_for::all_groups;
        EXPECT_TRUE(kernel_is_right(*kernel, variant, 3, true));
    }
}

// This is what batch_invariant rests on.
TEST_F(PrebuiltGemm, AllThatServeACallWithoutSplittingKGiveTheSameBits) {
    const gemm_variant kinds[] = {{.a = dtype::bf16, .bias = bias_for::all_groups, .function = activation::gelu},
                                  {.scales = scaled_by::row_and_column, .fast_accum = true},
                                  {.scales = scaled_by::tensor},
                                  {},
                                  {.function = activation::swiglu}};
    for (gemm_variant variant : kinds) {
        variant.m = 9, variant.n = 128, variant.k = 384, variant.d = dtype::fp32;
        variant_call call(variant_inputs(variant).made_inexact());
        std::set<std::vector<std::vector<unsigned char>>> results;
        size_t unused = 0;
        for (const gemm_entry* kernel : prebuilt()) {
            if (start_on(*kernel, call, 1, unused, true).ok() && completed({})) results.insert(call.output_bits());
        }
        EXPECT_EQ(results.size(), 1) << variant;
    }
}

class random_problems {
public:
    explicit random_problems(uint64_t seed) : seed_(seed), random_(seed) {}

    const gemm_entry& kernel() { return *prebuilt()[below(std::ssize(prebuilt()))]; }
    int below(int64_t limit) { return random_.integer(0, static_cast<int>(limit) - 1); }

    /// Any call that the kernel serves.
    gemm_variant variant(const kernels::gemm_key& key, int longest) {
        const int m = length(longest), n = length(longest), k = length(longest + 128);
        // A single row or column has several readings, which lead to other kernels.
        gemm_variant v = variant_for(key, std::max(m, 2), std::max(n, 2), k);
        v.seed = seed_;
        draw_inputs(v, key);
        draw_groups(v, key.config, longest);
        draw_result(v, key);
        return v;
    }

private:
    /// Half are within one of a multiple of 64.
    int length(int longest) { return below(2) == 0 ? 1 + below(longest) : 63 + 64 * below(longest / 64) + below(3); }
    bool one_in(int count) { return below(count) == 0; }

    void draw_inputs(gemm_variant& v, const kernels::gemm_key& key) {
        const bool is_direct = key.kind.summing == gemm_summing::direct;
        const bool takes_any = key.inputs != kernels::input_reach::exact;
        if (takes_any && is_direct) v.a = v.b = std::array{dtype::bf16, dtype::fp16, dtype::e4m3}[below(3)];
        for (dtype* type : {&v.a, &v.b}) {
            if (takes_any && !is_direct && one_in(2)) *type = dtype::e5m2;
        }
        v.fast_accum = is_direct;
        v.a_transposed = size_of(v.a) == 2 && allows(transposes_a(key), true) && one_in(3);
        v.b_transposed = size_of(v.a) == 2 && allows(transposes_b(key), true) && one_in(2);
        if (one_in(2)) v.scales = static_cast<scaled_by>(below(std::max(static_cast<int>(v.scales), 2) + 1));
        v.row_major_scales = one_in(2), v.constant_b = one_in(2), v.padding = 16 * below(3);
    }

    void draw_groups(gemm_variant& v, gemm_config config, int longest) {
        using enum grouped_by;
        v.groups = static_cast<grouped_by>(below(6));
        const auto by = static_cast<kernels::grouping>(std::max(static_cast<int>(v.groups) - 1, 0));
        if (why_unsuited(config, by) != nullptr || (v.a_transposed && v.groups == offsets)) v.groups = nothing;
        const bool is_aligned = size_of(v.a) == 1;
        v.sizes.resize(1 + below(4));
        for (int& size : v.sizes) {
            if (one_in(4)) continue;
            size = v.groups == masked_m                  ? below(v.m + 1)
                   : v.groups == k_offsets && is_aligned ? 128 * (1 + below(2))
                                                         : length(longest / 2);
        }
        v.lead = below(2) * (v.groups == offsets || (v.groups == k_offsets && !is_aligned) ? below(70) : 128);
        if (v.groups == k_offsets && one_in(2)) v.sizes.back() += 1 + below(127), v.k = 0;
    }

    void draw_result(gemm_variant& v, const kernels::gemm_key& key) {
        v.d = static_cast<dtype>(1 + below(key.reach == epilogue_reach::requantizing ? 4 : 3));
        const bool is_wide = v.d != dtype::e4m3, is_nonlinear = key.reach != epilogue_reach::linear;
        v.accumulate = is_wide && one_in(3);
        v.transposed_d = one_in(5);
        if (one_in(3)) v.d_layout = {.padding = below(3), .spare = below(3), .offset = below(2)};
        v.bias = static_cast<bias_for>(below(3)), v.bias_type = static_cast<dtype>(below(4));
        v.gate_then_up = key.paired && one_in(2);
        if (is_nonlinear && !key.paired) v.function = static_cast<activation>(below(3));
        if (!v.stacks_d())
            v.gathers = !v.a_transposed && one_in(2), v.scatters = is_wide && one_in(3), v.weighs = one_in(3);
        v.residual = is_nonlinear && is_wide && !v.scatters && !v.weighs && one_in(2);
    }

    uint64_t seed_;
    random_stream random_;
};

/// Odd seeds run the kernel that they drew, and even ones leave the choice to the host call.
void check_random_problems(int first_seed, int count, int longest) {
    for (int seed = first_seed; seed < first_seed + count; ++seed) {
        random_problems random(seed);
        const gemm_entry& kernel = random.kernel();
        const gemm_variant variant = random.variant(kernel.key, longest);
        const int workers = random.below(4);
        ASSERT_TRUE(seed % 2 == 1 ? kernel_is_right(kernel, variant, workers) : gives_right_result(variant, workers));
    }
}

/// Overwrites about half of a table with values near its range and far from it.
void scramble(device_tensor& table, int range, bool keeps_distinct, random_problems& random) {
    std::vector<unsigned char> bytes = table.storage().download();
    for (size_t at = 0; at < bytes.size(); at += sizeof(int)) {
        const int far[] = {INT32_MIN, -1, -2, range + 3, range + 131, INT32_MAX};
        const int value = keeps_distinct || random.below(2) == 0 ? far[random.below(6)] : random.below(range + 2);
        if (random.below(2) == 0) memcpy(&bytes[at], &value, sizeof(int));
    }
    table.storage().upload(bytes);
}

// The tensors' guard bands show a stray write. A stray read needs AddressSanitizer, or memcheck.
TEST_F(PrebuiltGemm, EndsWithinItsTensorsWhateverTheTablesHold) {
#ifdef KITTENS_CHECKED
    GTEST_SKIP() << "skipped: a checked build reports such tables";
#endif
    for (int seed = 0; seed < (simulated ? 40 : 120); ++seed) {
        random_problems random(seed);
        const gemm_entry& kernel = random.kernel();
        const gemm_variant variant = random.variant(kernel.key, 130);
        variant_call call(variant);
        const gemm_arguments& given = call.arguments();
        const int64_t range =
            variant.groups == grouped_by::k_offsets ? given.a.extents[1] : given.d.extents[given.d.rank - 2];
        for (device_tensor* input : call.inputs()) {
            if (input->view().type != dtype::int32) continue;
            const bool picks_groups = input->view().data == given.groups.m_indices.data;
            // Two rows that go to one would be the caller's race.
            scramble(*input, picks_groups ? 4 : static_cast<int>(range), input->view().data == given.d_rows.data,
                     random);
        }
        size_t unused = 0;
        [[maybe_unused]] const requirements_off quiet;
        ASSERT_TRUE(completed(start_on(kernel, call, random.below(3), unused))) << variant;
        for (device_tensor* output : call.outputs()) output->download();
    }
}

TEST_F(PrebuiltGemm, RandomShapesStridesAndGroups) { check_random_problems(0, 40, 200); }
TEST_F(LargePrebuiltGemm, RandomShapesStridesAndGroups) { check_random_problems(1000, simulated ? 12 : 300, 400); }

}  // namespace
}  // namespace kittens::test

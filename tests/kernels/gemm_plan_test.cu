// What the cost model chooses on an H100, and the storage that its choices rest on.
#include <kittens/kernels/gemm/device/kernel.cuh>
#include <kittens/kernels/gemm/host/cost.cuh>
#include <kittens/kernels/gemm/host/plan.cuh>
#include <tests/support/kernels.cuh>

#include <functional>
#include <future>

namespace kittens::test {
namespace {

constexpr gemm_kind sixteen_bit{dtype::bf16, dtype::bf16, dtype::bf16, gemm_summing::direct}, block_scaled{};

// If half a tile's results did not fit beside the stages, the consumers would wait for the store warps in every tile.
using widest = kernels::gemm_kernel<kernels::exact_key({128, 256, 4, 2}, block_scaled)>;
static_assert(widest::stages == 4 && (widest::format::piece<bf16> == 128 || detail::for_racecheck));

kernels::gemm_problem on_h100(gemm_kind kind, int m, int n, int k) {
    kernels::gemm_problem problem;
    problem.kind = kind, problem.m = problem.expected_m = m, problem.n = n, problem.k = k;
    problem.where = {.sms = 132, .capacity = {132, {0, 132, 66, 0, 30, 0, 0, 0, 14}}};
    problem.workspace_bytes = SIZE_MAX;
    return problem;
}

/// In the order of `gemm_config`.
std::vector<int> choice(const kernels::gemm_problem& problem) {
    return kernels::values_of(kernels::choose_plan(problem).key.config);
}

TEST(GemmPlan, PinsTheCostModelsChoices) {
    EXPECT_EQ(choice(on_h100(sixteen_bit, 4096, 4096, 4096)), (std::vector{128, 256, 4, 2, 1, 0, 0}));
    EXPECT_EQ(choice(on_h100(sixteen_bit, 1024, 6144, 4096)), (std::vector{128, 192, 5, 1, 1, 0, 0}));
    EXPECT_EQ(choice(on_h100(sixteen_bit, 320, 8192, 2048)), (std::vector{160, 128, 6, 1, 1, 1, 0}));
    EXPECT_EQ(choice(on_h100(sixteen_bit, 16, 4096, 14336)), (std::vector{16, 64, 10, 1, 2, 1, 0}));
    EXPECT_EQ(choice(on_h100(block_scaled, 4096, 7168, 2048)), (std::vector{128, 256, 4, 2, 1, 0, 0}));
    EXPECT_EQ(choice(on_h100(block_scaled, 128, 4096, 14336)), (std::vector{64, 64, 12, 2, 1, 0, 0}));
}

TEST(GemmPlan, ALongGemmInAChainTakesWholeSms) {
    kernels::gemm_problem problem = on_h100(sixteen_bit, 1, 4096, 14336);
    EXPECT_TRUE(kernels::takes_half(kernels::choose_plan(problem).key.config, sixteen_bit));
    problem.constant_b = true;
    EXPECT_FALSE(kernels::takes_half(kernels::choose_plan(problem).key.config, sixteen_bit));
}

TEST(GemmPlan, DividesKOnlyWhereItMay) {
    kernels::gemm_problem problem = on_h100(sixteen_bit, 320, 4096, 14336);
    const auto divides = [&] { return choice(problem)[4] > 1 || choice(problem)[6] != 0; };
    EXPECT_TRUE(divides());
    problem.batch_invariant = true;
    EXPECT_FALSE(divides());
}

TEST(GemmPlan, ARememberedPlanIsWhatANewThreadWouldChoose) {
    const std::function<void(kernels::gemm_problem&)> changes[] = {
        [](auto& one) { one.m = one.expected_m = 16; },
        [](auto& one) { one.n = 512; },
        [](auto& one) { one.k = 128; },
        [](auto& one) { one.groups = 64; },
        [](auto& one) { one.kind = block_scaled; },
        [](auto& one) { one.kind.a_transposed = true; },
        [](auto& one) { one.by = kernels::grouping::contiguous; },
        [](auto& one) { one.pair_run = 128; },
        [](auto& one) { one.kind.d = dtype::e4m3; },
        [](auto& one) { one.batch_invariant = true; },
        [](auto& one) { one.workspace_bytes = 0; },
        [](auto& one) { one.where.sms = 5; }};
    const kernels::gemm_problem first = on_h100(sixteen_bit, 320, 4096, 14336);
    for (const auto& change : changes) {
        SCOPED_TRACE(&change - changes);
        kernels::gemm_problem changed = first;
        change(changed);
        const std::vector<int> before = choice(first), fresh = std::async(std::launch::async, choice, changed).get();
        EXPECT_NE(fresh, before);
        EXPECT_EQ(choice(changed), fresh);
    }
}

}  // namespace
}  // namespace kittens::test

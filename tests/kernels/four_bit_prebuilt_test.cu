// Each compiled 4-bit kernel, whether or not the cost model would pick it.
#include <kittens/kernels/gemm/four_bit/host/plan.cuh>
#include <kittens/kernels/gemm/four_bit/host/start.cuh>
#include <tests/kernels/four_bit_call.cuh>

namespace kittens::test {
namespace {

class PrebuiltFourBit : public device_test {
protected:
    using entry = kernels::four_bit_registry::entry;

    /// Calls `check(kernel, weights)` for each split of each kernel, each time with another kind of weights.
    template <class Check>
    static void for_each_kernel(int turn, Check&& check) {
        const weight_case kinds[] = {{.span = 32, .has_zero = true}, mxfp4_case, {.span = 0}};
        for (entry kernel : kernels::four_bit_kernels()) {
            for (; kernel.is_prebuilt && kernel.key.config.split > 0; --kernel.key.config.split) {
                SCOPED_TRACE(source_of(kernel.key));
                const auto has_loop = [&](weight_format format) {
                    return kernel.key.main_loops &
                           (kernels::main_loop_for(dtype::bf16, format) | kernels::main_loop_for(dtype::fp16, format));
                };
                while (has_loop(kinds[turn % 3].format) == 0) ++turn;
                check(kernel, kinds[turn++ % 3]);
            }
        }
    }

    /// `workspace_bytes` tells whether stream-K divided a tile.
    testing::AssertionResult is_right(const entry& kernel, gemm_variant variant, weight_case kind, int workers) {
        if (kernel.key.paired) variant.function = activation::swiglu, variant.n = round_up(variant.n, 128);
        if ((kernel.key.main_loops & kernels::main_loop_for(variant.a, kind.format)) == 0) {
            variant.a = variant.a == dtype::bf16 ? dtype::fp16 : dtype::bf16;
        }
        four_bit_call call(variant, kind);
        const gemm_config config = as_gemm(kernel.key).config;
        kernels::four_bit_problem problem;
        const status checked =
            check_four_bit(call.arguments(), {.max_sms = workers * kernels::cluster_blocks(config)}, {}, problem);
        if (!checked.ok()) return succeeded(checked);
        workspace_bytes =
            kernels::workspace_for(config, shares_of(config, in_steps_of(kernel.key.config, problem.gemm)));
        problem.gemm.workspace_bytes = workspace_bytes;
        problem.gemm.workspace = call.plain.with_workspace({}, workspace_bytes).workspace;
        return call.ends_right(start_four_bit(problem, kernel.key, kernel.kernel));
    }

    size_t workspace_bytes = 0;

#ifdef KITTENS_SIMULATED
public:
    PrebuiltFourBit() { sim::set_sm_count(8); }  // for the largest cluster
    ~PrebuiltFourBit() override { sim::set_sm_count(sms_before_); }

private:
    const int sms_before_ = sim::sm_count();
#endif
};

// One worker takes four tiles, so that its ring wraps. K ends within a block, and within a step.
TEST_F(PrebuiltFourBit, EachIsRightOnRaggedTiles) {
    for_each_kernel(0, [&](const entry& kernel, weight_case kind) {
        const kernels::four_bit_config config = kernel.key.config;
        const gemm_variant variant{.m = config.tile_m + 3,
                                   .n = config.tile_n * config.cluster + 8,
                                   .k = (config.stages + 2) / 3 * config.split * scheduled_step(config) + 32,
                                   .a = dtype::bf16,
                                   .d = kernel.key.requantizes && config.split == 1 ? dtype::e4m3 : dtype::bf16,
                                   .constant_b = true};
        EXPECT_TRUE(is_right(kernel, variant, kind, 1));
    });
}

// A split has blocks with no share of K.
TEST_F(PrebuiltFourBit, EachIsRightOnGatheredGroupsWithAShortK) {
    for_each_kernel(1, [&](const entry& kernel, weight_case kind) {
        const gemm_variant variant{.n = 136,
                                   .k = 96,
                                   .a = dtype::fp16,
                                   .d = dtype::fp32,
                                   .groups = grouped_by::offsets,
                                   .sizes = {17, 0, 2},
                                   .lead = 1,
                                   .bias = bias_for::each_group,
                                   .function = activation::silu,
                                   .residual = true,
                                   .gathers = true};
        EXPECT_TRUE(is_right(kernel, variant, kind, 2));
    });
}

TEST_F(PrebuiltFourBit, EachWithStreamKDividesATile) {
    for_each_kernel(2, [&](const entry& kernel, weight_case kind) {
        const kernels::four_bit_config config = kernel.key.config;
        if (config.stream_k == 0 || config.split > 2) return;
        const int steps = 3 * in_steps_of(config, {}).step_overhead + 1;
        const gemm_variant variant{.m = 5,
                                   .n = config.tile_n - 8,
                                   .k = steps * scheduled_step(config),
                                   .a = dtype::bf16,
                                   .bias = bias_for::all_groups};
        EXPECT_TRUE(is_right(kernel, variant, kind, 2));
        EXPECT_GT(workspace_bytes, 0U);
    });
}

}  // namespace
}  // namespace kittens::test

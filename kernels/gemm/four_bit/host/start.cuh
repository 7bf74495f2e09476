// From a checked problem with packed weights to a running kernel.
#pragma once

#include <kittens/kernels/gemm/four_bit/host/cost.cuh>
#include <kittens/kernels/gemm/host/start.cuh>

namespace kittens::kernels {

using four_bit_launcher = launchable<four_bit_parameters>;

/// `key` is the kernel's, but its `split` and `stream_k` may be lower.
inline status start_four_bit(const four_bit_problem& whole, const four_bit_key& key, const four_bit_launcher& kernel) {
    const gemm_problem problem = in_steps_of(key.config, whole.gemm);
    const gemm_key shared = as_gemm(key);
    KITTENS_TRY(check_cluster_fits(cluster_blocks(shared.config), problem.where));
    if (problem.m == 0 || typed<void>(problem.d).empty()) return {};
    if (problem.k == 0) return start_without_k(problem, false);

    four_bit_parameters given{};
    given.b = {static_cast<const uint32_t*>(whole.b.data), packed_layout::of(whole.b.header), whole.b.header};
    gemm_operands& operands = given.gemm.operands;
    KITTENS_TRY(fill_a(problem, shared.config, kernel.tiles, operands));
    operands.kind = problem.kind;
    // What is read once would only push the rest out of L2.
    operands.b_hint = problem.expected_m <= key.config.tile_m ? cache_hint::evict_first : cache_hint::normal;
    // Tables say which weights are needed, and can only be read once the previous kernel has ended.
    operands.is_b_constant = problem.constant_b && problem.table == nullptr;
    KITTENS_TRY(fill_all_but_operands(problem, shared, kernel.tiles, given.gemm));
    if (problem.table == nullptr) operands.prefetch_steps = (128 << 10) / (key.config.tile_n * problem.step_length);
    launch_options options = problem.where.of(blocks_of(shared.config, given.gemm.work));
    options.cluster_size = cluster_blocks(shared.config);
    return kernel.start(given, options);
}

}  // namespace kittens::kernels

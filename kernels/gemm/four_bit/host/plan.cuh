// Choosing a kernel for packed weights.
#pragma once

#include <kittens/kernels/gemm/four_bit/host/problem.cuh>
#include <kittens/kernels/registry/registry.cuh>
#include <kittens/kernels/registry/source.cuh>
#include <kittens/kernels/tuning/choices.cuh>

namespace kittens::kernels {

using four_bit_registry = registry<four_bit_key, four_bit_parameters>;
four_bit_registry& four_bit_kernels();

inline std::string source_of(const four_bit_key& key) {
    const std::string arguments = braced(values_of(key.config), key.paired, key.requantizes, key.main_loops);
    return exported_source("gemm/four_bit/device/kernel.cuh", "four_bit_kernel<four_bit_key" + arguments + ">");
}

/// The key with the step and the stages that suit its tile.
constexpr four_bit_key with_usual_stages(four_bit_key key) {
    four_bit_config& config = key.config;
    const int staging = 2 * 128 * std::min(config.tile_m, 128);
    config.step = config.tile_m > 192 ? 64 : config.tile_m <= 32 && config.tile_n <= 128 ? 256 : 128;
    config.stages = 8;
    while (config.stages > 2 && pipeline_bytes(key) + staging > max_shared_bytes) --config.stages;
    return key;
}

/// Visits the configurations that a kernel runs: each split up to its own, and without a split, its stream-K.
template <class Visit>
void for_each_use(four_bit_config built, Visit&& visit) {
    four_bit_config use = built;
    for (use.stream_k = 0, use.split = 1; use.split <= built.split; ++use.split) visit(use);
    use.split = use.stream_k = 1;
    if (built.stream_k != 0) visit(use);
}

/// A kernel, and its key with the `split` and `stream_k` to launch it with.
struct four_bit_plan {
    const four_bit_registry::entry* entry = nullptr;
    four_bit_key key;
};

/// A registered kernel that can do all that `wanted` can, in the same configuration, if there is one.
four_bit_plan find_plan(const four_bit_key& wanted);
/// The tuning file's choice if there is one, and otherwise the cost model's among the registered kernels.
four_bit_plan choose_plan(const four_bit_problem& problem);

/// The key with each valid configuration, in the stages that suit it.
std::vector<four_bit_key> promising_keys(const four_bit_key& wanted);

tuning_line tuning_line_of(const four_bit_problem& problem);

}  // namespace kittens::kernels

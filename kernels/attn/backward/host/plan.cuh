// Choosing a backward kernel.
#pragma once

#include <kittens/kernels/attn/backward/device/parameters.cuh>
#include <kittens/kernels/attn/backward/host/problem.cuh>
#include <kittens/kernels/registry/registry.cuh>
#include <kittens/kernels/registry/source.cuh>
#include <kittens/kernels/tuning/choices.cuh>

namespace kittens::kernels {

using backward_registry = registry<backward_key, backward_parameters>;
backward_registry& backward_kernels();
void add_prebuilt_backward(backward_registry& all);

inline std::string source_of(const backward_key& key) {
    const std::string arguments = braced(key.type, key.changes_scores, values_of(key.config));
    return exported_source("attn/backward/device/kernel.cuh",
                           "attention_backward_kernel<backward_key" + arguments + ">");
}

tuning_line tuning_line_of(const backward_problem& problem);

/// The tuning file's choice if there is one, and otherwise the registered kernel that does the least work.
attention_backward_config choose_config(const backward_problem& problem);

/// Starts a kernel that is in the registry, or that the profiler has compiled.
status start_registered(const backward_problem& problem, const call_options& options,
                        const launchable<backward_parameters>& kernel, attention_backward_config config);

}  // namespace kittens::kernels

// Choosing a latent attention (MLA) kernel, and how it shares the work out.
#pragma once

#include <kittens/kernels/attn/host/cost.cuh>
#include <kittens/kernels/attn/host/kernels.cuh>
#include <kittens/kernels/attn/mla/device/config.cuh>

namespace kittens::kernels {

using mla_registry = registry<mla_key, attention_parameters>;
mla_registry& mla_kernels();

inline std::string source_of(mla_key key) {
    const std::string arguments = braced(key.q, key.cache, values_of(key.config));
    return exported_source("attn/mla/device/kernel.cuh", "mla_decode<mla_key" + arguments + ">");
}

tuning_line mla_tuning_line(const attention_problem& problem);

/// The tuning file's choice if there is one, and otherwise the best of those that are compiled.
const mla_registry::entry& choose_mla_kernel(const attention_problem& problem);

/// Compiles the best, unless it is compiled already.
status prepare_mla(const attention_problem& problem);

/// Refuses a configuration that cannot run the problem.
status start_mla(const attention_problem& problem, const call_options& options, mla_config config,
                 const launchable<attention_parameters>& kernel);

}  // namespace kittens::kernels

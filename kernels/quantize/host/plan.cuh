// Choosing a quantisation kernel.
#pragma once

#include <kittens/kernels/quantize/host/problem.cuh>
#include <kittens/kernels/registry/registry.cuh>
#include <kittens/kernels/registry/source.cuh>
#include <kittens/kernels/tuning/choices.cuh>

namespace kittens::kernels {

using quantize_registry = registry<quantize_key, quantize_parameters>;
quantize_registry& quantize_kernels();

inline std::string source_of(quantize_key key) {
    const std::string arguments = braced(key.x, key.q, values_of(key.config));
    return exported_source("quantize/device/kernel.cuh", "quantize_kernel<quantize_key" + arguments + ">");
}

tuning_line tuning_line_of(const quantize_problem& problem);

/// The tuning file's choice if there is one, and otherwise the prebuilt kernel for the problem's types.
const quantize_registry::entry& choose_kernel(const quantize_problem& problem);

}  // namespace kittens::kernels

// Choosing a GEMM kernel.
#pragma once

#include <kittens/kernels/gemm/device/forms.cuh>
#include <kittens/kernels/gemm/host/work.cuh>
#include <kittens/kernels/registry/registry.cuh>
#include <kittens/kernels/registry/source.cuh>
#include <kittens/kernels/tuning/choices.cuh>

namespace kittens::kernels {

using gemm_registry = registry<gemm_key, gemm_parameters>;
gemm_registry& gemm_kernels();

inline std::string source_of(const gemm_key& key) {
    const gemm_kind kind = key.kind;
    const auto spelled = [](const char* type, auto value) {
        return type + ("(" + literal(static_cast<int>(value)) + ")");
    };
    const std::string arguments =
        braced(values_of(key.config),
               braced(kind.a, kind.b, spelled("dtype", kind.d), spelled("gemm_summing", kind.summing),
                      kind.a_transposed, kind.b_transposed),
               spelled("input_reach", key.inputs), key.paired, spelled("epilogue_reach", key.reach));
    return exported_source("gemm/device/kernel.cuh", "gemm_kernel<gemm_key" + arguments + ">");
}

/// The least kernel that takes calls of this kind, with any result type.
constexpr gemm_key exact_key(gemm_config config, gemm_kind kind, bool paired = false,
                             epilogue_reach reach = epilogue_reach::linear) {
    kind.d = dtype::none;
    return {config, kind, input_reach::exact, paired, reach};
}

/// Whether a kernel can do all that `wanted` can, in whatever configuration, and with the same bits. One that scales
/// each step can use the same scale for many rows, or 1.
constexpr bool serves(const gemm_key& kernel, const gemm_key& wanted) {
    const gemm_kind built = kernel.kind, kind = wanted.kind;
    if (kernel.paired != wanted.paired || kernel.reach < wanted.reach) return false;
    const bool is_direct = kind.summing == gemm_summing::direct;
    if (is_direct ? built.summing != gemm_summing::direct : built.summing < kind.summing) return false;
    if (!allows(transposes_a(kernel), kind.a_transposed) || !allows(transposes_b(kernel), kind.b_transposed))
        return false;
    if (kernel.inputs == input_reach::exact) return built.a == kind.a && built.b == kind.b;
    return !is_direct || (kind.a != dtype::e5m2 && kind.b != dtype::e5m2);
}

/// A kernel, and its key with `stream_k` off unless that is wanted.
struct gemm_plan {
    const gemm_registry::entry* entry = nullptr;
    gemm_key key;
};

/// A registered kernel of this configuration that serves, if there is one.
gemm_plan find_plan(const gemm_key& wanted);
/// The tuning file's choice if there is one, and otherwise the cost model's among the registered kernels.
gemm_plan choose_plan(const gemm_problem& problem);

/// The best of all configurations, if the cost model finds it faster than every registered kernel.
std::optional<gemm_key> better_kernel(const gemm_problem& problem);

/// Whether a valid configuration is worth trying: it has the most stages that fit, that leave room for a whole part of
/// the result, or that leave half of the SM to the next kernel.
bool has_promising_stages(gemm_config config, gemm_kind kind);

tuning_line tuning_line_of(const gemm_problem& problem);

}  // namespace kittens::kernels

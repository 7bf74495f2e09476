// The backward pass for a configuration or a variant of the caller's own, compiled in the caller's own source.
#pragma once

#include <kittens/kernels/attn/backward/device/kernel.cuh>
#include <kittens/kernels/attn/backward/host/start.cuh>
#include <kittens/kernels/attn/launch.cuh>

namespace kittens {

namespace kernels {

template <attention_backward_config Config, attention_kind Kind>
status check_backward_for(const attention_arguments& forward, const attention_gradients& gradients,
                          const call_options& options, bool with_data, backward_problem& problem) {
    static_assert(why_invalid_backward(Kind.q, Config) == nullptr && Kind.kv == Kind.q && !Kind.paged,
                  "kittens: give attention_backward bf16 or fp16 without pages, and a configuration that "
                  "docs/attention-backward.md allows");
    KITTENS_TRY(check_backward(forward, gradients, options, with_data, problem));
    return check_suits(problem, Kind, Config.head_dim, backward_layout(Config).value_dim);
}

}  // namespace kernels

/// The bytes of `options.workspace` that `attention_backward<Config, Kind>` needs, with any variant.
template <attention_backward_config Config, attention_kind Kind = attention_kind{}>
status attention_backward_workspace(const attention_arguments& forward, const attention_gradients& gradients,
                                    size_t& bytes, const call_options& options = {}) {
    kernels::backward_problem problem;
    KITTENS_TRY(kernels::check_backward_for<Config, Kind>(forward, gradients, options, false, problem));
    bytes = kernels::backward_workspace_bytes(problem, Config.splits);
    return {};
}

/// The kind and the variant are the forward's. The variant needs a `slope` if it has a `score`.
template <attention_backward_config Config, attention_kind Kind = attention_kind{}, class Variant = plain_attention>
status attention_backward(const attention_arguments& forward, const attention_gradients& gradients,
                          const call_options& options = {}, const Variant& variant = {}) {
    kernels::backward_problem problem;
    KITTENS_TRY(kernels::check_backward_for<Config, Kind>(forward, gradients, options, true, problem));
    using kernel = kernels::attention_backward_kernel<kernels::backward_key_of(Kind.q, false, Config), Variant>;
    const auto launchable = kernels::backward_launchable::of<kernel>(variant);
    return kernels::start_backward(problem, options, {launchable, Config, true, kernel::steps::has_own_mask});
}

}  // namespace kittens

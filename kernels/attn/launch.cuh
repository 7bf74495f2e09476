// Attention in a configuration and variant of the caller's choice, compiled in the caller's own source.
#pragma once

#include <kittens/kernels/attn/device/forward.cuh>
#include <kittens/kernels/attn/host/check.cuh>
#include <kittens/kernels/attn/host/start.cuh>

namespace kittens {

/// The bytes of `options.workspace` that `attention<Config, Kind>` needs, with any variant.
template <attention_config Config, attention_kind Kind = attention_kind{}>
status attention_workspace(const attention_arguments& arguments, size_t& bytes, const call_options& options = {}) {
    kernels::attention_problem problem;
    KITTENS_TRY(kernels::check_attention(arguments, options, false, problem));
    KITTENS_TRY(kernels::check_suits(problem, Kind, Config.head_dim, Config.value_dim));
    bytes = kernels::attention_scratch(problem, nullptr).layout.bytes();
    return {};
}

/// The variant acts on top of `causal` and `window`.
template <attention_config Config, attention_kind Kind = attention_kind{}, class Variant = plain_attention>
status attention(const attention_arguments& arguments, const call_options& options = {}, const Variant& variant = {}) {
    kernels::attention_problem problem;
    KITTENS_TRY(kernels::check_attention(arguments, options, true, problem));
    KITTENS_TRY(kernels::check_suits(problem, Kind, Config.head_dim, Config.value_dim));
    if (Config.cluster > 1 && problem.has_tables()) {
        return {status_code::invalid_argument, "cu_seqlens_q: it is given; that needs a cluster of 1"};
    }
    KITTENS_TRY(kernels::check_cluster_fits(Config.cluster, problem.where));
    using rules = score_rules<Variant>;
    using kernel = kernels::attention_forward<Config, Kind, Variant>;
    const kernels::variant_traits traits{rules::same_mask_for_all_heads, rules::has_visible || rules::has_covers};
    if constexpr (kernel::has_own_variant) {
        return kernels::attention_launch(problem, options, Config, traits)
            .start(kernels::attention_kernel::of<kernel>(variant));
    } else {
        problem.scores = variant;
        return kernels::attention_launch(problem, options, Config).start(kernels::attention_kernel::of<kernel>());
    }
}

}  // namespace kittens

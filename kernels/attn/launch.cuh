// Attention in a configuration of the caller's choice, compiled in the caller's own source.
#pragma once

#include <kernels/attn/forward.cuh>
#include <kernels/attn/problem.cuh>
#include <kernels/common/fill.cuh>

#include <numbers>

namespace kittens {

namespace detail {

template <attention_config Config, class T>
status launch_attention(const attention_problem<T>& problem) {
    using kernel_type = attention_forward<T, Config>;
    const attention_shape& shape = problem.shape;
    KITTENS_TRY(check_cluster_fits(Config.cluster, problem.where));
    if (problem.o.empty() || shape.keys == 0) {
        KITTENS_TRY(fill_tensor(problem.o, 0, problem.where));
        return fill_tensor(problem.lse, -infinity, problem.where);
    }

    kernel_type kernel{};
    KITTENS_TRY(make_tensor_map("q", kernel.q, problem.q));
    KITTENS_TRY(make_tensor_map("k", kernel.k, problem.k));
    KITTENS_TRY(make_tensor_map("v", kernel.v, problem.v));
    KITTENS_TRY(make_tensor_map("o", kernel.o, problem.o));
    kernel.lse = problem.lse;
    kernel.tiles = typename kernel_type::schedule(shape.batch * shape.heads,
                                                  ceil_div(shape.queries, Config.tile_q * Config.cluster),
                                                  problem.where.sms / Config.cluster);
    kernel.heads = divisor(shape.heads);
    kernel.heads_per_kv = divisor(shape.heads / shape.kv_heads);
    kernel.keys = shape.keys;
    kernel.diagonal = shape.keys - shape.queries;
    kernel.scale_log2 = problem.scale * std::numbers::log2e_v<float>;
    kernel.fills_gpu = problem.where.fills_gpu;
    return launch(kernel, problem.where.of(kernel.tiles.workers() * Config.cluster));
}

}  // namespace detail

template <detail::one_of<bf16, fp16> T, attention_config Config>
status attention(const attention_arguments& arguments, const call_options& options = {}) {
    detail::attention_problem<T> problem;
    KITTENS_TRY(detail::check_attention(arguments, options, problem));
    const char* const reason = "as in the configuration";
    KITTENS_TRY(detail::check_extent("q", "the head dimension", problem.shape.dim, Config.head_dim, reason));
    KITTENS_TRY(detail::check_extent("causal", "it", arguments.causal, Config.causal, reason));
    return detail::launch_attention<Config>(problem);
}

}  // namespace kittens

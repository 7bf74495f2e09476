// Attention in a configuration and variant of the caller's choice, compiled in the caller's own source.
#pragma once

#include <kittens/kernels/attn/device/forward.cuh>
#include <kittens/kernels/attn/device/merge.cuh>
#include <kittens/kernels/attn/device/paged.cuh>
#include <kittens/kernels/attn/host/check.cuh>
#include <kittens/kernels/attn/host/scratch.cuh>
#include <kittens/kernels/common/fill.cuh>

namespace kittens {

namespace kernels {

/// For a call with no queries or no keys, of which TMA can make no map.
template <class Out>
status write_empty_attention(const attention_problem& problem) {
    KITTENS_TRY(fill_tensor(as_view<Out, 4>(problem.o), 0, problem.where));
    const global_view<const float, 3> sinks{problem.sinks.data, {}, {0, problem.sinks.strides[0], 0}};
    return fill_tensor(as_view<float, 3>(problem.lse), -infinity, problem.where, sinks);
}

template <class Variant>
attention_tiling tiling_of(const attention_problem& problem, attention_config config) {
    // A mask may differ from head to head, so only heads without one share tiles.
    const bool packs = problem.kind.paged && !attention_rules<Variant>::masks;
    const int packed = packs ? problem.heads / problem.kv_heads : 1, tile = config.tile_q * config.cluster;
    return {.heads = problem.heads / packed,
            .tile = tile,
            .step = config.tile_k,
            .rows_per_query = packed,
            .reach = problem.reach(ceil_div(tile, packed))};
}

template <class Variant>
attention_job<Variant> job_of(const attention_problem& problem, const attention_tiling& tiling,
                              const attention_plan& plan, int cluster, const Variant& variant) {
    // What a variant hides is not known here, and the ramp's pairs also suit most such masks.
    const bool is_ramp = problem.is_ramp() || attention_rules<Variant>::bounds || attention_rules<Variant>::skips;
    return {.rules = {problem.window, variant},
            .schedule = make_schedule(problem, tiling, plan, problem.where.clusters_of(cluster), is_ramp),
            .heads_per_kv = divisor(problem.heads / problem.kv_heads),
            .packed_heads = divisor(tiling.rows_per_query),
            .scale = problem.scale,
            .q_descale = problem.q_descale,
            .k_descale = problem.k_descale,
            .v_descale = problem.v_descale,
            .sinks = problem.sinks,
            .lse = as_view<float, 3>(problem.lse),
            .fills_gpu = problem.where.fills_gpu};
}

template <class T>
status start_transposer(const attention_problem& problem, const global_view<T, 4>& panels) {
    const int pieces = ceil_div(problem.value_dim, 128);
    value_transposer<T> kernel{};
    KITTENS_TRY(make_token_map("v", kernel.v, problem.v, problem.batch.keys));
    KITTENS_TRY(make_tensor_map("workspace", kernel.panels, panels));
    kernel.batch = problem.batch;
    kernel.tiles = grid_schedule(static_cast<int>(panels.extents[0]), problem.kv_heads * pieces, problem.where.sms);
    kernel.pieces_per_head = divisor(pieces);
    kernel.fills_gpu = problem.where.fills_gpu;
    return launch(kernel, problem.where.of(kernel.tiles.workers()));
}

template <attention_config Config, attention_kind Kind, class Variant>
status start_tiled(const attention_problem& problem, const attention_scratch& scratch, const attention_tiling& tiling,
                   const attention_job<Variant>& job) {
    attention_forward<Config, Kind, Variant> kernel{{{job}}, {}, {}, {}, {}};
    const attention_batch& batch = problem.batch;
    KITTENS_TRY(make_token_map("q", kernel.q, problem.q, batch.queries));
    KITTENS_TRY(make_token_map("k", kernel.k, problem.k, batch.keys));
    KITTENS_TRY(make_token_map("o", kernel.o, problem.o, batch.queries));
    if constexpr (Kind.q == dtype::e4m3) {
        KITTENS_TRY(make_tensor_map("workspace", kernel.v, scratch.panels));
        KITTENS_TRY(start_transposer(problem, scratch.panels));
    } else {
        KITTENS_TRY(make_token_map("v", kernel.v, problem.v, batch.keys));
    }
    KITTENS_TRY(start_planner(job.schedule, tiling, problem.where));
    return launch(kernel, problem.where.of(job.schedule.workers * Config.cluster));
}

/// `start(kernel, options)` launches the main kernel.
template <attention_config Config, attention_kind Kind, class Variant, class Start>
status start_paged(const attention_problem& problem, const attention_scratch& scratch, const attention_tiling& tiling,
                   const attention_job<Variant>& job, Start&& start) {
    const even_shares shares =
        attention_rules<Variant>::masks ? even_shares{} : share_evenly(problem, tiling, job.schedule);
    using cached = const element_of<Kind.kv>;
    const paged_results results{as_view<uint16_t, 4>(problem.o), scratch.part_o, scratch.part_lse};
    const paged_attention<Config, Kind, Variant> kernel{{{job}},
                                                        as_view<const element_of<Kind.q>, 4>(problem.q),
                                                        as_view<cached, 4>(problem.k),
                                                        as_view<cached, 4>(problem.v),
                                                        problem.page_table,
                                                        __builtin_ctzll(problem.k.extents[2]),
                                                        results,
                                                        shares};
    if (shares.crews == 0) KITTENS_TRY(start_planner(job.schedule, tiling, problem.where));
    KITTENS_TRY(start(kernel, problem.where.of(shares.crews > 0 ? shares.workers() : job.schedule.workers)));
    if (scratch.plan.split_tiles == nullptr) return {};
    const split_rows rows{scratch.plan,   shares.workers(), job.packed_heads, tiling.tile,
                          results.part_o, results.part_lse, results.o,        job.lse};
    return launch(attention_merger<float, split_rows>{rows, results.part_o.data, problem.o.data, problem.kind.q,
                                                      problem.value_dim / 4, job.fills_gpu},
                  problem.where.of(problem.where.sms));
}

template <attention_config Config, attention_kind Kind, class Variant>
status launch_attention(const attention_problem& problem, const call_options& options, const Variant& variant) {
    KITTENS_TRY(check_cluster_fits(Config.cluster, problem.where));
    const attention_scratch scratch(problem, options.workspace);
    KITTENS_TRY(scratch.layout.check(options.workspace_bytes, "attention_workspace"));
    if (problem.is_empty()) {
        return write_empty_attention<element_of<Kind.q == dtype::fp16 ? dtype::fp16 : dtype::bf16>>(problem);
    }
    const attention_tiling tiling = tiling_of<Variant>(problem, Config);
    const attention_job<Variant> job = job_of(problem, tiling, scratch.plan, Config.cluster, variant);
    if constexpr (Kind.paged) {
        return start_paged<Config, Kind>(
            problem, scratch, tiling, job,
            [](const auto& kernel, const launch_options& where) { return launch(kernel, where); });
    } else {
        return start_tiled<Config, Kind>(problem, scratch, tiling, job);
    }
}

/// Fails unless the configuration, kind and variant that a caller chose can run the problem.
inline status check_suits(const attention_problem& problem, attention_kind kind, int head_dim, int value_dim) {
    if (problem.kind != kind) {
        const bool is_q = problem.kind.q != kind.q;
        if (problem.kind.paged != kind.paged) {
            return {status_code::invalid_argument, "page_table: it is %sgiven; the attention_kind is %spaged",
                    kind.paged ? "not " : "", kind.paged ? "" : "not "};
        }
        return {status_code::invalid_argument, "%s: the type is %s; it must be %s, as in the attention_kind",
                is_q ? "q" : "k", name_of(is_q ? problem.kind.q : problem.kind.kv), name_of(is_q ? kind.q : kind.kv)};
    }
    if (problem.changes_scores()) {
        const bool is_cap = problem.scores.capping.cap() != 0;
        return {status_code::invalid_argument, "%s: it is given; a template call must get it as its variant, %s",
                is_cap ? "softcap" : "alibi_slopes", is_cap ? "soft_cap{cap}" : "alibi{slopes}"};
    }
    KITTENS_TRY(check_at_most("q", "the head dimension, in this configuration,", problem.dim, head_dim));
    return check_at_most("v", "the head dimension, in this configuration,", problem.value_dim, value_dim);
}

}  // namespace kernels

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
    if (Config.cluster > 1 && kernels::needs_plan(problem)) {
        return {status_code::invalid_argument, "cu_seqlens_q: it is given; that needs a cluster of 1"};
    }
    return kernels::launch_attention<Config, Kind>(problem, options, variant);
}

}  // namespace kittens

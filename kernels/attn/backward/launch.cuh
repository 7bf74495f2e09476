// The backward pass for a variant of the caller's own, compiled in the caller's own source.
#pragma once

#include <kittens/kernels/attn/backward/device/kernel.cuh>
#include <kittens/kernels/attn/backward/device/passes.cuh>
#include <kittens/kernels/attn/launch.cuh>

namespace kittens {

namespace kernels {

/// For a call with no queries or no keys, of which TMA can make no map.
template <class T>
status write_zero_gradients(const backward_problem& problem) {
    for (const tensor* gradient : {&problem.dq, &problem.dk, &problem.dv}) {
        KITTENS_TRY(fill_tensor(as_view<T, 4>(*gradient), 0, problem.where));
    }
    return fill_tensor(problem.dsinks, 0, problem.where);
}

inline backward_schedule schedule_backward(const backward_problem& problem, const backward_scratch& scratch,
                                           int tile_k) {
    backward_schedule schedule;
    schedule.taken = scratch.taken, schedule.plan = scratch.plan;
    if (needs_plan(problem)) return schedule;
    const int rows = problem.batch.size * problem.kv_heads, cols = ceil_div(problem.batch.keys.extent, tile_k);
    const bool is_even = problem.window.right >= problem.batch.keys.extent;
    // In bands this tall, a head's tasks start about a step apart, so each finds the one before it out of the way.
    const int64_t steps = int64_t{cols} * (problem.heads / problem.kv_heads);
    const int band =
        is_even && !problem.deterministic ? 1 : static_cast<int>(ceil_div<int64_t>(problem.where.sms, steps));
    const int last = std::min(rows, is_even ? band : ceil_div(3 * problem.where.sms, 2 * cols));
    schedule.first_row_count = rows - last;
    schedule.first_rows = grid_schedule(rows - last, cols, 1, band);
    schedule.last_rows = grid_schedule(last, cols, 1, last);
    schedule.kv_heads = divisor(problem.kv_heads);
    return schedule;
}

template <int Dim, class T, class Variant>
status launch_backward(const backward_problem& problem, const call_options& options, const Variant& variant) {
    const backward_scratch scratch(problem, options.workspace);
    KITTENS_TRY(scratch.layout.check(options.workspace_bytes, "attention_backward_workspace"));
    if (problem.is_empty()) return write_zero_gradients<T>(problem);
    const placement& where = problem.where;
    const attention_batch& batch = problem.batch;
    const query_strips& strips = scratch.strips;

    using main_kernel = attention_backward_kernel<Dim, T, Variant>;
    main_kernel kernel{{{{{problem.window, variant},
                          schedule_backward(problem, scratch, main_kernel::tile_k),
                          strips,
                          divisor(problem.heads / problem.kv_heads),
                          problem.scale,
                          problem.deterministic,
                          where.fills_gpu}}},
                       {},
                       {},
                       {},
                       {},
                       {},
                       {},
                       {}};
    KITTENS_TRY(make_token_map("q", kernel.q, problem.q, batch.queries));
    KITTENS_TRY(make_token_map("dout", kernel.dout, problem.dout, batch.queries));
    KITTENS_TRY(make_token_map("k", kernel.k, problem.k, batch.keys));
    KITTENS_TRY(make_token_map("v", kernel.v, problem.v, batch.keys));
    KITTENS_TRY(make_token_map("dk", kernel.dk, problem.dk, batch.keys));
    KITTENS_TRY(make_token_map("dv", kernel.dv, problem.dv, batch.keys));
    KITTENS_TRY(make_tensor_map("workspace", kernel.statistics, strips.statistics));
    backward_finisher<T> finisher{{}, strips, problem.scale, where.fills_gpu};
    KITTENS_TRY(make_token_map("dq", finisher.dq, problem.dq, batch.queries));

    if (needs_plan(problem)) {
        const attention_tiling tiling{.heads = problem.kv_heads,
                                      .tile = main_kernel::tile_k,
                                      .step = main_kernel::tile_q,
                                      .by_keys = true,
                                      .reach = problem.reach(main_kernel::tile_k)};
        KITTENS_TRY(start_planner(make_schedule(problem, tiling, scratch.plan, where.sms, false), tiling, where));
    }
    const launch_options by_strips = where.of(std::min(where.sms, strips.count * problem.heads));
    KITTENS_TRY(
        launch(backward_preparer<T>{strips, as_view<const T, 4>(problem.o), as_view<const T, 4>(problem.dout),
                                    as_view<const float, 3>(problem.lse), problem.dlse, scratch.taken, where.fills_gpu},
               by_strips));
    KITTENS_TRY(launch(kernel, where.of(where.sms)));
    KITTENS_TRY(launch(finisher, by_strips));
    if (problem.dsinks.data == nullptr) return {};
    return launch(sink_differentiator<>{strips.statistics, problem.sinks, problem.dsinks},
                  where.of(std::min(where.sms, problem.heads)));
}

}  // namespace kernels

struct attention_backward_config {
    /// 64, 128, 192 or 256. It also serves smaller head dimensions.
    int head_dim = 128;

    bool operator==(const attention_backward_config&) const = default;
};

/// The bytes of `options.workspace` that `attention_backward<Config, Kind>` needs, with any variant.
template <attention_backward_config Config, attention_kind Kind = attention_kind{}>
status attention_backward_workspace(const attention_arguments& forward, const attention_gradients& gradients,
                                    size_t& bytes, const call_options& options = {}) {
    kernels::backward_problem problem;
    KITTENS_TRY(kernels::check_backward(forward, gradients, options, false, problem));
    KITTENS_TRY(kernels::check_suits(problem, Kind, Config.head_dim, Config.head_dim));
    bytes = kernels::backward_scratch(problem, nullptr).layout.bytes();
    return {};
}

/// The kind and the variant are the forward's. The variant needs a `slope` if it has a `score`.
template <attention_backward_config Config, attention_kind Kind = attention_kind{}, class Variant = plain_attention>
status attention_backward(const attention_arguments& forward, const attention_gradients& gradients,
                          const call_options& options = {}, const Variant& variant = {}) {
    static_assert(Config.head_dim >= 64 && Config.head_dim <= 256 && Config.head_dim % 64 == 0 &&
                      kernels::size_of(Kind.q) == 2 && Kind.kv == Kind.q && !Kind.paged,
                  "kittens: give attention_backward a head_dim of 64, 128, 192 or 256, and bf16 or fp16 without pages");
    kernels::backward_problem problem;
    KITTENS_TRY(kernels::check_backward(forward, gradients, options, true, problem));
    KITTENS_TRY(kernels::check_suits(problem, Kind, Config.head_dim, Config.head_dim));
    return kernels::launch_backward<Config.head_dim, kernels::element_of<Kind.q>>(problem, options, variant);
}

}  // namespace kittens

// A backward call whose arguments have been checked, and how they are checked.
#pragma once

#include <kittens/kernels/attn/backward.cuh>
#include <kittens/kernels/attn/host/check.cuh>

namespace kittens::kernels {

struct backward_problem : attention_problem {
    /// Arranged as the forward's tensors are.
    tensor dout, dq, dk, dv;
    global_view<const float, 3> dlse;
    global_view<float, 1> dsinks;
    bool deterministic = false;

    bool has_queries() const { return batch.size > 0 && heads > 0 && batch.queries.extent > 0; }
};

/// A workspace query passes false for `with_data`.
inline status check_backward(const attention_arguments& forward, const attention_gradients& gradients,
                             const call_options& options, bool with_data, backward_problem& problem) {
    const dtype type = forward.q.type;
    if (size_of(type) != 2) {
        return {status_code::invalid_argument, "q: the type is %s; the backward pass needs bf16 or fp16",
                name_of(type)};
    }
    if (forward.page_table.given()) {
        return {status_code::invalid_argument, "page_table: it is given; the backward pass takes no pages"};
    }
    KITTENS_TRY(check_not_given("key_slots", forward.key_slots.given(), "the backward pass takes no lists"));
    if (forward.q.rank == 3 || forward.q.rank == 4) {
        KITTENS_TRY(check_at_most("q", "the head dimension", forward.q.extents[forward.q.rank - 1], 256));
    }
    if (!forward.lse.given()) {
        return {status_code::invalid_argument, "lse: it is not given; the backward pass needs the forward's"};
    }
    KITTENS_TRY(check_attention(forward, options, with_data, problem));
    problem.deterministic = gradients.deterministic;

    const auto check = [&](const char* name, const tensor& from, tensor& to, const tensor& model, const char* reason) {
        const operand_rule rule{name, type, 4, "[B, S, H, D]", &to != &problem.dout};
        KITTENS_TRY(check_tokens(rule, from, forward.cu_seqlens_q.given(), with_data, to));
        return check_like(name, to, model, 4, reason);
    };
    KITTENS_TRY(check("dout", gradients.dout, problem.dout, problem.o, "as in o"));
    KITTENS_TRY(check("dq", gradients.dq, problem.dq, problem.q, "as in q"));
    KITTENS_TRY(check("dk", gradients.dk, problem.dk, problem.k, "as in k"));
    KITTENS_TRY(check("dv", gradients.dv, problem.dv, problem.v, "as in v"));
    if (gradients.dlse.given()) {
        const bool is_packed = problem.batch.queries.is_packed();
        KITTENS_TRY(check_operand({"dlse", dtype::fp32, is_packed ? 2 : 3, "as lse"}, gradients.dlse, with_data));
        const tensor dlse = is_packed ? with_axis(gradients.dlse, 0) : gradients.dlse;
        KITTENS_TRY(check_like("dlse", dlse, problem.lse, 3, "as in lse"));
        problem.dlse = as_view<const float, 3>(dlse);
    }
    for (const auto& [name, axis] : {std::pair{"q", problem.batch.queries}, {"k", problem.batch.keys}}) {
        const int64_t tiles = problem.tokens(axis) / 64 + 2 * int64_t{problem.batch.size};
        KITTENS_TRY(check_at_most(name, "H * (all the tokens / 64 + 2 * B)", problem.heads * tiles, max_tiles));
    }

    if (!gradients.dsinks.given()) return {};
    if (!forward.sinks.given()) {
        return {status_code::invalid_argument, "dsinks: it is given alone; it must come with sinks"};
    }
    KITTENS_TRY(check_operand({"dsinks", dtype::fp32, 1, "[H]", true}, gradients.dsinks, with_data));
    problem.dsinks = as_view<float, 1>(gradients.dsinks);
    return check_extent("dsinks", "the number of heads", problem.dsinks.extents[0], problem.heads, "as in q");
}

}  // namespace kittens::kernels

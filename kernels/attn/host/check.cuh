// From attention's arguments to its problem.
#pragma once

#include <kittens/kernels/attn/mla/host/check.cuh>

#include <cmath>

namespace kittens::kernels {

/// Positions and their differences stay well inside an int.
inline constexpr int64_t max_tokens = int64_t{1} << 29;

/// What an operand must be. A workspace query leaves its data alone.
struct operand_rule {
    const char* name;
    dtype type;
    int rank;
    const char* axes;
    bool is_output = false;
    /// Whether its rows move in pieces of 16 bytes.
    bool has_rows = false;
};

template <class T, int Rank>
status check_memory(const operand_rule& rule, const tensor& from, bool with_data) {
    auto view = as_view<T, Rank>(from);
    if (!with_data) {
        for (int64_t& extent : view.extents) extent = extent > 0 && extent <= max_extent ? 0 : extent;
    }
    if constexpr (Rank >= 3) {
        auto by_head = view;  // a row is a token
        std::swap(by_head.extents[Rank - 3], by_head.extents[Rank - 2]);
        std::swap(by_head.strides[Rank - 3], by_head.strides[Rank - 2]);
        if (rule.has_rows && !view.empty()) KITTENS_TRY(check_tma_layout(rule.name, by_head));
    }
    KITTENS_TRY(check_view(rule.name, view));
    return rule.is_output ? check_no_overlap(rule.name, view) : status{};
}

inline status check_operand(const operand_rule& rule, tensor from, bool with_data) {
    KITTENS_TRY(check_type_and_rank(rule.name, from, rule.type, rule.rank, rule.axes));
    // Leading axes of one element would change the numbers in the messages.
    const auto check = [&]<int... Rank>(std::integer_sequence<int, Rank...> /*all*/, auto element) {
        using T = const decltype(element);
        constexpr decltype(&check_memory<T, 1>) by_rank[] = {check_memory<T, Rank + 1>...};
        return by_rank[from.rank - 1](rule, from, with_data);
    };
    const std::make_integer_sequence<int, 5> ranks;
    return size_of(rule.type) == 1   ? check(ranks, uint8_t{})
           : size_of(rule.type) == 2 ? check(ranks, uint16_t{})
                                     : check(ranks, float{});
}

/// Checks a tensor of [B, S, H, D] or, if packed, [total, H, D], and arranges it as a problem's are.
inline status check_tokens(operand_rule rule, const tensor& from, bool packed, bool with_data, tensor& to) {
    rule.has_rows = true;
    if (packed) rule.rank = 3, rule.axes = "[total, H, D] with cu_seqlens";
    KITTENS_TRY(check_operand(rule, from, with_data));
    to = packed ? with_axis(from, 0) : from;
    std::swap(to.extents[1], to.extents[2]);
    std::swap(to.strides[1], to.strides[2]);
    return {};
}

/// Compares the first `axes` extents of two of a problem's tensors.
inline status check_like(const char* name, const tensor& operand, const tensor& model, int axes, const char* reason) {
    constexpr const char* names[] = {"the batch size", "the number of heads", "the length", "the head dimension"};
    for (int axis = 0; axis < axes; ++axis) {
        KITTENS_TRY(check_extent(name, names[axis], operand.extents[axis], model.extents[axis], reason));
    }
    return {};
}

inline status check_dim(const char* name, const tensor& operand) {
    const int64_t dim = operand.extents[3], step = 16 / size_of(operand.type);
    if (dim > 0 && dim <= 256 && dim % step == 0) return {};
    return {status_code::invalid_argument,
            "%s: the head dimension is %" PRId64 "; it must be a multiple of %" PRId64 ", up to 256%s",
            name,
            dim,
            step,
            dim > 256 ? ", or 576 in q and k with 512 in v" : ""};
}

class attention_checker {
public:
    attention_checker(const attention_arguments& arguments, bool with_data, attention_problem& problem)
        : given_(arguments), with_data_(with_data), problem_(problem) {}

    status check(const call_options& options) {
        KITTENS_TRY(place(options, problem_.where));
        KITTENS_TRY(check_lists_alone(given_));
        KITTENS_TRY(check_kind());
        KITTENS_TRY(check_tensors());
        KITTENS_TRY(check_batch());
        KITTENS_TRY(check_numbers());
        KITTENS_TRY(check_tables());
        return check_latent(given_, with_data_, problem_);
    }

private:
    status check_kind() {
        const dtype q = given_.q.type;
        const bool paged = given_.page_table.given() || given_.key_slots.given();
        KITTENS_TRY(check_type("q", q, size_of(q) == 2 || q == dtype::e4m3, "bf16, fp16 or e4m3"));
        problem_.kind = {q, paged && given_.k.type == dtype::e4m3 ? dtype::e4m3 : q, paged};
        if (given_.seq_lens.given() != given_.page_table.given()) {
            return {status_code::invalid_argument, "seq_lens: it is %s; it must come with page_table",
                    paged ? "not given" : "given alone"};
        }
        if (given_.cu_seqlens_k.given() != (!paged && given_.cu_seqlens_q.given())) {
            return {status_code::invalid_argument,
                    "cu_seqlens_k: it is %s; it must come with cu_seqlens_q, except that seq_lens replaces it",
                    given_.cu_seqlens_k.given() ? "given" : "not given"};
        }
        return {};
    }

    status check_tensors() {
        attention_problem& to = problem_;
        const bool packed_q = given_.cu_seqlens_q.given(), packed_k = given_.cu_seqlens_k.given();
        const char* const kv_axes = to.kind.paged ? "[pages, page_size, Hk, D]" : "[B, Sk, Hk, D]";
        const dtype out = to.kind.q == dtype::e4m3 ? dtype::bf16 : to.kind.q;
        KITTENS_TRY(check_tokens({"q", to.kind.q, 4, "[B, Sq, H, D]"}, given_.q, packed_q, with_data_, to.q));
        to.dim = int(to.q.extents[3]);
        if (!to.is_latent()) KITTENS_TRY(check_dim("q", to.q));
        KITTENS_TRY(check_tokens({"k", to.kind.kv, 4, kv_axes}, given_.k, packed_k, with_data_, to.k));
        KITTENS_TRY(check_extent("k", "the head dimension", to.k.extents[3], to.q.extents[3], "as in q"));
        if (!to.is_latent()) KITTENS_TRY(check_dim("k", to.k));
        if (!to.kind.paged) KITTENS_TRY(check_like("k", to.k, to.q, 1, "as in q"));
        KITTENS_TRY(check_tokens({"v", to.kind.kv, 4, kv_axes}, given_.v, packed_k, with_data_, to.v));
        KITTENS_TRY(check_like("v", to.v, to.k, 3, "as in k"));
        KITTENS_TRY(to.is_latent() ? check_extent("v", "the head dimension", to.v.extents[3], 512, "as q's is 576")
                                   : check_dim("v", to.v));
        KITTENS_TRY(check_tokens({"o", out, 4, "[B, Sq, H, D]", true}, given_.o, packed_q, with_data_, to.o));
        KITTENS_TRY(check_like("o", to.o, to.q, 3, "as in q"));
        KITTENS_TRY(check_extent("o", "the head dimension", to.o.extents[3], to.v.extents[3], "as in v"));
        if (given_.lse.given()) {
            const operand_rule rule{"lse", dtype::fp32, packed_q ? 2 : 3, packed_q ? "[H, total]" : "[B, H, Sq]", true};
            KITTENS_TRY(check_operand(rule, given_.lse, with_data_));
            to.lse = packed_q ? with_axis(given_.lse, 0) : given_.lse;
            KITTENS_TRY(check_like("lse", to.lse, to.q, 3, "as in q"));
        }
        to.heads = int(to.q.extents[1]), to.kv_heads = int(to.k.extents[1]);
        to.value_dim = int(to.v.extents[3]);
        if (to.heads > 0 && (to.kv_heads == 0 || to.heads % to.kv_heads != 0)) {
            return {status_code::invalid_argument, "k: the number of heads is %d; it must divide q's, %d", to.kv_heads,
                    to.heads};
        }
        return {};
    }

    /// An optional table, whose extents must be `wanted` where that is not negative.
    template <class T, int Rank>
    status check_table(const char* name, const tensor& from, const char* axes, const int64_t (&wanted)[Rank],
                       global_view<const T, Rank>& view) const {
        if (!from.given()) return {};
        KITTENS_TRY(check_operand({name, dtype_of<T>, Rank, axes}, from, with_data_));
        view = as_view<const T, Rank>(from);
        // Whether a table has data says whether it was given, in a workspace query too.
        static constexpr T unread{};
        if (view.data == nullptr) view.data = &unread;
        for (int axis = 0; axis < Rank; ++axis) {
            if (wanted[axis] < 0 || view.extents[axis] == wanted[axis]) continue;
            return {status_code::invalid_argument,
                    "%s: axis %d has %" PRId64 " elements; it must have %" PRId64 ", as %s",
                    name,
                    axis,
                    view.extents[axis],
                    wanted[axis],
                    axes};
        }
        return {};
    }

    status check_lists() {
        const int64_t* const extents = problem_.q.extents;
        auto& lists = problem_.key_slots;
        if (problem_.batch.queries.is_packed()) {
            global_view<const int, 2> packed;
            KITTENS_TRY(check_table("key_slots", given_.key_slots, "[total, N]", {extents[2], -1}, packed));
            lists = {packed.data, {1, extents[2], packed.extents[1]}, {0, packed.strides[0], packed.strides[1]}};
        } else {
            KITTENS_TRY(check_table("key_slots", given_.key_slots, "[B, Sq, N]", {extents[0], extents[2], -1}, lists));
        }
        if (lists.extents[2] > 1)
            KITTENS_TRY(
                check_extent("key_slots", "the last axis's stride", lists.strides[2], 1, "as a list is contiguous"));
        const int64_t tiles =
            std::min(lists.extents[0] * lists.extents[1], max_tiles + 1) * ceil_div(problem_.heads, 64);
        KITTENS_TRY(check_at_most("key_slots", "the lists times ceil(H / 64)", tiles, max_tiles));
        return check_at_most("key_slots", "a list's length", lists.extents[2], max_listed_keys);
    }

    status check_batch() {
        attention_problem& to = problem_;
        attention_batch& batch = to.batch;
        KITTENS_TRY(check_table("cu_seqlens_q", given_.cu_seqlens_q, "[B + 1]", {-1}, batch.queries.starts));
        const int64_t size = batch.queries.is_packed() ? batch.queries.starts.extents[0] - 1 : to.q.extents[0];
        if (size < 0) return {status_code::invalid_argument, "cu_seqlens_q: it has 0 elements; it must have B + 1"};
        KITTENS_TRY(check_table("cu_seqlens_k", given_.cu_seqlens_k, "[B + 1]", {size + 1}, batch.keys.starts));
        KITTENS_TRY(check_table("seq_lens", given_.seq_lens, "[B]", {size}, batch.keys.lengths));
        KITTENS_TRY(check_table("page_table", given_.page_table, "[B, max_pages]", {size, -1}, to.page_table));
        int64_t keys = to.k.extents[2];
        if (to.kind.paged) {
            if (keys == 0) return {status_code::invalid_argument, "k: the page size is 0; it must be at least 1"};
            KITTENS_TRY(check_lists());
            keys = to.is_sparse() ? to.key_slots.extents[2] : keys * to.page_table.extents[1];
        }
        const int64_t queries = to.q.extents[2], packing = to.kind.paged && to.heads > 0 ? to.heads / to.kv_heads : 1;
        KITTENS_TRY(
            check_at_most("q", packing > 1 ? "the length * H / Hk" : "the length", queries * packing, max_tokens));
        KITTENS_TRY(check_at_most("k", to.kind.paged ? "max_pages * page_size" : "the length", keys, max_tokens));
        batch.size = int(size), batch.queries.extent = int(queries), batch.keys.extent = int(keys);
        KITTENS_TRY(check_at_most("q", "B * H", size * to.heads, max_tiles));
        const int64_t tiles = batch.queries.is_packed() ? queries / 64 + size : size * ceil_div(queries, 64);
        return check_at_most("q", "B * H * ceil(Sq / 64)", tiles * to.heads, max_tiles);
    }

    static status check_positive(const char* name, float value) {
        if (value >= 1e-30f && value <= 1e30f) return {};
        return {status_code::invalid_argument, "%s: it is %g; it must be positive, from 1e-30 to 1e30", name, value};
    }

    static status check_side(const char* name, std::optional<int> keys, int& side) {
        side = std::min(keys.value_or(sliding_window::unbounded), sliding_window::unbounded);
        if (side >= 0) return {};
        return {status_code::invalid_argument, "%s: it is %d; it must be 0 or more, or not given for no bound", name,
                side};
    }

    status check_numbers() {
        // The kernel finds the largest score before it scales, and masks with -inf.
        problem_.scale = given_.scale.value_or(1 / std::sqrt(static_cast<float>(problem_.dim)));
        KITTENS_TRY(check_positive("scale", problem_.scale));
        KITTENS_TRY(check_side("window.left", given_.window.left, problem_.window.left));
        KITTENS_TRY(check_side("window.right", given_.window.right, problem_.window.right));
        problem_.batch_invariant = given_.batch_invariant, problem_.reuse_plan = given_.reuse_plan;
        if (given_.causal) problem_.window.right = 0;
        if (!given_.softcap) return {};
        problem_.scores.capping = soft_cap(*given_.softcap);
        return check_positive("softcap", *given_.softcap);
    }

    status check_descale(const char* name, const tensor& from, dtype of, global_view<const float, 2>& view) const {
        if (from.given() && of != dtype::e4m3) {
            return {status_code::invalid_argument, "%s: it is given for a %s tensor; that must be e4m3", name,
                    name_of(of)};
        }
        return check_table(name, from, "[B, Hk]", {problem_.batch.size, problem_.kv_heads}, view);
    }

    status check_tables() {
        attention_problem& to = problem_;
        KITTENS_TRY(check_descale("q_descale", given_.q_descale, to.kind.q, to.q_descale));
        KITTENS_TRY(check_descale("k_descale", given_.k_descale, to.kind.kv, to.k_descale));
        KITTENS_TRY(check_descale("v_descale", given_.v_descale, to.kind.kv, to.v_descale));
        KITTENS_TRY(check_table("sinks", given_.sinks, "[H]", {to.heads}, to.sinks));
        const bool shared = given_.alibi_slopes.rank == 1;
        return check_table("alibi_slopes", shared ? with_axis(given_.alibi_slopes, 0) : given_.alibi_slopes,
                           "[B, H] or [H]", {shared ? 1 : to.batch.size, to.heads}, to.scores.bias.slopes);
    }

    const attention_arguments& given_;
    bool with_data_;
    attention_problem& problem_;
};

/// A workspace query passes false for `with_data`.
inline status check_attention(const attention_arguments& arguments, const call_options& options, bool with_data,
                              attention_problem& problem) {
    return attention_checker(arguments, with_data, problem).check(options);
}

/// Fails unless the configuration, kind and variant that a caller chose can run the problem.
inline status check_suits(const attention_problem& problem, attention_kind kind, int head_dim, int value_dim) {
    if (problem.kind.paged && !kind.paged) {
        return {status_code::invalid_argument, "page_table: it is given; the attention_kind is not paged"};
    }
    if (problem.kind.q != kind.q || problem.kind.kv != kind.kv) {
        const bool is_q = problem.kind.q != kind.q;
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

}  // namespace kittens::kernels

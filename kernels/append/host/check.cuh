// From the arguments of append_to_cache to its kernel's parameters.
#pragma once

#include <kittens/kernels/append/append.cuh>
#include <kittens/kernels/append/device/parameters.cuh>
#include <kittens/kernels/attn/host/check.cuh>

namespace kittens::kernels {

class append_checker {
public:
    /// Far above any model's, and low enough that a token's pieces fit in an int.
    static constexpr int most_dim = 4096, most_heads = 65536;

    append_checker(const append_arguments& arguments, append_parameters& parameters)
        : given_(arguments), to_(parameters), is_packed_(arguments.cu_seqlens.given()) {}

    status check() {
        KITTENS_TRY(check_type("k", given_.k.type, size_of(given_.k.type) == 2, "bf16 or fp16"));
        KITTENS_TRY(check_source("k", given_.k, k_));
        KITTENS_TRY(check_cache("k_cache", given_.k_cache, k_, "as in k", k_cache_));
        KITTENS_TRY(check_batch());
        KITTENS_TRY(check_rotary());
        KITTENS_TRY(describe("k_descale", given_.k_descale, k_, k_cache_, true, rotated_, to_.tensors[0]));
        KITTENS_TRY(check_values());
        return check_queries();
    }

private:
    static status refuse_alone(const char* name, const char* missing) {
        return {status_code::invalid_argument, "%s: it is given alone; it must come with %s", name, missing};
    }

    status check_source(const char* name, const tensor& from, tensor& checked, bool is_written = false) const {
        KITTENS_TRY(
            check_tokens({name, given_.k.type, 4, "[B, S, H, D]", is_written}, from, is_packed_, true, checked));
        const int64_t dim = checked.extents[3];
        KITTENS_TRY(
            check_extent(name, "the head dimension", dim, round_up(std::max<int64_t>(dim, 1), 8), "a multiple of 8"));
        KITTENS_TRY(check_at_most(name, "the head dimension", dim, most_dim));
        KITTENS_TRY(check_at_most(name, "the number of heads", checked.extents[1], most_heads));
        KITTENS_TRY(check_extent(name, "the batch size", checked.extents[0], k_.extents[0], "as in k"));
        return check_extent(name, "the length", checked.extents[2], k_.extents[2], "as in k");
    }

    status check_target_type(const char* name, dtype type) const {
        return check_type(name, type, type == given_.k.type || type == dtype::e4m3, "k's, or e4m3");
    }

    status check_cache(const char* name, const tensor& from, const tensor& source, const char* reason,
                       tensor& checked) const {
        KITTENS_TRY(check_target_type(name, from.type));
        KITTENS_TRY(check_tokens({name, from.type, 4, "[pages, page_size, Hk, D]", true}, from, false, true, checked));
        KITTENS_TRY(check_extent(name, "the number of heads", checked.extents[1], source.extents[1], reason));
        return check_extent(name, "the head dimension", checked.extents[3], source.extents[3], reason);
    }

    status check_batch() {
        attention_batch& batch = to_.batch;
        int64_t size = k_.extents[0];
        if (is_packed_) {
            KITTENS_TRY(checked_view("cu_seqlens", given_.cu_seqlens, "[B + 1]", batch.queries.starts));
            size = batch.queries.starts.extents[0] - 1;
            if (size < 0) return {status_code::invalid_argument, "cu_seqlens: it has 0 elements; it must have B + 1"};
        }
        KITTENS_TRY(checked_view("seq_lens", given_.seq_lens, "[B]", batch.keys.lengths));
        KITTENS_TRY(check_extent("seq_lens", "B", batch.keys.lengths.extents[0], size, "the batch size"));
        KITTENS_TRY(checked_view("page_table", given_.page_table, "[B, max_pages]", to_.page_table));
        KITTENS_TRY(check_extent("page_table", "B", to_.page_table.extents[0], size, "the batch size"));
        const int64_t page_size = k_cache_.extents[2], keys = page_size * to_.page_table.extents[1];
        if (page_size == 0)
            return {status_code::invalid_argument, "k_cache: the page size is 0; it must be at least 1"};
        KITTENS_TRY(check_at_most("k_cache", "max_pages * page_size", keys, max_tokens));
        KITTENS_TRY(check_at_most("k", "the number of tokens", k_.extents[0] * k_.extents[2], max_tokens));
        batch.size = int(size), batch.queries.extent = int(k_.extents[2]), batch.keys.extent = int(keys);
        to_.tokens = size == 0 ? 0 : int(k_.extents[0] * k_.extents[2]);
        to_.page_size = divisor(int(page_size)), to_.pages = int(k_cache_.extents[0]);
        return {};
    }

    status check_angles(const char* name, const tensor& from, global_view<const void, 2>& view) const {
        KITTENS_TRY(check_type_and_rank(name, from, given_.rotary.cos.type, 2, "[positions, R / 2]"));
        view = as_view<const void, 2>(from);
        return check_memory<2>(name, from);
    }

    status check_rotary() {
        const rotary_embedding& rotary = given_.rotary;
        to_.has_wide_runs = true;
        if (!rotary.cos.given()) {
            if (!rotary.sin.given() && !rotary.positions.given()) return {};
            return refuse_alone(rotary.sin.given() ? "sin" : "positions", "cos");
        }
        to_.angles_are_fp32 = rotary.cos.type == dtype::fp32;
        KITTENS_TRY(
            check_type("cos", rotary.cos.type, to_.angles_are_fp32 || rotary.cos.type == k_.type, "fp32, or k's"));
        KITTENS_TRY(check_angles("cos", rotary.cos, to_.cos));
        KITTENS_TRY(check_angles("sin", rotary.sin, to_.sin));
        KITTENS_TRY(
            check_extent("sin", "the number of positions", to_.sin.extents[0], to_.cos.extents[0], "as in cos"));
        KITTENS_TRY(check_extent("sin", "R / 2", to_.sin.extents[1], to_.cos.extents[1], "as in cos"));
        if (to_.cos.empty())
            return {status_code::invalid_argument, "cos: an axis has 0 elements; each needs at least 1"};
        if (rotary.first < 0)
            return {status_code::invalid_argument, "first: it is %d; it must not be negative", rotary.first};
        KITTENS_TRY(check_at_most("cos", "first + R", rotary.first + 2 * to_.cos.extents[1], k_.extents[3]));
        rotated_ = 2 * int(to_.cos.extents[1]);
        to_.first_rotated = rotary.first, to_.interleaved = rotary.interleaved;
        to_.has_wide_runs = rotary.first % 8 == 0 && rotated_ % 16 == 0;

        if (!rotary.positions.given()) return {};
        KITTENS_TRY(
            check_type_and_rank("positions", rotary.positions, dtype::int32, is_packed_ ? 1 : 2, "[B, S] or [total]"));
        to_.positions = as_view<const int, 2>(is_packed_ ? with_axis(rotary.positions, 0) : rotary.positions);
        KITTENS_TRY(check_view("positions", to_.positions));
        KITTENS_TRY(check_extent("positions", "the batch size", to_.positions.extents[0], k_.extents[0], "as in k"));
        return check_extent("positions", "the length", to_.positions.extents[1], k_.extents[2], "as in k");
    }

    status check_values() {
        if (!given_.v.given()) {
            if (!given_.v_cache.given() && !given_.v_descale.given()) return {};
            return refuse_alone(given_.v_cache.given() ? "v_cache" : "v_descale", "v");
        }
        tensor v, v_cache;
        KITTENS_TRY(check_source("v", given_.v, v));
        KITTENS_TRY(check_like("v", v, k_, 3, "as in k"));
        KITTENS_TRY(check_cache("v_cache", given_.v_cache, v, "as in v", v_cache));
        KITTENS_TRY(check_extent("v_cache", "the number of pages", v_cache.extents[0], to_.pages, "as in k_cache"));
        KITTENS_TRY(check_extent("v_cache", "the page size", v_cache.extents[2], k_cache_.extents[2], "as in k_cache"));
        return describe("v_descale", given_.v_descale, v, v_cache, true, 0, to_.tensors[1]);
    }

    status check_queries() {
        if (!given_.q.given()) {
            if (!given_.q_out.given() && !given_.q_descale.given()) return {};
            return refuse_alone(given_.q_out.given() ? "q_out" : "q_descale", "q");
        }
        tensor q;
        KITTENS_TRY(check_source("q", given_.q, q, !given_.q_out.given()));
        KITTENS_TRY(check_extent("q", "the head dimension", q.extents[3], k_.extents[3], "as in k"));
        if (q.extents[1] > 0 && (k_.extents[1] == 0 || q.extents[1] % k_.extents[1] != 0)) {
            return {status_code::invalid_argument, "k: the number of heads is %d; it must divide q's, %d",
                    int(k_.extents[1]), int(q.extents[1])};
        }
        tensor q_out = q;
        if (given_.q_out.given()) {
            KITTENS_TRY(check_target_type("q_out", given_.q_out.type));
            KITTENS_TRY(check_tokens({"q_out", given_.q_out.type, 4, "[B, S, H, D]", true}, given_.q_out, is_packed_,
                                     true, q_out));
            KITTENS_TRY(check_like("q_out", q_out, q, 4, "as in q"));
        }
        return describe("q_descale", given_.q_descale, q, q_out, false, rotated_, to_.tensors[2]);
    }

    status describe(const char* descale_name, const tensor& descale, const tensor& source, const tensor& target,
                    bool is_paged, int rotated, appended_tensor& moved) const {
        const int heads = int(source.extents[1]), kv_heads = int(k_.extents[1]), run = to_.has_wide_runs ? 8 : 1;
        const bool is_in_place = !is_paged && !given_.q_out.given();
        const int pieces =
            rotated / (2 * run) + (is_in_place ? 0 : ceil_div(int(source.extents[3]) - rotated, 2 * run));
        moved = {.from = as_view<const void, 4>(source),
                 .to = as_view<void, 4>(target),
                 .descale = {},
                 .heads_per_kv = divisor(heads == 0 ? 1 : heads / kv_heads),
                 .pieces_per_head = divisor(std::max(pieces, 1)),
                 .rotated = rotated,
                 .pieces = heads * pieces,
                 .is_paged = is_paged,
                 .is_fp8 = target.type == dtype::e4m3};
        if (!descale.given()) return {};
        if (!moved.is_fp8) {
            return {status_code::invalid_argument, "%s: it is given for a %s tensor; that must be e4m3", descale_name,
                    name_of(target.type)};
        }
        KITTENS_TRY(checked_view(descale_name, descale, "[B, Hk]", moved.descale));
        KITTENS_TRY(check_extent(descale_name, "B", moved.descale.extents[0], to_.batch.size, "the batch size"));
        return check_extent(descale_name, "Hk", moved.descale.extents[1], kv_heads, "as in k");
    }

    const append_arguments& given_;
    append_parameters& to_;
    bool is_packed_;
    tensor k_, k_cache_;  // [batch or page, head, token, dim]
    int rotated_ = 0;
};

}  // namespace kittens::kernels

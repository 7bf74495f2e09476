// What a latent (MLA) call must be, beyond any attention call.
#pragma once

#include <kittens/kernels/attn/host/problem.cuh>

namespace kittens::kernels {

inline constexpr int64_t max_listed_keys = 65536;

inline status check_not_given(const char* name, bool is_given, const char* reason) {
    if (!is_given) return {};
    return {status_code::invalid_argument, "%s: it is given; %s", name, reason};
}

/// Comes before the other checks, whose messages would send the caller the wrong way.
inline status check_lists_alone(const attention_arguments& given) {
    if (!given.key_slots.given()) return {};
    constexpr const char* reason = "with key_slots it must not be, as a query sees exactly the keys in its list";
    KITTENS_TRY(check_not_given("page_table", given.page_table.given(), reason));
    KITTENS_TRY(check_not_given("seq_lens", given.seq_lens.given(), reason));
    return check_not_given("causal", given.causal, reason);
}

inline status check_values_in_keys(const tensor& k, const tensor& v) {
    constexpr const char* reason = "as a head dimension of 576 needs v to be k[..., :512]";
    if (v.data != k.data && k.extents[0] > 0) {
        return {status_code::invalid_argument, "v: the address is %p; it must be k's, %p, %s", v.data, k.data, reason};
    }
    for (const int axis : {0, 1}) {
        const char* const stride = axis == 0 ? "the stride of axis 0" : "the stride of axis 1";
        if (k.extents[axis] > 1) KITTENS_TRY(check_extent("v", stride, v.strides[axis], k.strides[axis], reason));
    }
    return {};
}

/// For a problem that has passed the other checks.
inline status check_latent(const attention_arguments& given, bool with_data, attention_problem& problem) {
    if (!problem.is_latent())
        return check_not_given("key_slots", problem.is_sparse(), "that needs a head dimension of 576");
    KITTENS_TRY(
        check_type("q", problem.kind.q, problem.kind.q != dtype::e4m3, "bf16 or fp16 with a head dimension of 576"));
    KITTENS_TRY(check_extent("k", "the number of heads", problem.kv_heads, 1, "with a head dimension of 576"));
    if (!problem.kind.paged) {
        return {status_code::invalid_argument,
                "page_table: it is not given; a head dimension of 576 needs it or key_slots"};
    }
    if (with_data) KITTENS_TRY(check_values_in_keys(given.k, given.v));
    constexpr const char* reason = "with a head dimension of 576 it must not be";
    KITTENS_TRY(check_not_given("window.left", given.window.left.has_value(), reason));
    KITTENS_TRY(check_not_given("window.right", given.window.right.has_value(), reason));
    KITTENS_TRY(check_not_given("softcap", given.softcap.has_value(), reason));
    KITTENS_TRY(check_not_given("alibi_slopes", given.alibi_slopes.given(), reason));
    KITTENS_TRY(check_not_given("sinks", given.sinks.given(), reason));
    if (!given.v_descale.given()) problem.v_descale = problem.k_descale;
    return {};
}

}  // namespace kittens::kernels

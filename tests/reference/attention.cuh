// Inputs for attention, and its reference in double precision.
#pragma once

#include <tests/reference/comparison.cuh>

#include <optional>

namespace kittens::test {

struct attention_case {
    int64_t batch = 1, queries = 0, keys = 0, heads = 1, kv_heads = 1, dim = 128;
    bool causal = false;
    dtype type = dtype::bf16;

    shape q_extents() const { return {batch, queries, heads, dim}; }
    shape kv_extents() const { return {batch, keys, kv_heads, dim}; }
    shape lse_extents() const { return {batch, heads, queries}; }
    int64_t kv_head_of(int64_t head) const { return head / (heads / kv_heads); }
    int64_t keys_seen_by(int64_t query) const {
        return causal ? std::clamp<int64_t>(query + keys - queries + 1, 0, keys) : keys;
    }
};

struct attention_inputs {
    attention_case size;
    host_tensor q, k, v;
    std::optional<float> scale = {};
    /// Q and K are integers whose dot products FP32 holds exactly.
    bool exact_scores = false;
};

inline attention_inputs normal_inputs(const attention_case& size, uint64_t seed = 1) {
    return {size, normal_tensor(size.type, size.q_extents(), 3 * seed),
            normal_tensor(size.type, size.kv_extents(), 3 * seed + 1),
            normal_tensor(size.type, size.kv_extents(), 3 * seed + 2)};
}

struct attention_row {
    std::vector<expectation> o;
    expectation lse;
};

/// With p the true weights and u the type's unit roundoff, the bounds add up these errors:
/// - A score is off by under `drift`: D truncations to FP32 of sums that are at most |q| |k|, and four roundings as it
///   is scaled. With exp2's 2^-22, that changes a weight, and the weights' sum, by a factor of up to exp(drift) each.
/// - A weight rounds to the type before it multiplies v: u of it or, among fp16's subnormals, 2^-25 of a sum that is
///   at least 1.
/// - Sums over the keys are FP32 and truncate, and the division is approximate: 2^-23 for each key, and for 8 more.
/// - The output rounds to the type.
inline attention_row attention_reference(const attention_inputs& inputs, int64_t batch, int64_t query, int64_t head) {
    const attention_case& size = inputs.size;
    const int64_t seen = size.keys_seen_by(query), dim = size.dim, kv_head = size.kv_head_of(head);
    attention_row row{std::vector<expectation>(dim), {-HUGE_VAL, 0}};
    if (seen == 0) return row;

    const double scale = inputs.scale ? *inputs.scale : 1 / std::sqrt(static_cast<double>(dim));
    const float* q = inputs.q.at({batch, query, head});
    std::vector<double> scores(seen);
    double largest_score = 0, longest_key = 0;
    for (int64_t key = 0; key < seen; ++key) {
        const float* k = inputs.k.at({batch, key, kv_head});
        scores[key] = scale * dot(q, k, dim);
        largest_score = std::max(largest_score, std::abs(scores[key]));
        if (!inputs.exact_scores) longest_key = std::max(longest_key, std::sqrt(dot(k, k, dim)));
    }
    const double peak = *std::max_element(scores.begin(), scores.end());
    double total = 0;
    for (const double score : scores) total += std::exp(score - peak);
    const double lse = peak + std::log(total);

    const double dot_error = static_cast<double>(dim) * 0x1p-23 * scale * std::sqrt(dot(q, q, dim)) * longest_key;
    const double drift = dot_error + 0x1p-22 * (largest_score + 1);
    const double summing = static_cast<double>(seen + 8) * 0x1p-23, u = unit_roundoff(size.type);
    const double relative = std::expm1(2 * drift + u + 2 * summing);
    const double subnormal = size.type == dtype::fp16 ? 0x1p-25 : 0;
    for (int64_t key = 0; key < seen; ++key) {
        const float* v = inputs.v.at({batch, key, kv_head});
        const double p = std::exp(scores[key] - lse), p_error = p * relative + subnormal;
        for (int64_t col = 0; col < dim; ++col) {
            row.o[col].value += p * v[col];
            row.o[col].bound += p_error * std::abs(v[col]);
        }
    }
    // The last term is for weights so small that FP32 flushes them to zero.
    for (expectation& o : row.o) o.bound += u * (std::abs(o.value) + o.bound) + subnormal + 0x1p-100;
    row.lse = {lse, drift + summing + 0x1p-21 * (std::abs(lse) + std::abs(peak) + 1)};
    return row;
}

/// Compares every row, or an even sample if that would take more than `budget` of keys times D. `lse` may be null.
inline comparison compare_attention(const attention_inputs& inputs, const host_tensor& o, const host_tensor* lse,
                                    double budget = 1e7) {
    const attention_case& size = inputs.size;
    comparison result;
    result.forbid_nan("o", o);
    if (lse != nullptr) result.forbid_nan("lse", *lse);
    const double affordable_rows = budget / static_cast<double>((size.keys + 1) * size.dim);
    for_sample(count_of(size.lse_extents()), affordable_rows, [&](int64_t flat) {
        const int64_t query = flat % size.queries, head = flat / size.queries % size.heads;
        const int64_t batch = flat / size.queries / size.heads;
        const attention_row expected = attention_reference(inputs, batch, query, head);
        const float* actual = o.at({batch, query, head});
        for (int64_t col = 0; col < size.dim; ++col) {
            result.add_output("o", {batch, query, head, col}, actual[col], expected.o[col]);
        }
        if (lse != nullptr) result.add("lse", {batch, head, query}, lse->values[flat], expected.lse);
    });
    return result;
}

}  // namespace kittens::test

// Attention's reference, in double precision.
#pragma once

#include <tests/reference/attention_inputs.cuh>
#include <tests/reference/comparison.cuh>

namespace kittens::test {

struct expected_row {
    std::vector<expectation> o;
    expectation lse;
};

struct row_scores {
    std::vector<std::pair<int64_t, double>> of_keys;  // each key that the query sees, counted through the batch
    /// The most that any of them is off by: D truncations to FP32 of sums that are at most |q| |k|, four roundings as
    /// it is scaled and four more for each further step, and tanh's 2^-11.
    double drift = 0;
};

inline double descale_for(const host_tensor& descales, const attention_case& size, query_place at) {
    return descales.type == dtype::none ? 1 : *descales.at({at.batch, size.kv_head_of(at.head)});
}

inline row_scores reference_scores(const attention_inputs& inputs, query_place at) {
    const attention_case& size = inputs.size;
    const sequence_lengths start = size.start_of(at.batch), own = size.lengths_of(at.batch);
    const int64_t dim = size.dim, own_key = at.query + own.keys - own.queries;
    const double scale = (inputs.scale ? *inputs.scale : 1 / std::sqrt(static_cast<double>(dim))) *
                         descale_for(inputs.q_descale, size, at) * descale_for(inputs.k_descale, size, at);
    const float* q = token_row(inputs.q, start.queries + at.query, at.head);
    const double dot_error = static_cast<double>(dim) * 0x1p-23 * scale * std::sqrt(dot(q, q, dim));

    row_scores row;
    const auto [begin, end] = size.keys_seen_by(at);
    for (int64_t key = begin; key < end; ++key) {
        if (inputs.sees && !inputs.sees(at, key)) continue;
        const float* k = token_row(inputs.k, start.keys + key, size.kv_head_of(at.head));
        double score = 0, error = inputs.exact_scores ? 0 : dot_error * std::sqrt(dot(k, k, dim));
        const auto becomes = [&](double changed, double relative_error = 0x1p-22) {
            score = changed;
            error += relative_error * std::abs(score);
        };
        becomes(scale * dot(q, k, dim), size.kv_type() == dtype::e4m3 ? 0x1p-21 : 0x1p-22);
        if (size.softcap) becomes(*size.softcap * std::tanh(score / *size.softcap), 0x1p-11 + 0x1p-22);
        if (size.alibi != slopes_for::nobody) {
            const int64_t first = size.alibi == slopes_for::each_sequence ? at.batch * size.heads : 0;
            becomes(score - inputs.slopes.values[first + at.head] * static_cast<double>(std::abs(own_key - key)));
        }
        if (inputs.score) becomes(inputs.score(score, at, key));
        row.of_keys.emplace_back(start.keys + key, score);
        row.drift = std::max(row.drift, error);
    }
    return row;
}

/// The simulator's hooks would make it several times slower.
__attribute__((no_sanitize("thread"))) inline void add_weighted(expectation* sums, const float* values, int64_t count,
                                                                double weight, double error) {
    for (int64_t col = 0; col < count; ++col) {
        sums[col].value += weight * values[col];
        sums[col].bound += error * __builtin_fabsf(values[col]);
    }
}

/// With p the true weights and u the unit roundoff of q's type, the bounds add up these errors:
/// - The scores' drift and exp2's 2^-22 change a weight, and the weights' sum, by a factor of up to exp(drift) each.
/// - A weight rounds to q's type before it multiplies v: u of it or, among the subnormals, 2^-25 of the sum in fp16 and
///   2^-17 in e4m3.
/// - Sums over the keys are FP32 and truncate, and the division is approximate: 2^-23 for each key, and for 8 more.
///   FP8 products are summed to 13 bits, but may never lose more than 5%.
/// - Adding a sink, and merging the parts of a paged sequence, each weigh the result by a difference of two LSEs.
/// - The output rounds to its type.
inline expected_row attention_reference(const attention_inputs& inputs, query_place at) {
    const attention_case& size = inputs.size;
    const row_scores scores = reference_scores(inputs, at);
    const double sink = size.sinks ? inputs.sinks.values[at.head] : -HUGE_VAL;
    double peak = sink;
    for (const auto& [key, score] : scores.of_keys) peak = std::max(peak, score);
    expected_row row{std::vector<expectation>(size.dv()), {-HUGE_VAL, 0}};
    if (peak == -HUGE_VAL) return row;
    double total = std::exp(sink - peak);
    for (const auto& [key, score] : scores.of_keys) total += std::exp(score - peak);
    const double lse = peak + std::log(total);

    const bool fp8 = size.type == dtype::e4m3;
    const auto terms = static_cast<double>(scores.of_keys.size() + 8);
    const double drift = scores.drift + 0x1p-22, summing = terms * 0x1p-23;
    const double logarithm = 0x1p-21 * (std::abs(lse) + std::abs(peak) + (fp8 ? 8 : 1));
    const double reweighing = 2 * logarithm * ((size.sinks ? 1 : 0) + (size.page_size > 0 ? 1 : 0));
    const double relative = std::expm1(2 * drift + unit_roundoff(size.type) + 2 * summing + reweighing) +
                            (fp8 ? std::min(terms * 0x1p-13, 0.05) : 0);
    const double fp16_subnormal = size.type == dtype::fp16 ? 0x1p-25 : 0;
    const double v_descale = descale_for(inputs.v_descale, size, at);
    for (const auto& [key, score] : scores.of_keys) {
        const float* v = token_row(inputs.v, key, size.kv_head_of(at.head));
        const double p = std::exp(score - lse) * v_descale;
        const double p_error = p * relative + (fp8 ? 0x1p-17 : fp16_subnormal) * v_descale;
        add_weighted(row.o.data(), v, size.dv(), p, p_error);
    }
    // The last term is for weights so small that FP32 flushes them to zero.
    for (expectation& o : row.o) {
        o.bound += unit_roundoff(size.o_type()) * (std::abs(o.value) + o.bound) + fp16_subnormal + 0x1p-100;
    }
    row.lse = {lse, drift + summing + logarithm + reweighing};
    return row;
}

/// Compares every row, or an even sample if that would take more than `budget` of keys times D. `lse` may be null.
inline comparison compare_attention(const attention_inputs& inputs, const host_tensor& o, const host_tensor* lse,
                                    double budget = 1e7) {
    const attention_case& size = inputs.size;
    comparison result;
    result.forbid_nan("o", o);
    if (lse != nullptr) result.forbid_nan("lse", *lse);
    const auto sequences = static_cast<double>(size.sequences());
    for_sample(size.sequences(), 1000, [&](int64_t batch) {
        const sequence_lengths own = size.lengths_of(batch), start = size.start_of(batch);
        const double affordable_rows = budget / std::min(sequences, 1000.0) / double((own.keys + 1) * size.dim);
        for_sample(own.queries * size.heads, affordable_rows, [&](int64_t flat) {
            const int64_t query = flat % own.queries, head = flat / own.queries, token = start.queries + query;
            const expected_row expected = attention_reference(inputs, {batch, head, query});
            for (int64_t col = 0; col < size.dv(); ++col) {
                result.add_output("o", {batch, query, head, col}, token_row(o, token, head)[col], expected.o[col]);
            }
            if (lse == nullptr) return;
            const float actual = lse->extents.size() == 2 ? *lse->at({head, token}) : *lse->at({batch, head, query});
            result.add("lse", {batch, head, query}, actual, expected.lse);
        });
    });
    return result;
}

}  // namespace kittens::test

// The reference for attention's gradients, in double precision.
#pragma once

#include <tests/reference/attention.cuh>

namespace kittens::test {

struct expected_gradients {
    /// The forward's results, rounded, for the backward pass to read.
    host_tensor o, lse;
    /// In the order of the tensors' packed values.
    std::vector<expectation> dq, dk, dv, dsinks;
};

/// The derivative of a variant's `score` at a scaled score.
using reference_slope = std::function<double(double score, query_place, int64_t key)>;

/// The simulator's hooks would make it several times slower.
__attribute__((no_sanitize("thread"))) inline void add_multiple(expectation* sums, expectation factor, const float* row,
                                                                int64_t cols) {
    for (int64_t col = 0; col < cols; ++col) {
        sums[col].value += factor.value * row[col];
        sums[col].bound += factor.bound * __builtin_fabsf(row[col]);
    }
}

/// With u the type's unit roundoff, the bounds add up these errors:
/// - A weight is off by a factor of up to exp(drift), with the LSE's rounding and exp2's 2^-22 added to the drift.
/// - dO . V and dO . O are FP32 sums that truncate, and O has been rounded to the type.
/// - A soft-cap's slope is off by twice tanh's 2^-11.
/// - Weights and dS round to the type: u of them or, among fp16's subnormals, 2^-25.
/// - Sums over queries or keys are FP32 and truncate, and each gradient rounds to the type.
inline expected_gradients backward_reference(const attention_inputs& inputs, const host_tensor& dout,
                                             const reference_slope& slope_of = {}, const host_tensor& dlse = {}) {
    const attention_case& size = inputs.size;
    const auto like = [](const host_tensor& model) { return std::vector<expectation>(model.values.size()); };
    expected_gradients all{{size.type, size.o_extents()},
                           {dtype::fp32, size.lse_extents()},
                           like(inputs.q),
                           like(inputs.k),
                           like(inputs.v),
                           like(inputs.sinks)};
    const double scale = inputs.scale ? *inputs.scale : 1 / std::sqrt(static_cast<double>(size.dim));
    const double u = unit_roundoff(size.type), tiny = size.type == dtype::fp16 ? 0x1p-25 : 0x1p-100;
    const auto add_row = [&](query_place at) {
        const sequence_lengths own = size.lengths_of(at.batch), start = size.start_of(at.batch);
        const int64_t token = start.queries + at.query, kv_head = size.kv_head_of(at.head), dv = size.dv();
        const float *q = token_row(inputs.q, token, at.head), *d = token_row(dout, token, at.head);
        const expected_row forward = attention_reference(inputs, at);
        const double lse = forward.lse.value, dot_error = static_cast<double>(dv + 2) * 0x1p-23;
        float* const stored_lse =
            size.packs_queries() ? all.lse.at({at.head, token}) : all.lse.at({at.batch, at.head, at.query});
        *stored_lse = float(lse);
        const double through_lse = dlse.values.empty() ? 0 : dlse.values[stored_lse - all.lse.values.data()];
        expectation delta{-through_lse, dot_error * std::abs(through_lse)};
        for (int64_t col = 0; col < dv; ++col) {
            const double o = forward.o[col].value;
            const float stored = token_row(all.o, token, at.head)[col] = rounded(size.type, static_cast<float>(o));
            delta.value += d[col] * o;
            delta.bound += std::abs(d[col]) * (std::abs(stored - o) + dot_error * std::abs(o));
        }
        const row_scores scores = reference_scores(inputs, at);
        const double summing = static_cast<double>(own.queries * size.heads + own.keys + 16) * 0x1p-23;
        const double relative = std::expm1(scores.drift + 0x1p-21 * (std::abs(lse) + 1) + summing);
        if (size.sinks) {
            const double weight = std::exp(inputs.sinks.values[at.head] - lse);
            all.dsinks[at.head].value -= weight * delta.value;
            all.dsinks[at.head].bound += weight * (delta.bound + (relative + 0x1p-16) * std::abs(delta.value));
        }
        const double d_squared = dot(d, d, dv);
        for (const auto& [key, score] : scores.of_keys) {
            const float *k = token_row(inputs.k, key, kv_head), *v = token_row(inputs.v, key, kv_head);
            const double p = std::exp(score - lse), scaled = slope_of || size.softcap ? scale * dot(q, k, size.dim) : 0;
            double slope = slope_of ? slope_of(scaled, at, key - start.keys) : 1;
            if (size.softcap) slope = 1 - std::pow(std::tanh(scaled / *size.softcap), 2);
            const double gap = dot(d, v, dv) - delta.value;
            const double gap_error = delta.bound + dot_error * std::sqrt(d_squared * dot(v, v, dv));
            const double slope_error = size.softcap || slope_of ? 0x1p-10 + scores.drift : 0;
            const double most = p * (1 + relative) * (std::abs(gap) + gap_error) * (std::abs(slope) + slope_error);
            const expectation ds{scale * p * gap * slope, scale * (most * (1 + u) - std::abs(p * gap * slope) + tiny)};
            const int64_t kv_row = key * size.kv_heads + kv_head;
            add_multiple(&all.dq[(token * size.heads + at.head) * size.dim], ds, k, size.dim);
            add_multiple(&all.dk[kv_row * size.dim], ds, q, size.dim);
            add_multiple(&all.dv[kv_row * dv], {p, p * ((1 + relative) * (1 + u) - 1) + tiny}, d, dv);
        }
    };
    for (int64_t batch = 0; batch < size.sequences(); ++batch) {
        for (int64_t row = 0; row < size.heads * size.lengths_of(batch).queries; ++row) {
            add_row({batch, row % size.heads, row / size.heads});
        }
    }
    // A gradient to which nothing adds must be exactly 0.
    for (std::vector<expectation>* gradient : {&all.dq, &all.dk, &all.dv}) {
        for (expectation& each : *gradient) {
            if (each.bound > 0) each.bound += u * (std::abs(each.value) + each.bound) + tiny;
        }
    }
    return all;
}

/// Elements are named by their row, counted through the whole tensor, and their column.
inline void compare_gradient(comparison& result, const char* name, const host_tensor& actual,
                             const std::vector<expectation>& expected) {
    const int64_t cols = actual.extents.back();
    for (int64_t at = 0; at < std::ssize(expected); ++at) {
        result.add_output(name, {at / cols, at % cols}, actual.values[at], expected[at]);
    }
}

}  // namespace kittens::test

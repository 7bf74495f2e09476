// Attention problems, and seeded inputs for them.
#pragma once

#include <kittens/kernels/attn/attention.cuh>
#include <tests/reference/host_tensor.cuh>

#include <algorithm>

namespace kittens::test {

struct sequence_lengths {
    int queries = 0, keys = 0;
};

/// One query of one head, counted from the start of its sequence.
struct query_place {
    int64_t batch, head, query;
};

enum class slopes_for { nobody, each_head, each_sequence };

struct attention_case {
    int64_t batch = 1, queries = 0, keys = 0, heads = 1, kv_heads = 1, dim = 128;
    bool causal = false;
    dtype type = dtype::bf16;
    int64_t value_dim = 0;  // 0 means `dim`
    attention_window window = {};
    std::optional<float> softcap = {};
    slopes_for alibi = slopes_for::nobody;
    bool sinks = false;
    /// If given, these replace `batch`, `queries` and `keys`, and the sequences are packed.
    std::vector<sequence_lengths> lengths = {};
    /// If not 0, the keys go to pages. The queries are then packed only if their lengths differ.
    int page_size = 0;
    bool fp8_cache = false;
    bool batch_invariant = false;

    dtype kv_type() const { return fp8_cache ? dtype::e4m3 : type; }
    dtype o_type() const { return type == dtype::e4m3 ? dtype::bf16 : type; }
    int64_t dv() const { return value_dim == 0 ? dim : value_dim; }
    int64_t kv_head_of(int64_t head) const { return head / (heads / kv_heads); }

    int64_t sequences() const { return lengths.empty() ? batch : std::ssize(lengths); }
    sequence_lengths lengths_of(int64_t index) const {
        return lengths.empty() ? sequence_lengths{static_cast<int>(queries), static_cast<int>(keys)} : lengths[index];
    }
    /// The tokens before the sequence. `index` may be one past the last.
    sequence_lengths start_of(int64_t index) const {
        if (lengths.empty()) return {static_cast<int>(index * queries), static_cast<int>(index * keys)};
        sequence_lengths start;
        for (int64_t each = 0; each < index; ++each) {
            start.queries += lengths[each].queries;
            start.keys += lengths[each].keys;
        }
        return start;
    }
    sequence_lengths total() const { return start_of(sequences()); }

    bool packs_queries() const {
        const auto differs = [&](sequence_lengths each) { return each.queries != lengths[0].queries; };
        return !lengths.empty() && (page_size == 0 || std::ranges::any_of(lengths, differs));
    }
    shape q_extents() const { return query_extents(dim); }
    shape o_extents() const { return query_extents(dv()); }
    shape k_extents() const { return key_extents(dim); }
    shape v_extents() const { return key_extents(dv()); }
    shape lse_extents() const {
        return packs_queries() ? shape{heads, total().queries} : shape{sequences(), heads, lengths_of(0).queries};
    }

    /// The first key that the mask and the window leave to the query, and one past the last.
    std::pair<int64_t, int64_t> keys_seen_by(query_place at) const {
        const sequence_lengths own = lengths_of(at.batch);
        const int64_t own_key = at.query + own.keys - own.queries;
        const int64_t begin = std::max<int64_t>(own_key - window.left.value_or(INT32_MAX), 0);
        const int64_t end = own_key + 1 + (causal ? 0 : window.right.value_or(INT32_MAX));
        return {begin, std::max(begin, std::min<int64_t>(end, own.keys))};
    }

private:
    shape query_extents(int64_t width) const {
        if (packs_queries()) return {total().queries, heads, width};
        return {sequences(), lengths_of(0).queries, heads, width};
    }
    shape key_extents(int64_t width) const {
        return lengths.empty() ? shape{batch, keys, kv_heads, width} : shape{total().keys, kv_heads, width};
    }
};

/// One head's values for a token, counted through all the sequences, in a dense or packed tensor.
template <class Tensor>
auto* token_row(Tensor& values, int64_t token, int64_t head) {
    return values.values.data() + (token * values.extents.end()[-2] + head) * values.extents.back();
}

/// K and V are in order, even if the call puts them in pages. A tensor with no type is not given.
struct attention_inputs {
    attention_case size;
    host_tensor q, k, v;
    std::optional<float> scale = {};
    /// Q and K are integers whose dot products the tensor cores sum exactly.
    bool exact_scores = false;
    host_tensor slopes = {}, sinks = {}, q_descale = {}, k_descale = {}, v_descale = {};
    /// What a variant does, after all that `size` asks for.
    std::function<bool(query_place, int64_t key)> sees = {};
    std::function<double(double score, query_place, int64_t key)> score = {};
};

/// FP32 values from `middle` / 2 to 1.5 * `middle`.
inline host_tensor factors_around(float middle, shape extents, uint64_t seed) {
    host_tensor result(dtype::fp32, std::move(extents));
    random_stream random(seed);
    for (float& value : result.values) value = middle * static_cast<float>(0.5 + random.uniform());
    return result;
}

/// Values whose deviation is about 1, after any descale. FP8 products are summed to so few bits that a bound on their
/// error would hide real faults, so an FP8 Q and its K are small integers.
inline attention_inputs normal_inputs(const attention_case& size, uint64_t seed = 1) {
    const bool fp8 = size.type == dtype::e4m3, descaled = size.kv_type() == dtype::e4m3;
    const float deviation = descaled ? 16 : 1;
    attention_inputs inputs{size,
                            fp8 ? integer_tensor(size.type, size.q_extents(), 3 * seed, -4, 4)
                                : normal_tensor(size.type, size.q_extents(), 3 * seed),
                            fp8 ? integer_tensor(size.type, size.k_extents(), 3 * seed + 1, -4, 4)
                                : normal_tensor(size.kv_type(), size.k_extents(), 3 * seed + 1, 0, deviation),
                            normal_tensor(size.kv_type(), size.v_extents(), 3 * seed + 2, 0, deviation)};
    inputs.exact_scores = fp8;
    const shape each_kv_head{size.sequences(), size.kv_heads};
    if (fp8) inputs.q_descale = factors_around(0.4f, each_kv_head, seed + 100);
    if (descaled) {
        inputs.k_descale = factors_around(fp8 ? 0.4f : 1 / deviation, each_kv_head, seed + 200);
        inputs.v_descale = factors_around(1 / deviation, each_kv_head, seed + 300);
    }
    if (size.alibi == slopes_for::each_head) inputs.slopes = factors_around(0.05f, {size.heads}, seed + 400);
    if (size.alibi == slopes_for::each_sequence) {
        inputs.slopes = factors_around(0.05f, {size.sequences(), size.heads}, seed + 400);
    }
    if (size.sinks) inputs.sinks = normal_tensor(dtype::fp32, {size.heads}, seed + 500, 3, 2);
    return inputs;
}

}  // namespace kittens::test

// An attention call's tensors on the device.
#pragma once

#include <kittens/kernels/attn/attention.cuh>
#include <tests/kernels/call.cuh>
#include <tests/reference/attention.cuh>

#include <bit>

namespace kittens::test {

inline constexpr int head_dims[] = {64, 128, 256};

inline std::ostream& operator<<(std::ostream& stream, const attention_case& size) {
    stream << (size.type == dtype::fp16 ? "fp16" : size.type == dtype::bf16 ? "bf16" : "e4m3");
    stream << (size.causal ? " causal" : " full") << ", B " << size.sequences() << ", Sq x Sk";
    for (int64_t index = 0; index < clamp(std::ssize(size.lengths), 1, 12); ++index) {
        stream << ' ' << size.lengths_of(index).queries << 'x' << size.lengths_of(index).keys;
    }
    stream << ", H " << size.heads << ", Hk " << size.kv_heads << ", D " << size.dim << ", Dv " << size.dv();
    if (size.packs_queries()) stream << ", packed";
    if (size.page_size > 0) stream << (size.fp8_cache ? ", e4m3" : ",") << " pages of " << size.page_size;
    if (size.window.left) stream << ", left " << *size.window.left;
    if (size.window.right) stream << ", right " << *size.window.right;
    if (size.softcap) stream << ", softcap " << *size.softcap;
    return stream << (size.alibi != slopes_for::nobody ? ", ALiBi" : "") << (size.sinks ? ", sinks" : "");
}

/// The simulator pretends to have `count` SMs meanwhile. A GPU has enough.
struct many_sms {
#ifdef KITTENS_SIMULATED
    explicit many_sms(int count) { sim::set_sm_count(count); }
    ~many_sms() { sim::set_sm_count(before); }
    int before = sim::sm_count();
#else
    explicit many_sms(int /*count*/) {}
#endif
};

/// Meanwhile the simulator, like a release build, does not check what the tables hold.
struct as_in_release {
#ifdef KITTENS_SIMULATED
    as_in_release() { sim::set_requirements(false); }
    ~as_in_release() { sim::set_requirements(true); }
#else
    as_in_release() {}  // NOLINT(modernize-use-equals-default): or it counts as unused
#endif
};

/// Replaces about a third of a table's entries with values at and far beyond its limits.
inline void spoil(const tensor& table, int limit, random_stream& random) {
    for (int64_t at = 0; table.given() && at < count_of(extents_of(table)); ++at) {
        const int choices[] = {-1, 0, limit, limit + 1, INT32_MAX, INT32_MIN, random.integer(-limit, 2 * limit)};
        if (random.integer(0, 2) == 0)
            memory::copy(static_cast<int*>(table.data) + at, &choices[random.integer(0, 6)], 4);
    }
}

struct attention_layouts {
    layout q = {}, k = {}, v = {}, o = {}, lse = {};
    /// Of the slopes, sinks and descales; and, as `padding` entries after each, of the int32 tables.
    layout tables = {};
};

/// The call under test: by default the library's own.
using attention_starter = std::function<status(const attention_arguments&, const call_options&)>;

/// Pages in a shuffled order. Each sequence has an entry to spare, and entries that are not in use are -1.
struct page_map {
    int64_t pages = 0, max_pages = 0;
    std::vector<int> table;

    explicit page_map(const attention_case& size) {
        if (size.page_size == 0) return;
        const auto pages_of = [&](int64_t batch) { return ceil_div(size.lengths_of(batch).keys, size.page_size); };
        pages = 2;
        for (int64_t batch = 0; batch < size.sequences(); ++batch) {
            pages += pages_of(batch);
            max_pages = std::max<int64_t>(max_pages, pages_of(batch) + 1);
        }
        std::vector<int> unused(pages);
        std::iota(unused.begin(), unused.end(), 0);
        random_stream random(pages + size.lengths_of(0).keys);
        table.assign(size.sequences() * max_pages, -1);
        for (int64_t batch = 0; batch < size.sequences(); ++batch) {
            for (int page = 0; page < pages_of(batch); ++page) {
                std::swap(unused[random.bits() % unused.size()], unused.back());
                table[batch * max_pages + page] = unused.back();
                unused.pop_back();
            }
        }
    }

    /// K or V as the call takes it. Slots that hold no key are NaN.
    host_tensor cache_of(const attention_case& size, const host_tensor& tokens) const {
        if (size.page_size == 0) return tokens;
        host_tensor cache(tokens.type, {pages, size.page_size, size.kv_heads, tokens.extents.back()});
        std::ranges::fill(cache.values, NAN);
        for (int64_t batch = 0, token = 0; batch < size.sequences(); ++batch) {
            for (int key = 0; key < size.lengths_of(batch).keys; ++key, ++token) {
                std::copy_n(token_row(tokens, token, 0), size.kv_heads * tokens.extents.back(),
                            cache.at({table[batch * max_pages + key / size.page_size], key % size.page_size}));
            }
        }
        return cache;
    }
};

class attention_call final : public kernel_call {
public:
    attention_inputs host;
    page_map paging{host.size};
    device_tensor q, k, v, o, lse;
    attention_starter starter = [](const attention_arguments& arguments, const call_options& options) {
        return attention(arguments, options);
    };

    explicit attention_call(attention_inputs given, const attention_layouts& layouts = {})
        : host(std::move(given)),
          q(host.q, layouts.q),
          k(paging.cache_of(host.size, host.k), layouts.k),
          v(paging.cache_of(host.size, host.v), layouts.v),
          o(host.size.o_type(), host.size.o_extents(), layouts.o),
          lse(dtype::fp32, host.size.lse_extents(), layouts.lse),
          arguments_(describe(layouts.tables)),
          workspace_(workspace_bytes({})) {}

    attention_arguments arguments() const { return arguments_; }

    /// Adds no more workspace than the call asks for. It ends at a guard band, and holds NaN or an earlier call's plan.
    call_options with_workspace(call_options options = {}) const {
        options.workspace_bytes = std::min(workspace_bytes(options), workspace_.size());
        options.workspace = workspace_.data() + workspace_.size() - options.workspace_bytes;
        return options;
    }

    bool used_workspace() const { return !all_nan_bytes(workspace_.download()); }

    status start(const call_options& options) const override { return starter(arguments_, with_workspace(options)); }
    std::vector<device_tensor*> outputs() override { return {&o, &lse}; }
    std::vector<device_tensor*> inputs() override {
        std::vector<device_tensor*> all{&q, &k, &v};
        for (device_tensor& table : tables_) all.push_back(&table);
        return all;
    }

    testing::AssertionResult is_right() const override {
        const host_tensor sums = lse.download();
        const comparison result = compare_attention(host, o.download(), &sums);
        // FP8's bounds are wide, because they allow every weight to round the same way. Together they do not.
        if (result.ok() && host.size.type == dtype::e4m3 && result.relative_error() > unit_roundoff(dtype::e4m3)) {
            return testing::AssertionFailure() << "the error is " << result.relative_error() << " in " << host.size;
        }
        return agrees(result) << " in " << host.size;
    }

private:
    attention_arguments describe(const layout& place) {
        const attention_case& size = host.size;
        const auto add = [&](const host_tensor& values) {
            return values.type == dtype::none ? tensor{} : tables_.emplace_back(values, place).view();
        };
        attention_arguments all{.q = q.view(),
                                .k = k.view(),
                                .v = v.view(),
                                .o = o.view(),
                                .lse = lse.view(),
                                .causal = size.causal,
                                .scale = host.scale,
                                .window = size.window,
                                .softcap = size.softcap,
                                .alibi_slopes = add(host.slopes),
                                .sinks = add(host.sinks),
                                .q_descale = add(host.q_descale),
                                .k_descale = add(host.k_descale),
                                .v_descale = add(host.v_descale),
                                .batch_invariant = size.batch_invariant};
        std::vector<int> query_starts{0}, key_starts{0}, keys;
        for (int64_t batch = 0; batch < size.sequences(); ++batch) {
            keys.push_back(size.lengths_of(batch).keys);
            key_starts.push_back(key_starts.back() + keys.back());
            query_starts.push_back(query_starts.back() + size.lengths_of(batch).queries);
        }
        const int64_t batch = size.sequences();
        const int step = 1 + place.padding;
        if (size.packs_queries()) all.cu_seqlens_q = add_integers(query_starts, {batch + 1}, step);
        if (size.page_size > 0) {
            all.page_table = add_integers(paging.table, {batch, paging.max_pages}, step);
            all.seq_lens = add_integers(keys, {batch}, step);
        } else if (size.packs_queries()) {
            all.cu_seqlens_k = add_integers(key_starts, {batch + 1}, step);
        }
        return all;
    }

    tensor add_integers(const std::vector<int>& values, const shape& extents, int step) {
        std::vector<unsigned char> bytes(values.size() * step * sizeof(int), nan_byte);
        for (size_t at = 0; at < values.size(); ++at) memcpy(&bytes[at * step * sizeof(int)], &values[at], sizeof(int));
        device_tensor& table = tables_.emplace_back(dtype::int32, shape{std::ssize(values) * step});
        table.storage().upload(bytes);
        tensor view = packed_tensor(table.view().data, dtype::int32, extents);
        for (int64_t& stride : view.strides) stride *= step;
        return view;
    }

    /// 0 for a call that will be refused.
    size_t workspace_bytes(const call_options& options) const {
        size_t bytes = 0;
        return attention_workspace(arguments_, bytes, options).ok() ? bytes : 0;
    }

    std::vector<device_tensor> tables_;
    attention_arguments arguments_;
    device_buffer<unsigned char> workspace_;
};

inline testing::AssertionResult is_right(const attention_case& size, int max_sms = 0,
                                         const attention_layouts& layouts = {}) {
    const attention_call call(normal_inputs(size), layouts);
    return call.ends_right(call.start({.max_sms = max_sms})) << " (max_sms " << max_sms << ")";
}

/// Each query matches one key that it sees, and no other within e^-256, so it must return that key's value bit for bit.
/// The check costs nothing, so it covers every element at any size, for up to 65,536 keys and a D of 16 or more.
inline testing::AssertionResult looks_up_exactly(const attention_case& size, int max_sms = 0,
                                                 const attention_starter& starter = {}) {
    // The match's score is a power of two, so that its weight is exact.
    const auto width = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size.dim)));
    const auto spell = [&](float* row, int64_t key, float length) {
        for (int64_t col = 0; col < width; ++col)
            row[size.dim - 1 - col] = (key >> col % 16 & 1) != 0 ? length : -length;
    };
    attention_inputs inputs{size, host_tensor(size.type, size.q_extents()),
                            host_tensor(size.kv_type(), size.k_extents()),
                            integer_tensor(size.kv_type(), size.v_extents(), 1, -100, 100), 1.0f};
    for (float& value : inputs.v.values) value = rounded(inputs.v.type, value);
    host_tensor expected(size.o_type(), size.o_extents());
    random_stream random(2);
    sequence_lengths start;
    for (int64_t batch = 0; batch < size.sequences(); ++batch) {
        const sequence_lengths own = size.lengths_of(batch);
        for (int64_t head = 0; head < size.heads; ++head) {
            const int64_t kv_head = size.kv_head_of(head), salt = 7919 * (batch * size.kv_heads + kv_head);
            for (int key = 0; key < own.keys; ++key)
                spell(token_row(inputs.k, start.keys + key, kv_head), key + salt, 1);
            for (int query = 0; query < own.queries; ++query) {
                const auto [begin, end] = size.keys_seen_by({batch, head, query});
                if (begin == end) continue;
                const int64_t choices[] = {end - 1, random.integer(int(begin), int(end - 1)), begin};
                const int64_t key = choices[(query + head + batch) % 3], token = start.queries + query;
                spell(token_row(inputs.q, token, head), key + salt, 2048.0f / static_cast<float>(width));
                std::copy_n(token_row(inputs.v, start.keys + key, kv_head), size.dv(),
                            token_row(expected, token, head));
            }
        }
        start = {start.queries + own.queries, start.keys + own.keys};
    }
    attention_call call(std::move(inputs));
    if (starter) call.starter = starter;
    testing::AssertionResult finished = completed(call.start({.max_sms = max_sms}));
    if (!finished) return finished << " in " << size;
    const host_tensor o = call.o.download();
    const int64_t at = std::ranges::mismatch(o.values, expected.values).in1 - o.values.begin();
    if (at == std::ssize(o.values)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "element " << at << " is " << o.values[at] << ", not " << expected.values[at]
                                       << " in " << size << " (max_sms " << max_sms << ")";
}

}  // namespace kittens::test

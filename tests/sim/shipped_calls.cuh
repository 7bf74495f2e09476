// Small problems for the shipped kernels, made through the public host calls alone.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/kernels/append/append.cuh>
#include <kittens/kernels/attn/backward.cuh>
#include <kittens/kernels/gemm/gemm.cuh>
#include <kittens/kernels/quantize/quantize.cuh>
#include <tests/support/device_buffer.cuh>
#include <tests/support/values.cuh>

#include <functional>
#include <numeric>

namespace kittens::test {

/// Owns the packed tensors of one problem.
class tensor_set {
public:
    using extents = std::initializer_list<int64_t>;
    struct array {
        device_buffer<unsigned char> bytes;
        bool is_output, is_constant = false;
    };

    /// Random multiples of a quarter: from -1 to 1, or for a scale up to 1.
    tensor input(dtype type, extents shape, bool is_scale = false) {
        const tensor made = add(type, shape, false);
        random_stream random(arrays_.size());
        const int size = bytes_of(type);
        unsigned char values[9][4];
        for (int index = 0; index < 9; ++index) encode(values[index], type, (index - 4) / 4.0f);
        for (size_t at = 0; at < arrays_.back().bytes.size(); at += size) {
            memcpy(arrays_.back().bytes.data() + at, values[random.integer(is_scale ? 5 : 0, 8)], size);
        }
        return made;
    }
    tensor scale(extents shape) { return input(dtype::fp32, shape, true); }
    tensor output(dtype type, extents shape) { return add(type, shape, true); }

    /// Promises that no earlier kernel writes the tensor.
    void make_constant(const tensor& given) {
        for (array& each : arrays_) each.is_constant |= each.bytes.data() == given.data;
    }

    tensor table(const std::vector<int>& values, int64_t rows = 0) {
        const int64_t count = std::ssize(values);
        const tensor made =
            rows == 0 ? add(dtype::int32, {count}, false) : add(dtype::int32, {rows, count / rows}, false);
        memcpy(made.data, values.data(), count * sizeof(int));
        return made;
    }

    /// Gives the call a workspace of the size that `query(bytes)` asks for. Later calls of the problem share it.
    template <class Query>
    status provide(call_options& options, Query&& query) {
        KITTENS_TRY(query(options.workspace_bytes));
        if (options.workspace_bytes > workspace_.size())
            return {status_code::invalid_argument, "enlarge the workspace"};
        options.workspace = workspace_.data();
        return {};
    }

    std::vector<array>& arrays() { return arrays_; }

private:
    static int bytes_of(dtype type) {
        return type == dtype::fp32 || type == dtype::int32 ? 4 : type == dtype::bf16 || type == dtype::fp16 ? 2 : 1;
    }

    static void encode(void* to, dtype type, float value) {
        const auto put = [&](auto element) { memcpy(to, &element, sizeof(element)); };
        if (type == dtype::fp32) put(value);
        if (type == dtype::bf16) put(bf16(value));
        if (type == dtype::fp16) put(fp16(value));
        if (type == dtype::e4m3) put(e4m3(value));
        if (type == dtype::uint8) put(static_cast<uint8_t>(8 + 4 * value));
    }

    tensor add(dtype type, extents shape, bool is_output) {
        tensor made;
        made.type = type;
        made.rank = static_cast<int>(shape.size());
        int64_t count = 1;
        for (int axis = made.rank - 1; axis >= 0; --axis) {
            made.extents[axis] = shape.begin()[axis];
            made.strides[axis] = std::exchange(count, count * made.extents[axis]);
        }
        arrays_.push_back({device_buffer<unsigned char>(count * bytes_of(type)), is_output});
        made.data = arrays_.back().bytes.data();
        return made;
    }

    std::vector<array> arrays_;
    device_buffer<unsigned char> workspace_{size_t{16} << 20};
};

using shipped_call = std::function<status(call_options)>;

struct gemm_problem {
    int64_t m, n, k;
    dtype in = dtype::e4m3, out = dtype::bf16;
    int64_t groups = 0;  // of b

    /// With block scales if it is FP8.
    gemm_arguments make(tensor_set& all) const {
        const int64_t steps = ceil_div(k, 128), blocks = ceil_div(n, 128);
        gemm_arguments call{.a = all.input(in, {m, k}),
                            .b = groups == 0 ? all.input(in, {n, k}) : all.input(in, {groups, n, k}),
                            .d = all.output(out, {m, n})};
        if (in != dtype::e4m3) return call;
        call.a_scale = all.scale({m, steps});
        call.b_scale = groups == 0 ? all.scale({blocks, steps}) : all.scale({groups, blocks, steps});
        return call;
    }
};

inline shipped_call calling(tensor_set& all, const gemm_arguments& arguments) {
    return [=, &all](call_options options) {
        KITTENS_TRY(all.provide(options, [&](size_t& bytes) { return gemm_workspace(arguments, bytes, options); }));
        return gemm(arguments, options);
    };
}

struct attention_problem {
    int64_t queries, keys, dim, heads = 1, kv_heads = 1;
    dtype type = dtype::bf16;
    bool causal = false;

    attention_arguments dense(tensor_set& all) const {
        return {.q = all.input(type, {1, queries, heads, dim}),
                .k = all.input(type, {1, keys, kv_heads, dim}),
                .v = all.input(type, {1, keys, kv_heads, dim}),
                .o = all.output(type == dtype::e4m3 ? dtype::bf16 : type, {1, queries, heads, dim}),
                .lse = all.output(dtype::fp32, {1, heads, queries}),
                .causal = causal};
    }

    /// Four sequences, of which one has no keys and one no queries.
    attention_arguments packed(tensor_set& all) const {
        return {.q = all.input(type, {queries, heads, dim}),
                .k = all.input(type, {keys, kv_heads, dim}),
                .v = all.input(type, {keys, kv_heads, dim}),
                .o = all.output(type, {queries, heads, dim}),
                .lse = all.output(dtype::fp32, {heads, queries}),
                .causal = causal,
                .cu_seqlens_q = all.table({0, 9, 9, 14, static_cast<int>(queries)}),
                .cu_seqlens_k = all.table({0, 130, 133, 133, static_cast<int>(keys)})};
    }

    /// Two sequences: one of `keys` keys, and one of 9.
    attention_arguments paged(tensor_set& all, int64_t page_size, dtype cache) const {
        const int64_t pages = ceil_div(keys, page_size);
        std::vector<int> page_table(2 * pages);
        std::iota(page_table.rbegin(), page_table.rend(), 0);
        return {.q = all.input(type, {2, queries, heads, dim}),
                .k = all.input(cache, {2 * pages, page_size, kv_heads, dim}),
                .v = all.input(cache, {2 * pages, page_size, kv_heads, dim}),
                .o = all.output(type, {2, queries, heads, dim}),
                .causal = causal,
                .page_table = all.table(page_table, 2),
                .seq_lens = all.table({static_cast<int>(keys), 9})};
    }

    /// The same for a `dim` of 576, where the values are the start of the keys.
    attention_arguments latent(tensor_set& all, int64_t page_size, dtype cache) const {
        attention_arguments call = paged(all, page_size, cache);
        call.v = call.k, call.v.extents[3] = 512;
        call.o = all.output(type, {2, queries, heads, 512});
        return call;
    }
};

inline shipped_call calling(tensor_set& all, const attention_arguments& arguments) {
    return [=, &all](call_options options) {
        KITTENS_TRY(
            all.provide(options, [&](size_t& bytes) { return attention_workspace(arguments, bytes, options); }));
        return attention(arguments, options);
    };
}

/// The forward call and then the backward one. Unless that is deterministic, `dq` is left out of the comparison.
inline shipped_call calling_backward(tensor_set& all, const attention_arguments& forward, bool deterministic) {
    const auto like = [&](const tensor& x, bool is_output) {
        const auto [a, b, c, d, unused] = x.extents;
        if (is_output) return x.rank == 3 ? all.output(x.type, {a, b, c}) : all.output(x.type, {a, b, c, d});
        return x.rank == 3 ? all.input(x.type, {a, b, c}) : all.input(x.type, {a, b, c, d});
    };
    const attention_gradients gradients{
        .dout = like(forward.o, false),
        .dq = like(forward.q, deterministic),
        .dk = like(forward.k, true),
        .dv = like(forward.v, true),
        .dsinks = forward.sinks.given() ? all.output(dtype::fp32, {forward.sinks.extents[0]}) : tensor{},
        .deterministic = deterministic};
    return [=, &all, first = calling(all, forward)](call_options options) {
        KITTENS_TRY(first(options));
        const auto query = [&](size_t& bytes) {
            return attention_backward_workspace(forward, gradients, bytes, options);
        };
        KITTENS_TRY(all.provide(options, query));
        return attention_backward(forward, gradients, options);
    };
}

inline shipped_call calling_quantize(tensor_set& all, int64_t rows, int64_t cols, int block_rows, int block_cols) {
    const auto blocks = [](int64_t extent, int size) { return size == 0 ? 1 : ceil_div(extent, size); };
    const quantize_arguments arguments{all.input(dtype::bf16, {rows, cols}), all.output(dtype::e4m3, {rows, cols}),
                                       all.output(dtype::fp32, {blocks(rows, block_rows), blocks(cols, block_cols)}),
                                       block_rows, block_cols};
    return [=](const call_options& options) { return quantize(arguments, options); };
}

}  // namespace kittens::test

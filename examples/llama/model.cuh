// A batch of sequences with their paged cache, and the step that adds one token to each.
#pragma once

#include "kernels.cuh"
#include "weights.cuh"

#include <kittens/kernels/append/append.cuh>
#include <kittens/kernels/attn/attention.cuh>

namespace llama {

struct sequences {
    static constexpr int page_size = 64;

    arena memory;
    global_view<int, 2> text, page_table;
    global_view<int, 1> lengths;
    std::vector<global_view<bf16, 4>> k_caches, v_caches;
    rotary_embedding rotary;

    sequences(const config& sizes, int batch, std::vector<int> prompt, int capacity) {
        const int64_t pages = ceil_div(capacity, page_size), pairs = sizes.head_dim / 2;
        lengths = memory.make<int>({batch});
        upload(lengths.data, std::vector<int>(batch, static_cast<int>(prompt.size())));
        text = memory.make<int>({batch, capacity});
        prompt.resize(capacity);
        for (int row = 0; row < batch; ++row) upload(text.at({row, 0}).data, prompt);

        // The sequences take pages in turn, as they would from an engine's pool.
        std::vector<int> table(batch * pages);
        for (int64_t i = 0; i < batch * pages; ++i) table[i] = static_cast<int>(i % pages * batch + i / pages);
        page_table = memory.make<int>({batch, pages});
        upload(page_table.data, table);
        for (int index = 0; index < sizes.layers; ++index) {
            k_caches.push_back(memory.make<bf16>({batch * pages, page_size, sizes.kv_heads, sizes.head_dim}));
            v_caches.push_back(memory.make<bf16>({batch * pages, page_size, sizes.kv_heads, sizes.head_dim}));
        }

        std::vector<float> cosines(capacity * pairs), sines(capacity * pairs);
        for (int64_t i = 0; i < capacity * pairs; ++i) {
            const int64_t place = i / pairs;
            const double angle = static_cast<double>(place) * sizes.frequencies[i % pairs];
            cosines[i] = static_cast<float>(std::cos(angle)), sines[i] = static_cast<float>(std::sin(angle));
        }
        const auto cos = memory.make<float>({capacity, pairs}), sin = memory.make<float>({capacity, pairs});
        upload(cos.data, cosines), upload(sin.data, sines);
        rotary = {cos, sin};
    }
};

/// Runs the model on each sequence's last `tokens` tokens: the whole prompt for prefill, and then one at a time.
class step {
public:
    global_view<float, 2> logits;

    step(const config& sizes, const weights& model, const sequences& state, int tokens)
        : sizes_(sizes),
          model_(model),
          state_(state),
          batch_(static_cast<int>(state.text.extents[0])),
          tokens_(tokens) {
        const int64_t rows = int64_t{batch_} * tokens, q_cols = int64_t{sizes.heads} * sizes.head_dim;
        x_ = memory_.make<bf16>({rows, sizes.hidden});
        const bool is_fp8 = model.layers[0].qkv.b.type == dtype::e4m3;
        normed_ = make_input(rows, sizes.hidden, is_fp8);
        last_normed_ = make_input(batch_, sizes.hidden, false);
        qkv_ = memory_.make<bf16>({rows, q_cols + 2 * int64_t{sizes.kv_heads} * sizes.head_dim});
        attended_ = memory_.make<bf16>({rows, q_cols});
        attended_input_ = is_fp8 ? make_input(rows, q_cols, true) : input{attended_};
        gated_ = make_input(rows, sizes.intermediate, is_fp8);
        logits = memory_.make<float>({batch_, sizes.vocabulary});

        // Attention has a workspace of its own, in which the first layer leaves its plan for the others.
        check(attention_workspace(attention_of(0), for_attention_.workspace_bytes));
        for_gemm_.workspace_bytes = 36 << 20;  // the most that a GEMM can use
        for (call_options* options : {&for_attention_, &for_gemm_}) {
            options->workspace = memory_.make<uint8_t>({static_cast<int64_t>(options->workspace_bytes)}).data;
        }
    }

    void enqueue(cudaStream_t stream) {
        stream_ = for_attention_.stream = for_gemm_.stream = stream;
        start(embed_kernel{state_.text, state_.lengths, model_.embedding, x_}, {tokens_, batch_});
        for (int index = 0; index < sizes_.layers; ++index) {
            const layer& at = model_.layers[index];
            multiply(normalise(x_, at.attention_norm, normed_), at.qkv, {.a = {}, .d = qkv_});
            check(append_to_cache({.k = heads_of(qkv_, sizes_.heads, sizes_.kv_heads),
                                   .v = heads_of(qkv_, sizes_.heads + sizes_.kv_heads, sizes_.kv_heads),
                                   .k_cache = state_.k_caches[index],
                                   .v_cache = state_.v_caches[index],
                                   .page_table = state_.page_table,
                                   .seq_lens = state_.lengths,
                                   .q = heads_of(qkv_, 0, sizes_.heads),
                                   .rotary = state_.rotary},
                                  {.stream = stream}));
            check(attention(attention_of(index), for_attention_));
            if (const auto& [q, scale] = attended_input_; scale.given())
                check(quantize({.x = attended_, .q = q, .scale = scale}, {.stream = stream}));
            multiply(attended_input_, at.out, {.a = {}, .d = x_, .accumulate = true});
            multiply(normalise(x_, at.mlp_norm, normed_), at.gate_up,
                     {.a = {},
                      .d = gated_.values,
                      .activation = activation::swiglu,
                      .d_scale = gated_.scale,
                      .gate_then_up = true});
            multiply(gated_, at.down, {.a = {}, .d = x_, .accumulate = true});
        }
        const global_view<bf16, 2> last_tokens{
            x_.at({tokens_ - 1, 0}).data, {batch_, sizes_.hidden}, {tokens_ * x_.strides[0], 1}};
        multiply(normalise(last_tokens, model_.final_norm, last_normed_), model_.head, {.a = {}, .d = logits});
        start(greedy_kernel{logits, state_.text, state_.lengths}, {batch_});
    }

private:
    /// What a GEMM takes as `a`. Only FP8 has scales.
    struct input {
        tensor values = {}, scale = {};
    };

    input make_input(int64_t rows, int64_t cols, bool is_fp8) {
        if (!is_fp8) return {memory_.make<bf16>({rows, cols})};
        const auto scales = memory_.make<float>({ceil_div(cols, 128), round_up(rows, 4)});
        return {memory_.make<e4m3>({rows, cols}),
                global_view<float, 2>{scales.data, {rows, scales.extents[0]}, {1, scales.strides[0]}}};
    }

    template <class Kernel>
    void start(const Kernel& kernel, grid_index blocks) const {
        check(launch(kernel, {.blocks = blocks, .stream = stream_, .dependent = true}));
    }

    const input& normalise(global_view<bf16, 2> x, const bf16* weight, const input& to) const {
        const auto start_for = [&]<class T>(T* values) {
            const global_view<float, 2> scales{
                static_cast<float*>(to.scale.data), {x.extents[0], to.scale.extents[1]}, {1, to.scale.strides[1]}};
            start(norm_kernel<T>{x, packed_view(values, x.extents), scales, weight, sizes_.epsilon},
                  {static_cast<int>(x.extents[0])});
        };
        to.scale.given() ? start_for(static_cast<e4m3*>(to.values.data))
                         : start_for(static_cast<bf16*>(to.values.data));
        return to;
    }

    /// `call` has the result and the epilogue.
    void multiply(const input& x, const linear& by, gemm_arguments call) const {
        call.a = x.values, call.a_scale = x.scale;
        call.b = by.b, call.b_scale = by.b_scale, call.packed_b = by.packed_b, call.constant_b = true;
        check(gemm(call, for_gemm_));
    }

    global_view<bf16, 4> heads_of(global_view<bf16, 2> rows, int64_t first, int count) const {
        const int64_t dim = sizes_.head_dim, width = rows.strides[0];
        return {rows.data + first * dim, {batch_, tokens_, count, dim}, {tokens_ * width, width, dim, 1}};
    }

    attention_arguments attention_of(int index) const {
        return {.q = heads_of(qkv_, 0, sizes_.heads),
                .k = state_.k_caches[index],
                .v = state_.v_caches[index],
                .o = heads_of(attended_, 0, sizes_.heads),
                .causal = true,
                .page_table = state_.page_table,
                .seq_lens = state_.lengths,
                .reuse_plan = index > 0};
    }

    const config& sizes_;
    const weights& model_;
    const sequences& state_;
    int batch_, tokens_;
    arena memory_;
    global_view<bf16, 2> x_, qkv_, attended_;
    input normed_, last_normed_, attended_input_, gated_;
    cudaStream_t stream_ = nullptr;
    call_options for_attention_, for_gemm_;
};

}  // namespace llama

// The model's weights on the device, with Q, K and V stacked into one matrix, and gate and up into another.
#pragma once

#include "checkpoint.h"
#include "device.cuh"

#include <kittens/kernels/gemm/gemm.cuh>
#include <kittens/kernels/quantize/quantize.cuh>

namespace llama {

/// Rounds to the nearest of 16 levels, with one thread for each span of weights that share a scale.
struct int4_kernel {
    using team = warps<4>;
    struct shared {};

    global_view<bf16, 2> weights;  // [spans, span]
    uint8_t* codes;
    bf16* scales;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        const int64_t span = int64_t{team::threads} * this_block().index().x + this_block().thread();
        if (span >= weights.extents[0]) return;
        float amax = 1e-20f;
        for (int i = 0; i < weights.extents[1]; ++i) amax = maximum{}(amax, fabsf(weights[{span, i}]));
        scales[span] = bf16(amax / 7);
        for (int i = 0; i < weights.extents[1]; ++i) {
            const float level = rintf(float{weights[{span, i}]} / float{scales[span]});
            codes[weights.offset({span, i})] = static_cast<uint8_t>(8 + level);
        }
    }
};

/// What a GEMM takes as `b`.
struct linear {
    tensor b = {}, b_scale = {};
    packed_weights packed_b = {};
    int64_t bytes = 0;
};

struct layer {
    const bf16 *attention_norm, *mlp_norm;
    linear qkv, out, gate_up, down;
};

/// Writes the weight of that name and shape to device memory.
using weight_source = std::function<void(const std::string& name, const std::vector<int64_t>& shape, bf16* to)>;

class weights {
public:
    global_view<bf16, 2> embedding;
    const bf16* final_norm;
    linear head;
    std::vector<layer> layers;

    /// `format` is bf16, fp8 or int4. The embedding and the head always stay in BF16.
    weights(const config& sizes, const std::string& format, weight_source source) : source_(std::move(source)) {
        const int64_t hidden = sizes.hidden, inner = sizes.intermediate;
        const int64_t q = int64_t{sizes.heads} * sizes.head_dim, kv = int64_t{sizes.kv_heads} * sizes.head_dim;
        embedding = stacked(memory_, "model.", {{"embed_tokens", sizes.vocabulary}}, hidden);
        final_norm = norm("model.norm", hidden);
        head.b = sizes.ties_embeddings ? embedding : stacked(memory_, "", {{"lm_head", sizes.vocabulary}}, hidden);
        head.bytes = 2 * hidden * sizes.vocabulary;
        for (int index = 0; index < sizes.layers; ++index) {
            const std::string name = "model.layers." + std::to_string(index) + ".";
            layers.push_back({
                norm(name + "input_layernorm", hidden),
                norm(name + "post_attention_layernorm", hidden),
                matrix(format, name + "self_attn.", {{"q_proj", q}, {"k_proj", kv}, {"v_proj", kv}}, hidden),
                matrix(format, name + "self_attn.", {{"o_proj", hidden}}, q),
                matrix(format, name + "mlp.", {{"gate_proj", inner}, {"up_proj", inner}}, hidden),
                matrix(format, name + "mlp.", {{"down_proj", hidden}}, inner),
            });
        }
    }

private:
    using names_and_rows = std::vector<std::pair<const char*, int64_t>>;

    const bf16* norm(const std::string& name, int64_t hidden) {
        bf16* const weight = memory_.make<bf16>({hidden}).data;
        source_(name + ".weight", {hidden}, weight);
        return weight;
    }

    global_view<bf16, 2> stacked(arena& owner, const std::string& prefix, const names_and_rows& parts, int64_t cols) {
        int64_t total = 0;
        for (const auto& [name, rows] : parts) total += rows;
        const auto all = owner.make<bf16>({total, cols});
        bf16* to = all.data;
        for (const auto& [name, rows] : parts) {
            source_(prefix + name + ".weight", {rows, cols}, to);
            to += rows * cols;
        }
        return all;
    }

    linear matrix(const std::string& format, const std::string& prefix, const names_and_rows& parts, int64_t k) {
        arena scratch;
        const auto wide = stacked(format == "bf16" ? memory_ : scratch, prefix, parts, k);
        const int64_t n = wide.extents[0];
        linear made{.b = wide, .bytes = 2 * n * k};
        if (format == "fp8") {
            const auto scale = memory_.make<float>({ceil_div(n, 128), ceil_div(k, 128)});
            made = {memory_.make<e4m3>({n, k}), scale, {}, n * k + 4 * scale.extents[0] * scale.extents[1]};
            check(quantize({.x = wide, .q = made.b, .scale = scale, .block_rows = 128}));
        } else if (format == "int4") {
            const int64_t span = k % 128 == 0 ? 128 : 64, spans = n * k / span;
            const auto codes = scratch.make<uint8_t>({n, k});
            const auto scale = scratch.make<bf16>({n, k / span});
            check(launch(int4_kernel{packed_view(wide.data, {spans, span}), codes.data, scale.data},
                         {.blocks = {static_cast<int>(ceil_div(spans, int4_kernel::team::threads))}}));
            made = {};
            check(packed_weights_bytes({codes, scale}, made.packed_b.bytes));
            made.bytes = static_cast<int64_t>(made.packed_b.bytes);
            made.packed_b.data = memory_.make<uint8_t>({made.bytes}).data;
            check(pack_weights({codes, scale}, made.packed_b));
        }
        check(synchronize());
        return made;
    }

    arena memory_;
    weight_source source_;
};

}  // namespace llama

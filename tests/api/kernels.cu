// The shipped kernels' calls, configurations, epilogues and variants.
#include <kittens/kernels/attn/attention.cuh>
#include <kittens/kernels/attn/backward.cuh>
#include <kittens/kernels/attn/backward/launch.cuh>
#include <kittens/kernels/attn/launch.cuh>
#include <kittens/kernels/gemm/gemm.cuh>
#include <kittens/kernels/gemm/launch.cuh>
#include <kittens/kernels/quantize/quantize.cuh>
#include <kittens/kernels/tuning/tuning.cuh>

namespace api::kernels {

using namespace kittens;

static_assert(dtype_of<float> == dtype::fp32 && dtype_of<bf16> == dtype::bf16 && dtype_of<fp16> == dtype::fp16 &&
              dtype_of<e4m3> == dtype::e4m3 && dtype_of<e5m2> == dtype::e5m2 && dtype_of<int> == dtype::int32);

status compiled_calls(global_view<const float, 2> view, size_t& bytes) {
    tensor t = view;
    if (!t.given()) t.data = nullptr, t.type = dtype::none, t.rank = 1, t.extents[0] = t.strides[0] = 1;
    const call_options options{.stream = nullptr, .max_sms = 8, .workspace = nullptr, .workspace_bytes = 0};
    KITTENS_TRY(load_tuning("tuned.txt"));

    const gemm_groups groups{.m_indices = t, .masked_m = t, .offsets = t, .k_offsets = t, .expected_m = 1};
    for (const activation function : {activation::none, activation::gelu, activation::silu, activation::swiglu}) {
        const gemm_arguments product{.a = t,
                                     .b = t,
                                     .d = t,
                                     .a_scale = t,
                                     .b_scale = t,
                                     .fast_accum = true,
                                     .accumulate = true,
                                     .groups = groups,
                                     .bias = t,
                                     .activation = function,
                                     .residual = t,
                                     .d_scale = t};
        KITTENS_TRY(gemm(product, options));
    }
    KITTENS_TRY(quantize(quantize_arguments{.x = t, .q = t, .scale = t, .block_rows = 1, .block_cols = 0}, options));

    const attention_arguments forward{.q = t,
                                      .k = t,
                                      .v = t,
                                      .o = t,
                                      .lse = t,
                                      .causal = true,
                                      .scale = 1,
                                      .window = attention_window{.left = 1, .right = std::nullopt},
                                      .softcap = 30,
                                      .alibi_slopes = t,
                                      .sinks = t,
                                      .cu_seqlens_q = t,
                                      .cu_seqlens_k = t,
                                      .page_table = t,
                                      .seq_lens = t,
                                      .q_descale = t,
                                      .k_descale = t,
                                      .v_descale = t};
    const attention_gradients gradients{.dout = t, .dq = t, .dk = t, .dv = t, .dsinks = t, .deterministic = true};
    KITTENS_TRY(attention_workspace(forward, bytes, options));
    KITTENS_TRY(attention(forward, options));
    KITTENS_TRY(attention_backward_workspace(forward, gradients, bytes, options));
    KITTENS_TRY(attention_backward(forward, gradients, options));
    return merge_attention(merge_attention_arguments{.o_parts = t, .lse_parts = t, .o = t, .lse = t}, options);
}

status small_values(tensor t) {
    return quantize({.x = t, .q = t, .scale = t, .min_amax = 1e-30f}, {.per_thread_default_stream = true});
}

constexpr gemm_config tiling{.tile_m = 64, .tile_n = 128, .stages = 3, .cluster = 1, .split = 2};
constexpr gemm_kind product{.a = dtype::bf16,
                            .b = dtype::bf16,
                            .d = dtype::fp32,
                            .summing = gemm_summing::direct,
                            .a_transposed = true,
                            .b_transposed = true};
static_assert(why_invalid(tiling, product) == nullptr && why_invalid(gemm_config{}) == nullptr);
static_assert(gemm_kind{}.summing == gemm_summing::block && gemm_summing::promoted != gemm_summing::fine);

constexpr attention_config steps{
    .head_dim = 64, .value_dim = 64, .tile_q = 64, .tile_k = 64, .stages = 4, .cluster = 1};
constexpr attention_kind cached{.q = dtype::fp16, .kv = dtype::e4m3, .paged = true};
static_assert(why_invalid(steps, cached) == nullptr && why_invalid(attention_config{}) == nullptr);
constexpr attention_backward_config backward{.head_dim = 64};

// The templates' signatures, without the cost of compiling their kernels.
template <class Variant>
concept has_templates = requires(status result, size_t bytes, call_options options, Variant variant,
                                 gemm_arguments operands, attention_arguments forward, attention_gradients gradients) {
    result = gemm<tiling>(operands);
    result = gemm<tiling, product>(operands, options, no_epilogue{});
    result = attention_workspace<steps, cached>(forward, bytes, options);
    result = attention<steps>(forward);
    result = attention<steps, cached>(forward, options, variant);
    result = attention_backward_workspace<backward, attention_kind{}>(forward, gradients, bytes, options);
    result = attention_backward<backward>(forward, gradients);
    result = attention_backward<backward, attention_kind{}>(forward, gradients, options, variant);
};
static_assert(has_templates<plain_attention>);

KITTENS_DEVICE float epilogues(warpgroup wg, reg_tile<float, 64, 32>& narrow, reg_tile<float, 64, 128>& wide) {
    const epilogue_place at{.group = 0, .row = 0, .col = 0, .rows = 64};
    const standard_epilogue<bf16> standard{
        .row_scale = {}, .col_scale = {}, .bias = {}, .residual = {}, .function = activation::gelu};
    const swiglu_epilogue<requantize_epilogue> gated{.then = {.scale = {}}};
    standard(wg, narrow, at), gated(wg, wide, wide, at), gated.then(wg, wide, at),
        swiglu_epilogue<>{}(wg, wide, wide, at);
    return fast::silu(1) + fast::gelu(1);
}

KITTENS_DEVICE coverage variants(global_view<const float, 2> slopes) {
    const attention_row row{.batch = 0, .head = 0, .query = 0, .queries = 1, .keys = 2};
    const column_range seen = sliding_window{.left = sliding_window::unbounded, .right = 0}.visible(row);
    const soft_cap capping{30};
    const alibi bias{.slopes = slopes};
    const float score = bias.score(capping.score(capping.cap(), row, row.own_key()), row, 0);
    const float slope = bias.slope(score, row, 0) * capping.slope(score, row, 0);
    return seen.end == 0 ? coverage::empty : slope > 0 ? coverage::partial : coverage::full;
}

}  // namespace api::kernels

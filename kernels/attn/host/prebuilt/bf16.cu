// Attention with BF16 queries.
#include <kittens/kernels/attn/host/prebuilt/list.cuh>

void kittens::kernels::add_bf16_attention(attention_registry& all) {
    using namespace prebuilt_attention;
    using config = attention_config;
    constexpr attention_kind unpaged{dtype::bf16}, any{dtype::bf16, dtype::bf16, true};
    add_attention<any, plain_attention, short64, prefill64, config{.head_dim = 96, .stages = 6}, prefill128,
                  config{.head_dim = 192, .value_dim = 128, .tile_k = 96, .stages = 5}, prefill256>(all);
    add_attention<unpaged, plain_attention, config{.cluster = 2}>(all);
    add_attention<any, soft_cap_and_alibi, prefill128, decode64, decode128, decode256>(all);
    add_attention<unpaged, soft_cap_and_alibi, config{.head_dim = 256, .tile_k = 48}>(all);
}

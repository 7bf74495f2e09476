// Attention over FP8 keys and values.
#include <kittens/kernels/attn/host/prebuilt/list.cuh>

void kittens::kernels::add_fp8_attention(attention_registry& all) {
    using namespace prebuilt_attention;
    using config = attention_config;
    constexpr attention_kind unpaged{dtype::e4m3}, any{dtype::e4m3, dtype::e4m3, true};
    add_attention<any, plain_attention, config{.stages = 6}>(all);
    // Beside three consumers, a producer is too slow with pages.
    add_attention<unpaged, plain_attention, config{.tile_q = 192, .tile_k = 96, .stages = 8}, config{.head_dim = 256}>(
        all);
    add_attention<any, soft_cap_and_alibi, config{.tile_q = 64, .stages = 8},
                  config{.head_dim = 256, .tile_q = 64, .tile_k = 64, .stages = 6}>(all);

    constexpr attention_kind cache{dtype::bf16, dtype::e4m3, true};
    add_attention<cache, soft_cap_and_alibi, short64, prefill128, decode64, config{.tile_q = 64},
                  config{.head_dim = 256, .tile_q = 64, .tile_k = 64}>(all);
}

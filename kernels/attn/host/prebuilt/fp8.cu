// Attention with FP8 queries, keys and values.
#include <kittens/kernels/attn/host/prebuilt/instantiate.cuh>

void kittens::kernels::add_fp8_attention(attention_candidates& all) {
    constexpr attention_kind fp8{dtype::e4m3};
    constexpr attention_config d64{.head_dim = 64, .stages = 8}, d128{.stages = 6};
    constexpr attention_config d256{.head_dim = 256};
    add_attention<fp8, false, d64, d128, d256>(all);
    add_attention<fp8, true, d128, attention_config{.head_dim = 256, .tile_q = 64, .tile_k = 64, .stages = 6}>(all);
}

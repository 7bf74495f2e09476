// Attention with FP16 queries.
#include <kittens/kernels/attn/host/prebuilt/list.cuh>

void kittens::kernels::add_fp16_attention(attention_registry& all) {
    using namespace prebuilt_attention;
    constexpr attention_kind any{dtype::fp16, dtype::fp16, true};
    add_attention<any, plain_attention, short64, prefill64, prefill256>(all);
    add_attention<any, soft_cap_and_alibi, prefill128, decode128, decode256>(all);
}

// Attention with FP16 queries.
#include <kittens/kernels/attn/host/prebuilt/list.cuh>

void kittens::kernels::add_fp16_attention(attention_registry& all) { add_sixteen_bit_attention<dtype::fp16>(all); }

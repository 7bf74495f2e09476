// Attention with BF16 queries.
#include <kittens/kernels/attn/host/prebuilt/list.cuh>

void kittens::kernels::add_bf16_attention(attention_registry& all) { add_sixteen_bit_attention<dtype::bf16>(all); }

// Attention with BF16 queries.
#include <kittens/kernels/attn/host/prebuilt/instantiate.cuh>

void kittens::kernels::add_bf16_attention(attention_candidates& all) { add_sixteen_bit_attention<dtype::bf16>(all); }

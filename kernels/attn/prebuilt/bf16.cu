// Attention with BF16 queries.
#include <kittens/kernels/attn/prebuilt/instantiate.cuh>

void kittens::detail::add_bf16_attention(attention_candidates& all) { add_sixteen_bit_attention<dtype::bf16>(all); }

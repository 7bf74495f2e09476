// The C function that appends to a cache.
#include <kittens/kernels/append/append.cuh>
#include <kittens/kernels/c/calls.cuh>

namespace kittens::kernels {

template <>
size_t first_size<kittens_append_arguments>() {
    return 1472;
}

static status start_c_append(const kittens_append_arguments& c, const call_options& options) {
    return append_to_cache(
        {.k = from_c(c.k),
         .v = from_c(c.v),
         .k_cache = from_c(c.k_cache),
         .v_cache = from_c(c.v_cache),
         .page_table = from_c(c.page_table),
         .seq_lens = from_c(c.seq_lens),
         .cu_seqlens = from_c(c.cu_seqlens),
         .q = from_c(c.q),
         .q_out = from_c(c.q_out),
         .rotary = {from_c(c.cos), from_c(c.sin), c.interleaved != 0, c.first_rotated, from_c(c.positions)},
         .q_descale = from_c(c.q_descale),
         .k_descale = from_c(c.k_descale),
         .v_descale = from_c(c.v_descale)},
        options);
}

}  // namespace kittens::kernels

KITTENS_LAUNCHING_CALL(kittens_append_to_cache, kittens_append_arguments, kittens::kernels::start_c_append)

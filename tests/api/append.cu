// Appending to a paged cache.
#include <kittens/kernels/append/append.cuh>

namespace api::append {

using namespace kittens;

status every_argument(tensor t) {
    const rotary_embedding rotary{.cos = t, .sin = t, .interleaved = true, .first = 512, .positions = t};
    return append_to_cache(append_arguments{.k = t,
                                            .v = t,
                                            .k_cache = t,
                                            .v_cache = t,
                                            .page_table = t,
                                            .seq_lens = t,
                                            .cu_seqlens = t,
                                            .q = t,
                                            .q_out = t,
                                            .rotary = rotary,
                                            .q_descale = t,
                                            .k_descale = t,
                                            .v_descale = t});
}

status decoding_step(tensor q, tensor k, tensor v, tensor k_cache, tensor v_cache, tensor page_table, tensor seq_lens,
                     tensor cos, tensor sin, cudaStream_t stream) {
    KITTENS_TRY(append_to_cache({.k = k,
                                 .v = v,
                                 .k_cache = k_cache,
                                 .v_cache = v_cache,
                                 .page_table = page_table,
                                 .seq_lens = seq_lens,
                                 .q = q,
                                 .rotary = {cos, sin}},
                                {.stream = stream}));
    return {};
}

}  // namespace api::append

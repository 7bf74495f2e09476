/* Appending to a paged cache in C. Included by kittens.h. */
#ifndef KITTENS_C_APPEND_H
#define KITTENS_C_APPEND_H

#include <kittens/kernels/c/common.h>

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define kittens_append_to_cache kittens_append_to_cache_ptsz
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    size_t size;
    void* stream;
    int64_t max_sms;
    kittens_tensor k, v, k_cache, v_cache, page_table, seq_lens, cu_seqlens, q, q_out;
    kittens_tensor cos, sin, positions, q_descale, k_descale, v_descale;
    int32_t interleaved;
    int32_t first_rotated;
} kittens_append_arguments;

int kittens_append_to_cache(const kittens_append_arguments* arguments);

#ifdef __cplusplus
}
#endif

#endif

/* Attention's forward pass in C. Included by kittens.h. */
#ifndef KITTENS_C_ATTENTION_H
#define KITTENS_C_ATTENTION_H

#include <kittens/kernels/c/common.h>

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define kittens_attention kittens_attention_ptsz
#define kittens_merge_attention kittens_merge_attention_ptsz
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    size_t size;
    void* stream;
    int64_t max_sms;
    void* workspace;
    size_t workspace_bytes;
    kittens_tensor q, k, v, o, lse, alibi_slopes, sinks, cu_seqlens_q, cu_seqlens_k, page_table, seq_lens;
    kittens_tensor q_descale, k_descale, v_descale;
    int32_t causal;
    int32_t has_window_left, window_left, has_window_right, window_right;
    float scale;      /* 0 means 1 / sqrt(D) */
    float softcap;    /* 0 means none */
    int32_t reserved; /* must be 0 */
    int32_t batch_invariant, reuse_plan;
    kittens_tensor key_slots;
} kittens_attention_arguments;

typedef struct {
    size_t size;
    void* stream;
    int64_t max_sms;
    kittens_tensor o_parts, lse_parts, o, lse;
} kittens_merge_attention_arguments;

int kittens_attention_workspace(const kittens_attention_arguments* arguments, size_t* bytes);
int kittens_attention_prepare(const kittens_attention_arguments* arguments);
int kittens_attention(const kittens_attention_arguments* arguments);
int kittens_merge_attention(const kittens_merge_attention_arguments* arguments);

#ifdef __cplusplus
}
#endif

#endif

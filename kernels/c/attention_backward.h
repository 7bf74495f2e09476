/* Attention's backward pass in C. Included by kittens.h. */
#ifndef KITTENS_C_ATTENTION_BACKWARD_H
#define KITTENS_C_ATTENTION_BACKWARD_H

#include <kittens/kernels/c/attention.h>

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define kittens_attention_backward kittens_attention_backward_ptsz
#define kittens_merge_attention_backward kittens_merge_attention_backward_ptsz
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
    /* The call that wrote o and lse. Its own stream, max_sms and workspace are not used. */
    const kittens_attention_arguments* forward;
    kittens_tensor dout, dq, dk, dv, dsinks;
    int64_t deterministic;
    kittens_tensor dlse;
} kittens_attention_backward_arguments;

typedef struct {
    size_t size;
    void* stream;
    int64_t max_sms;
    kittens_tensor o_parts, lse_parts, dout, dout_parts, dlse_parts, dlse;
} kittens_merge_attention_backward_arguments;

int kittens_attention_backward_workspace(const kittens_attention_backward_arguments* arguments, size_t* bytes);
int kittens_attention_backward_prepare(const kittens_attention_backward_arguments* arguments);
int kittens_attention_backward(const kittens_attention_backward_arguments* arguments);
int kittens_merge_attention_backward(const kittens_merge_attention_backward_arguments* arguments);

#ifdef __cplusplus
}
#endif

#endif

/* Quantisation in C. Included by kittens.h. */
#ifndef KITTENS_C_QUANTIZE_H
#define KITTENS_C_QUANTIZE_H

#include <kittens/kernels/c/common.h>

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define kittens_quantize kittens_quantize_ptsz
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    size_t size;
    void* stream;
    int64_t max_sms;
    kittens_tensor x, q, scale;
    int32_t block_rows, block_cols; /* 1, 128, or 0 for the whole axis */
    float min_amax;                 /* 0 means 1e-4 */
    int32_t reserved;               /* must be 0 */
} kittens_quantize_arguments;

int kittens_quantize(const kittens_quantize_arguments* arguments);

#ifdef __cplusplus
}
#endif

#endif

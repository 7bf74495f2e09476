/* The GEMM in C. Included by kittens.h. */
#ifndef KITTENS_C_GEMM_H
#define KITTENS_C_GEMM_H

#include <kittens/kernels/c/pack.h>

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define kittens_gemm kittens_gemm_ptsz
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum { KITTENS_NO_ACTIVATION = 0, KITTENS_GELU = 1, KITTENS_SILU = 2, KITTENS_SWIGLU = 3 };
enum { KITTENS_FROM_SHAPE = 0, KITTENS_PER_GROUP = 1, KITTENS_PER_COLUMN = 2, KITTENS_BLOCK = 3, KITTENS_FINE = 4 };

typedef struct {
    size_t size;
    void* stream;
    int64_t max_sms;
    kittens_tensor a, b, d, a_scale, b_scale, d_scale, bias, residual;
    kittens_tensor m_indices, masked_m, offsets, k_offsets;
    int32_t expected_m;
    int32_t activation;
    int32_t fast_accum;
    int32_t accumulate;
    void* workspace;
    size_t workspace_bytes;
    kittens_tensor a_rows, d_rows, row_weights;
    float min_amax; /* 0 means 1e-4 */
    int32_t b_scale_kind;
    int32_t gate_then_up;
    int32_t batch_invariant;
    int32_t constant_b;
    int32_t reserved; /* must be 0 */
    const kittens_packed_weights* packed_b;
} kittens_gemm_arguments;

int kittens_gemm(const kittens_gemm_arguments* arguments);
int kittens_gemm_workspace(const kittens_gemm_arguments* arguments, size_t* bytes);
int kittens_gemm_prepare(const kittens_gemm_arguments* arguments);

#ifdef __cplusplus
}
#endif

#endif

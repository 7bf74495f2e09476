/* The kernels' C interface. The arguments mean what they do in the C++ calls.
 *
 * Zero an argument struct, set `size` to its sizeof, then fill it in. Later releases only add fields at the end, whose
 * zero is the earlier behaviour, and accept the earlier sizes: a program need not be compiled again for them.
 *
 * Each call returns KITTENS_OK, or a code that kittens_last_error() explains. */
#ifndef KITTENS_C_KITTENS_H
#define KITTENS_C_KITTENS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    KITTENS_OK = 0,
    KITTENS_INVALID_ARGUMENT = 1,
    KITTENS_NO_DEVICE = 2,
    KITTENS_CUDA_ERROR = 3,
    KITTENS_KERNEL_FAULT = 4
};

enum {
    KITTENS_NONE = 0,
    KITTENS_FP32 = 1,
    KITTENS_BF16 = 2,
    KITTENS_FP16 = 3,
    KITTENS_E4M3 = 4,
    KITTENS_E5M2 = 5,
    KITTENS_INT32 = 6
};

enum { KITTENS_NO_ACTIVATION = 0, KITTENS_GELU = 1, KITTENS_SILU = 2, KITTENS_SWIGLU = 3 };

/* Outermost axis first, strides in elements. All zeros means "not given". */
typedef struct {
    void* data;
    int32_t type;
    int32_t rank;
    int64_t extents[5];
    int64_t strides[5];
} kittens_tensor;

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
} kittens_gemm_arguments;

typedef struct {
    size_t size;
    void* stream;
    int64_t max_sms;
    kittens_tensor x, q, scale;
    int32_t block_rows, block_cols; /* 1, 128, or 0 for the whole axis */
} kittens_quantize_arguments;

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
} kittens_attention_arguments;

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
} kittens_attention_backward_arguments;

typedef struct {
    size_t size;
    void* stream;
    int64_t max_sms;
    kittens_tensor o_parts, lse_parts, o, lse;
} kittens_merge_attention_arguments;

int kittens_gemm(const kittens_gemm_arguments* arguments);
int kittens_quantize(const kittens_quantize_arguments* arguments);
int kittens_attention_workspace(const kittens_attention_arguments* arguments, size_t* bytes);
int kittens_attention(const kittens_attention_arguments* arguments);
int kittens_attention_backward_workspace(const kittens_attention_backward_arguments* arguments, size_t* bytes);
int kittens_attention_backward(const kittens_attention_backward_arguments* arguments);
int kittens_merge_attention(const kittens_merge_attention_arguments* arguments);

/* Makes the calls use the choices in a file from `kittens-profiler tune --save`; null forgets them. */
int kittens_load_tuning(const char* path);

/* Waits for the stream; fails with the report of any kernel that failed. */
int kittens_synchronize(void* stream);

/* The message of the calling thread's last call, which is empty if that succeeded. */
const char* kittens_last_error(void);

#ifdef __cplusplus
}
#endif

#endif

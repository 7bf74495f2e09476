/* Packing 4-bit weights in C. Included by kittens.h. */
#ifndef KITTENS_C_PACK_H
#define KITTENS_C_PACK_H

#include <kittens/kernels/c/common.h>

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define kittens_pack_weights kittens_pack_weights_ptsz
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum { KITTENS_INT4 = 1, KITTENS_MXFP4 = 2 };

/* These two never grow. */
typedef struct {
    char magic[8];
    int32_t version, format, scale_type, rank, groups, n, k, scale_span, has_zero;
    int32_t reserved[5];
} kittens_packed_header;

typedef struct {
    void* data;
    size_t bytes;
    kittens_packed_header header;
} kittens_packed_weights;

typedef struct {
    size_t size;
    void* stream;
    int64_t max_sms;
    kittens_tensor codes, scale, zero;
    kittens_packed_weights* packed; /* the caller sets data and bytes, and the call the header */
    int32_t format;
    int32_t reserved; /* must be 0 */
} kittens_pack_arguments;

int kittens_packed_weights_bytes(const kittens_pack_arguments* arguments, size_t* bytes);
int kittens_pack_weights(const kittens_pack_arguments* arguments);

#ifdef __cplusplus
}
#endif

#endif

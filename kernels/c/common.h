/* What the C interface's calls share. Included by kittens.h. */
#ifndef KITTENS_C_COMMON_H
#define KITTENS_C_COMMON_H

#include <stddef.h>
#include <stdint.h>

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define kittens_synchronize kittens_synchronize_ptsz
#endif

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
    KITTENS_INT32 = 6,
    KITTENS_UINT8 = 7
};

/* Outermost axis first, strides in elements. All zeros means "not given". */
typedef struct {
    void* data;
    int32_t type;
    int32_t rank;
    int64_t extents[5];
    int64_t strides[5];
} kittens_tensor;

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

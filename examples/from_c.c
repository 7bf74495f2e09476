/* Calling the kernels from C99: an FP8 GEMM of a matrix of ones and one of twos, with scales of 3 and 0.5.
 * Link libkittens and the CUDA runtime or, with ON_SIMULATOR defined, libkittens_sim alone. */
#include <kittens/kernels/c/kittens.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef ON_SIMULATOR /* where device memory is host memory */
static void* allocate(size_t bytes) { return malloc(bytes); }
static void release(void* data) { free(data); }
static int copy(void* to, const void* from, size_t bytes) { return memcpy(to, from, bytes) == to; }
#else
#include <cuda_runtime_api.h>
static void* allocate(size_t bytes) {
    void* data = NULL;
    return cudaMalloc(&data, bytes) == cudaSuccess ? data : NULL;
}
static void release(void* data) { cudaFree(data); }
static int copy(void* to, const void* from, size_t bytes) {
    return cudaMemcpy(to, from, bytes, cudaMemcpyDefault) == cudaSuccess;
}
#endif

enum { M = 3, N = 16, K = 128, E4M3_ONE = 0x38, E4M3_TWO = 0x40, BF16_384 = 0x43C0 };

typedef struct {
    uint8_t a[M][K], b[N][K];
    uint16_t d[M * N];
    float a_scale, b_scale;
} tensors;

static kittens_tensor matrix(void* data, int32_t type, int64_t rows, int64_t cols) {
    const kittens_tensor packed = {
        .data = data, .type = type, .rank = 2, .extents = {rows, cols}, .strides = {cols, 1}};
    return packed;
}

static int multiply(tensors* device) {
    const kittens_gemm_arguments arguments = {
        .size = sizeof(arguments),
        .a = matrix(device->a, KITTENS_E4M3, M, K),
        .b = matrix(device->b, KITTENS_E4M3, N, K),
        .d = matrix(device->d, KITTENS_BF16, M, N),
        .a_scale = matrix(&device->a_scale, KITTENS_FP32, 1, 1),
        .b_scale = matrix(&device->b_scale, KITTENS_FP32, 1, 1),
    };
    const int code = kittens_gemm(&arguments);
    return code == KITTENS_OK ? kittens_synchronize(NULL) : code;
}

int main(void) {
    tensors host = {.a_scale = 3, .b_scale = 0.5f};
    memset(host.a, E4M3_ONE, sizeof(host.a));
    memset(host.b, E4M3_TWO, sizeof(host.b));

    tensors* const device = allocate(sizeof(host));
    if (device == NULL) {
        puts("skipped: there is no device memory");
        return 0;
    }
    const int code = copy(device, &host, sizeof(host)) ? multiply(device) : KITTENS_CUDA_ERROR;
    const int returned = code == KITTENS_OK && copy(&host, device, sizeof(host));
    release(device);
    if (code == KITTENS_NO_DEVICE) {
        printf("skipped: %s\n", kittens_last_error());
        return 0;
    }
    if (!returned) {
        fprintf(stderr, "failed with code %d. %s\n", code, kittens_last_error());
        return 1;
    }

    int wrong = 0;
    for (int index = 0; index < M * N; ++index) wrong += host.d[index] != BF16_384;
    printf("%d of %d elements are wrong\n", wrong, M * N);
    return wrong == 0 ? 0 : 1;
}

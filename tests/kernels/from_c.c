/* A caller in C99, on the simulator: one row of ones times one row of twos, with scales of 3 and 0.5. */
#include <kernels/c/kittens.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { K = 128, E4M3_ONE = 0x38, E4M3_TWO = 0x40, BF16_384 = 0x43C0 };

static kittens_tensor one_row(void* data, int32_t type, int64_t length) {
    const kittens_tensor row = {data, type, 2, {1, length}, {length, 1}};
    return row;
}

int main(void) {
    char* inputs = malloc(2 * K);
    float a_scale = 3, b_scale = 0.5f;
    uint16_t d = 0;
    if (inputs == NULL) return 1;
    kittens_gemm_arguments arguments = {0};
    arguments.size = sizeof(arguments);
    arguments.a = one_row(memset(inputs, E4M3_ONE, K), KITTENS_E4M3, K);
    arguments.b = one_row(memset(inputs + K, E4M3_TWO, K), KITTENS_E4M3, K);
    arguments.d = one_row(&d, KITTENS_BF16, 1);
    arguments.a_scale = one_row(&a_scale, KITTENS_FP32, 1);
    arguments.b_scale = one_row(&b_scale, KITTENS_FP32, 1);
    const int ran = kittens_gemm(&arguments) == KITTENS_OK && kittens_synchronize(NULL) == KITTENS_OK;
    printf("d is 0x%04X, and should be 0x%04X. %s\n", (unsigned)d, (unsigned)BF16_384, kittens_last_error());
    free(inputs);
    return ran && d == BF16_384 ? 0 : 1;
}

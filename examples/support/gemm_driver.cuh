// Checks a BF16 GEMM and, on a GPU, times it against cuBLAS.
#pragma once

#include "support.cuh"

#ifndef KITTENS_SIMULATED
#include "burst.cuh"

#include <cublas_v2.h>

#include <algorithm>
#endif

namespace example {

using matrix = array<kittens::bf16, 2>;
using gemm_input = kittens::global_view<const kittens::bf16, 2>;
using gemm_function = status(gemm_input a, gemm_input b, kittens::global_view<kittens::bf16, 2> d);

#ifndef KITTENS_SIMULATED

inline void check(cublasStatus_t result) {
    if (result != CUBLAS_STATUS_SUCCESS) check({status_code::cuda_error, "cuBLAS: %s", cublasGetStatusString(result)});
}

/// Takes the medians of bursts in turn, on nearly normal data, and compares the two results.
inline void race_cublas(gemm_function start, verdict& verdict) {
    constexpr int size = 4096, rounds = 7;
    std::vector<kittens::bf16> pool(100'003);
    for (auto& value : pool) value = uniform() + uniform() + uniform();
    size_t taken = 0;
    const auto next = [&] { return pool[taken = taken + 1 == pool.size() ? 0 : taken + 1]; };
    matrix a({size, size}, next), b({size, size}, next), d({size, size}), their_d({size, size});

    cublasHandle_t handle = nullptr;
    check(cublasCreate(&handle));
    const auto ours = [&] { check(start(a.view(), b.view(), d.view())); };
    const auto theirs = [&, one = 1.0f, zero = 0.0f] {  // column-major, so it computes D^T = B * A^T
        check(cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, size, size, size, &one, b.view().data, CUDA_R_16BF, size,
                           a.view().data, CUDA_R_16BF, size, &zero, their_d.view().data, CUDA_R_16BF, size,
                           CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    };
    float times[2][rounds];
    for (int round = 0; round < rounds; ++round)
        times[0][round] = time_burst(ours), times[1][round] = time_burst(theirs);
    check(cublasDestroy(handle));
    for (auto& own : times) std::sort(own, own + rounds);
    const double flops = 2e-9 * size * size * size, our_time = times[0][rounds / 2], their_time = times[1][rounds / 2];
    printf("%d cubed: %.0f TFLOP/s, %.2f times cuBLAS's %.0f\n", size, flops / our_time, their_time / our_time,
           flops / their_time);

    d.download(), their_d.download();
    for (int row = 0; row < size; ++row) {
        for (int col = row % 61; col < size; col += 61) {
            // One step of BF16, and the rounding of float sums in another order.
            verdict.expect(d(row, col), their_d(row, col), 0x1p-7 * std::abs(their_d(row, col)) + 0x1p-5);
        }
    }
}

#endif

/// Gives the program's exit status, which the speed does not affect.
inline int drive_gemm(gemm_function start) {
    // No extent is a multiple of its tile's, and K goes more than once round the ring.
    constexpr int m = 300, n = 520, k = 328;
    matrix a({m, k}, small_integer), b({n, k}, small_integer), d({m, n});
    check(start(a.view(), b.view(), d.view()));
    d.download();

    verdict verdict;
    for (int row = 0; row < m; ++row) {
        for (int col = 0; col < n; ++col) {
            double sum = 0;
            for (int i = 0; i < k; ++i) sum += a(row, i) * b(col, i);
            verdict.expect(d(row, col), rounded_to_bf16(sum));
        }
    }
#ifndef KITTENS_SIMULATED
    race_cublas(start, verdict);
#endif
    return verdict.report();
}

}  // namespace example

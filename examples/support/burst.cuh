// Timing on a GPU.
#pragma once

#include "support.cuh"

#include <unistd.h>

namespace example {

/// The milliseconds that one call takes, in a short burst after a rest.
template <class Call>
float time_burst(Call call) {
    constexpr int calls = 16;
    cudaEvent_t start = nullptr, stop = nullptr;
    float milliseconds = 0;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    usleep(30'000);
    call();  // keeps the GPU busy while the others are submitted
    check(cudaEventRecord(start));
    for (int index = 0; index < calls; ++index) call();
    check(cudaEventRecord(stop));
    check(cudaEventSynchronize(stop));
    check(cudaEventElapsedTime(&milliseconds, start, stop));
    check(cudaEventDestroy(start));
    check(cudaEventDestroy(stop));
    return milliseconds / calls;
}

}  // namespace example

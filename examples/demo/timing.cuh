// Timing on the GPU: inputs rotated past L2, graph replays of about 3 ms after 30 ms of rest, and the median of 7.
#pragma once

#include <kittens/base/math.cuh>
#include <tests/kernels/streams.cuh>

#include <chrono>
#include <cmath>
#include <deque>
#include <thread>

namespace demo {

/// Starts one call on the stream, reading that copy of the inputs.
using contestant = std::function<void(int copy, cudaStream_t stream)>;

inline cudaDeviceProp current_gpu() {
    int device = 0;
    cudaDeviceProp properties{};
    kittens::test::check_cuda(cudaGetDevice(&device));
    kittens::test::check_cuda(cudaGetDeviceProperties(&properties, device));
    return properties;
}

/// Enough copies of the inputs that each has left L2 before its next turn.
inline int copies_to_rotate(int64_t input_bytes) {
    return 1 + static_cast<int>(kittens::ceil_div(int64_t{3} * current_gpu().l2CacheSize, input_bytes));
}

template <int64_t Cycles>
__global__ void keep_busy() {
    for (const int64_t start = clock64(); clock64() - start < Cycles;) continue;
}

class stopwatch {
public:
    stopwatch() {
        kittens::test::check_cuda(cudaEventCreate(&start_));
        kittens::test::check_cuda(cudaEventCreate(&stop_));
    }
    stopwatch(const stopwatch&) = delete;
    stopwatch& operator=(const stopwatch&) = delete;
    ~stopwatch() {
        cudaEventDestroy(start_);
        cudaEventDestroy(stop_);
    }

    double microseconds(const kittens::test::captured_graph& graph, cudaStream_t stream) const {
        using kittens::test::check_cuda;
        float milliseconds = 0;
        keep_busy<200'000><<<1, 1, 0, stream>>>();  // so that submitting the graph is not timed
        check_cuda(cudaEventRecord(start_, stream));
        graph.replay(stream);
        check_cuda(cudaEventRecord(stop_, stream));
        check_cuda(cudaEventSynchronize(stop_));
        check_cuda(cudaEventElapsedTime(&milliseconds, start_, stop_));
        return 1e3 * milliseconds;
    }

private:
    cudaEvent_t start_ = nullptr, stop_ = nullptr;
};

/// The microseconds that one call of each contestant takes. They take turns, so that all meet the same clock speed.
inline std::vector<double> race(const std::vector<contestant>& contestants, int copies) {
    constexpr int rounds = 7;
    constexpr double burst_microseconds = 3000;
    const kittens::test::own_stream stream;
    const stopwatch watch;
    std::deque<kittens::test::captured_graph> bursts;
    std::vector<int> calls;
    for (const contestant& start : contestants) {
        const auto record = [&](int count) {
            for (int call = 0; call < count; ++call) start(call % copies, stream.get());
        };
        const kittens::test::captured_graph trial(stream.get(), [&] { record(copies); });
        trial.replay(stream.get());
        const double estimate = watch.microseconds(trial, stream.get()) / copies;
        calls.push_back(copies * std::max(1, static_cast<int>(std::lround(burst_microseconds / estimate / copies))));
        bursts.emplace_back(stream.get(), [&] { record(calls.back()); });
        watch.microseconds(bursts.back(), stream.get());  // the first replay uploads the graph
    }

    std::vector<std::vector<double>> times(contestants.size());
    for (int round = 0; round < rounds; ++round) {
        for (size_t index = 0; index < contestants.size(); ++index) {
            std::this_thread::sleep_for(std::chrono::milliseconds(30));
            times[index].push_back(watch.microseconds(bursts[index], stream.get()) / calls[index]);
        }
    }
    std::vector<double> medians;
    for (std::vector<double>& own : times) {
        std::sort(own.begin(), own.end());
        medians.push_back(own[rounds / 2]);
    }
    return medians;
}

}  // namespace demo

// The processor time of a GEMM's host call, beyond that of launching an empty kernel.
#include <tests/kernels/gemm_variant_call.cuh>
#include <tests/kernels/streams.cuh>

#include <chrono>

namespace kittens::test {
namespace {

using LargeHostCallTiming = device_test;

#if defined(KITTENS_SIMULATED) || defined(KITTENS_CHECKED)

TEST_F(LargeHostCallTiming, CostsAtMostFiveMicroseconds) { GTEST_SKIP() << "skipped: it needs an unchecked GPU build"; }

#else

__global__ void do_nothing() {}

/// The median over bursts, each too short to fill the stream's queue and so to wait for the GPU.
double microseconds_to_start(cudaStream_t stream, const std::function<bool()>& start) {
    constexpr int bursts = 41, calls = 100;
    std::vector<double> times;
    int failures = 0;
    for (int burst = 0; burst < bursts; ++burst) {
        const auto before = std::chrono::steady_clock::now();
        for (int call = 0; call < calls; ++call) failures += start() ? 0 : 1;
        times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - before).count());
        check_cuda(cudaStreamSynchronize(stream));
    }
    EXPECT_EQ(failures, 0);
    std::sort(times.begin(), times.end());
    return times[bursts / 2] / calls;
}

TEST_F(LargeHostCallTiming, CostsAtMostFiveMicroseconds) {
    const own_stream stream;
    const std::pair<const char*, gemm_variant> cases[] = {{"BF16", {.m = 128, .n = 256, .k = 256, .a = dtype::bf16}},
                                                          {"FP8 with block scales", {.m = 128, .n = 256, .k = 256}},
                                                          {"ragged SwiGLU to FP8",
                                                           {.n = 256,
                                                            .k = 256,
                                                            .d = dtype::e4m3,
                                                            .groups = grouped_by::offsets,
                                                            .sizes = {70, 58},
                                                            .function = activation::swiglu}}};
    for (const auto& [name, variant] : cases) {
        const variant_call call(variant);
        const double bare = microseconds_to_start(stream.get(), [&] {
            do_nothing<<<1, 32, 0, stream.get()>>>();
            return true;
        });
        check_cuda(cudaGetLastError());
        const double whole = microseconds_to_start(stream.get(), [&] { return call.start({stream.get()}).ok(); });
        printf("%s: %.2f us a call, %.2f us a bare launch, %.2f us beyond it\n", name, whole, bare, whole - bare);
        EXPECT_LE(whole - bare, 5) << name;
        EXPECT_TRUE(call.is_right());
    }
}

#endif

}  // namespace
}  // namespace kittens::test

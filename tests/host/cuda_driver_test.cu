#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

#ifndef KITTENS_SIMULATED

TEST(CudaDriver, AcceptsOnlyHopper) {
    using detail::driver::check_capability;
    EXPECT_TRUE(succeeded(check_capability(0, 9, 0)));
    EXPECT_TRUE(refused(check_capability(1, 8, 9),
                        "device: GPU 1 has compute capability 8.9; kittens needs 9.0 (Hopper)",
                        status_code::no_device));
    EXPECT_TRUE(refused(check_capability(0, 10, 0), "capability 10.0", status_code::no_device));
}

status placed(cudaMemoryType type, int owner) {
    cudaPointerAttributes place{};
    place.type = type;
    place.device = owner;
    return detail::driver::check_placement("q", reinterpret_cast<void*>(0x7f00), place, 0);
}

TEST(CudaDriver, AcceptsOnlyMemoryOfTheCurrentGpu) {
    EXPECT_TRUE(succeeded(placed(cudaMemoryTypeDevice, 0)));
    EXPECT_TRUE(succeeded(placed(cudaMemoryTypeManaged, 1)));
    EXPECT_TRUE(refused(placed(cudaMemoryTypeDevice, 3), "q: 0x7f00 is on GPU 3; it must be on the current GPU, 0"));
    EXPECT_TRUE(refused(placed(cudaMemoryTypeUnregistered, 0), "q: 0x7f00 is a host pointer"));
    EXPECT_TRUE(refused(placed(cudaMemoryTypeHost, 0), "q: 0x7f00 is a host pointer"));
}

using CudaRuntime = device_test;

/// Adds a vector, which it loads with TMA, to `sum`.
struct add_vector {
    using team = warps<1>;
    using vector = shared_vector<int, 32>;
    struct shared {
        vector values;
        semaphore<> landed{"landed"};
    };
    tensor_map<vector, 1> in;
    int* sum;

    KITTENS_DEVICE void operator()(shared& s) const {
        elect(this_block(), [&](const issuer& me) {
            s.landed.expect_bytes(me, vector::bytes);
            tma::load(me, s.values, in.at({0}), s.landed);
        });
        s.landed.wait(0);
        sum[this_block().thread()] += s.values.get(this_block().thread());
    }
};

add_vector adding(const device_buffer<int>& in, const device_buffer<int>& sum) {
    return {map_for<add_vector::vector>(packed_view(in.data(), {32})), sum.data()};
}

TEST_F(CudaRuntime, ALaunchCanBeCapturedAndReplayedWithNewData) {
    device_buffer<int> in(32), sum(std::vector<int>(32, 0));
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    ASSERT_EQ(cudaStreamCreate(&stream), cudaSuccess);
    ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    EXPECT_TRUE(succeeded(launch(adding(in, sum), {.blocks = {1}, .stream = stream})));
    ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    ASSERT_EQ(cudaGraphInstantiate(&replay, graph), cudaSuccess);
    for (const int value : {3, 40}) {
        in.upload(std::vector<int>(32, value));
        EXPECT_EQ(cudaGraphLaunch(replay, stream), cudaSuccess);
        EXPECT_TRUE(succeeded(synchronize(stream)));
    }
    EXPECT_EQ(sum.download(), std::vector<int>(32, 43));
    cudaGraphExecDestroy(replay);
    cudaGraphDestroy(graph);
    cudaStreamDestroy(stream);
}

__global__ void hand_written(const __grid_constant__ add_vector kernel) {
    kernel(make_shared_storage<add_vector::shared, add_vector::team>());
}

TEST_F(CudaRuntime, AHandWrittenKernelCanUseTheLibrary) {
    const std::vector<int> values = random_integers<int>(32, 1);
    const device_buffer<int> in(values), sum(std::vector<int>(32, 0));
    // clang-format off
    hand_written<<<1, 32, sizeof(add_vector::shared)>>>(adding(in, sum));
    // clang-format on
    ASSERT_TRUE(succeeded(synchronize()));
    EXPECT_EQ(sum.download(), values);
}

#endif

}  // namespace
}  // namespace kittens::test

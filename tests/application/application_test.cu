// Graph allocations, per-thread default streams, green contexts, managed memory and several GPUs.
#include <kittens/kernels/c/kittens.h>
#include <kittens/host/tensor_map.cuh>
#include <kittens/kernels/attn/attention.cuh>
#include <kittens/kernels/gemm/gemm.cuh>
#include <kittens/kernels/quantize/quantize.cuh>
#include <kittens/kernels/tuning/tuning.cuh>
#include <tests/kernels/streams.cuh>
#include <tests/support/device_buffer.cuh>
#include <tests/support/device_test.cuh>

#include <fstream>
#include <thread>

namespace kittens::test {
namespace {

using Application = device_test;

#define DRIVER(name, ...) \
    ASSERT_EQ(detail::driver::driver_function<decltype(name)>(#name, 12050)(__VA_ARGS__), CUDA_SUCCESS)

template <class T>
device_buffer<T> filled(int64_t count, float value) {
    return device_buffer<T>(std::vector<T>(count, T(value)));
}

template <class T>
testing::AssertionResult all_equal(const device_buffer<T>& buffer, float expected) {
    for (const T value : buffer.download()) {
        if (float(value) != expected) return testing::AssertionFailure() << float(value) << " is not " << expected;
    }
    return testing::AssertionSuccess();
}

/// Ones by ones, so every result is K.
struct product_of_ones {
    int64_t m = 16, n = 64, k = 256;
    device_buffer<bf16> a = filled<bf16>(m * k, 1), b = filled<bf16>(n * k, 1), d = filled<bf16>(m * n, 0);

    gemm_arguments arguments() const {
        return {packed_view(a.data(), {m, k}), packed_view(b.data(), {n, k}), packed_view(d.data(), {m, n})};
    }
    testing::AssertionResult is_right() const { return all_equal(d, static_cast<float>(k)); }
};

TEST_F(Application, TakesMemoryThatAGraphAllocates) {
    const product_of_ones product;
    const own_stream stream;
    const captured_graph graph(stream.get(), [&] {
        gemm_arguments arguments = product.arguments();
        check_cuda(cudaMallocAsync(&arguments.d.data, product.d.bytes(), stream.get()));
        EXPECT_TRUE(succeeded(gemm(arguments, {.stream = stream.get()})));
        check_cuda(
            cudaMemcpyAsync(product.d.data(), arguments.d.data, product.d.bytes(), cudaMemcpyDefault, stream.get()));
        check_cuda(cudaFreeAsync(arguments.d.data, stream.get()));

        std::vector<bf16> on_host(product.d.size());
        arguments.d.data = on_host.data();
        EXPECT_TRUE(refused(gemm(arguments, {.stream = stream.get()}), "is a host pointer"));
    });
    graph.replay(stream.get());
    ASSERT_TRUE(succeeded(synchronize(stream.get())));
    EXPECT_TRUE(product.is_right());
}

kittens_tensor to_c(const tensor& from) {
    kittens_tensor to{from.data, static_cast<int>(from.type), from.rank, {}, {}};
    std::copy_n(from.extents, from.rank, to.extents);
    std::copy_n(from.strides, from.rank, to.strides);
    return to;
}

TEST_F(Application, ANullStreamIsTheThreadsOwnAndCanBeCaptured) {
    const product_of_ones by_default, by_null, from_c;
    kittens_gemm_arguments c{};
    c.size = sizeof(c);
    c.a = to_c(from_c.arguments().a), c.b = to_c(from_c.arguments().b), c.d = to_c(from_c.arguments().d);
    const captured_graph graph(nullptr, [&] {
        EXPECT_TRUE(succeeded(gemm(by_default.arguments())));
        EXPECT_TRUE(succeeded(gemm(by_null.arguments(), {.stream = nullptr})));
        EXPECT_EQ(kittens_gemm(&c), KITTENS_OK) << kittens_last_error();
    });
    check_cuda(cudaDeviceSynchronize());
    for (const auto* product : {&by_default, &by_null, &from_c}) EXPECT_TRUE(all_equal(product->d, 0));
    graph.replay(nullptr);
    ASSERT_EQ(kittens_synchronize(nullptr), KITTENS_OK);
    for (const auto* product : {&by_default, &by_null, &from_c}) EXPECT_TRUE(product->is_right());
}

void make_green_context(unsigned sms, unsigned flags, CUgreenCtx& made) {
    int device = 0;
    check_cuda(cudaGetDevice(&device));
    CUdevResource whole{}, part{};
    CUdevResourceDesc description = nullptr;
    unsigned parts = 1;
    DRIVER(cuDeviceGetDevResource, device, &whole, CU_DEV_RESOURCE_TYPE_SM);
    DRIVER(cuDevSmResourceSplitByCount, &part, &parts, &whole, nullptr, flags, sms);
    DRIVER(cuDevResourceGenerateDesc, &description, &part, 1);
    DRIVER(cuGreenCtxCreate, &made, description, device, CU_GREEN_CTX_DEFAULT_STREAM);
}

/// Makes the call with `context` current, if there is one, and waits for it.
void run_in(CUcontext context, cudaStream_t stream, const std::function<status(const call_options&)>& call) {
    CUcontext current = nullptr;
    if (context != nullptr) {
        DRIVER(cuCtxPushCurrent, context);
    }
    EXPECT_TRUE(completed(call({.stream = stream}), stream));
    if (context != nullptr) {
        DRIVER(cuCtxPopCurrent, &current);
    }
    EXPECT_EQ(current, context);
}

/// Few tiles and a long K ask for the largest clusters, and many tiles for multicast.
void expect_right_results_in(CUcontext context, cudaStream_t stream) {
    for (const product_of_ones& product : {product_of_ones{1, 32, 16384}, {16, 128, 8192}, {1024, 1024, 256}}) {
        run_in(context, stream, [&](const call_options& options) { return gemm(product.arguments(), options); });
        EXPECT_TRUE(product.is_right());
    }
    const auto ones = filled<bf16>(1024 * 4 * 128, 1), o = filled<bf16>(1024 * 4 * 128, 0);
    const tensor x = packed_view(ones.data(), {1, 1024, 4, 128}), result = packed_view(o.data(), {1, 1024, 4, 128});
    run_in(context, stream, [&](const call_options& options) { return attention({x, x, x, result}, options); });
    EXPECT_TRUE(all_equal(o, 1));
}

TEST_F(Application, RunsInAGreenContextOfFewSms) {
    constexpr unsigned any_sms = CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING;
    for (const auto& [count, flags] : {std::pair{2u, any_sms}, {12u, any_sms}, {20u, any_sms}, {16u, 0u}}) {
        SCOPED_TRACE(count);
        CUgreenCtx green = nullptr;
        CUstream stream = nullptr;
        CUcontext context = nullptr;
        ASSERT_NO_FATAL_FAILURE(make_green_context(count, flags, green));
        DRIVER(cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, 0);
        stream_capacity capacity;
        ASSERT_TRUE(succeeded(query_capacity(stream, capacity)));
        EXPECT_EQ(capacity.sms, count);
        DRIVER(cuCtxFromGreenCtx, &context, green);
        expect_right_results_in(nullptr, stream);
        expect_right_results_in(context, stream);
        expect_right_results_in(context, cudaStreamLegacy);
        DRIVER(cuStreamDestroy, stream);
        DRIVER(cuGreenCtxDestroy, green);
    }
}

TEST_F(Application, TakesManagedMemoryOnAThreadThatHasMadeNoCudaCall) {
    bf16* memory = nullptr;
    check_cuda(cudaMallocManaged(&memory, 2 * 64 * 64 * sizeof(bf16)));
    std::fill_n(memory, 64 * 64, bf16(1));
    const tensor ones = packed_view(memory, {64, 64}), d = packed_view(memory + 64 * 64, {64, 64});
    std::thread([&] { EXPECT_TRUE(completed(gemm({ones, ones, d}))); }).join();
    EXPECT_EQ(std::count(memory + 64 * 64, memory + 2 * 64 * 64, bf16(64)), 64 * 64);
    std::thread([&] {
        tensor_map<shared_tile<bf16, 64, 64>> map{};
        EXPECT_TRUE(succeeded(make_tensor_map("a", map, packed_view(memory, {64, 64}))));
    }).join();
    check_cuda(cudaFree(memory));
}

TEST_F(Application, RefusingAnotherGpusMemoryLeavesTheCurrentContext) {
    int devices = 0;
    check_cuda(cudaGetDeviceCount(&devices));
    if (devices < 2) GTEST_SKIP() << "skipped: there is only one GPU";
    const product_of_ones product;
    gemm_arguments arguments = product.arguments();
    check_cuda(cudaSetDevice(1));
    check_cuda(cudaMalloc(&arguments.a.data, product.a.bytes()));
    check_cuda(cudaSetDevice(0));
    CUcontext before = nullptr, after = nullptr;
    DRIVER(cuCtxGetCurrent, &before);
    EXPECT_TRUE(refused(gemm(arguments), "is on GPU 1"));
    DRIVER(cuCtxGetCurrent, &after);
    EXPECT_EQ(after, before);
    check_cuda(cudaFree(arguments.a.data));
}

TEST_F(Application, ATuningFileCompilesAKernelThatIsNotPrebuilt) {
    const auto x = filled<bf16>(256 * 256, 896);
    const auto q = filled<e4m3>(256 * 256, 0);
    const auto scale = filled<float>(256 * 2, 0);
    const quantize_arguments arguments{packed_view(x.data(), {256, 256}), packed_view(q.data(), {256, 256}),
                                       packed_view(scale.data(), {256, 2})};
    const std::string path = testing::TempDir() + "kittens_one_warpgroup.txt";
    std::ofstream(path)
        << "kittens-tuning 2\n"
           "quantize x=bf16 q=e4m3 block_rows=1 block_cols=128 : groups=1 rows=256 cols=256 : warpgroups=1\n";
    ASSERT_TRUE(succeeded(load_tuning(path.c_str())));
    const captured_graph graph(nullptr, [&] { EXPECT_TRUE(succeeded(quantize(arguments))); });
    ASSERT_TRUE(succeeded(load_tuning(nullptr)));
    EXPECT_EQ(graph.most_threads(), 128);
    graph.replay(nullptr);
    ASSERT_TRUE(succeeded(synchronize()));
    EXPECT_TRUE(all_equal(q, 448) && all_equal(scale, 2));
}

}  // namespace
}  // namespace kittens::test

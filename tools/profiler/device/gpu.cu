// Memory and timing on a GPU, with nothing but events and graphs.
#include <kittens/kittens.cuh>
#include <kittens/ptx/checked.cuh>
#include <tools/profiler/device/device.cuh>

#include <nvtx3/nvToolsExt.h>

namespace kittens::profiler::detail::device {
namespace {

void check_cuda(cudaError_t error, const char* doing) { check(kittens::detail::driver::from_cuda(error, doing)); }

const cudaDeviceProp& properties() {
    static const cudaDeviceProp known = [] {
        int sms = 0, current = 0;
        cudaDeviceProp found{};
        check(count_sms(sms));
        check_cuda(cudaGetDevice(&current), "device");
        check_cuda(cudaGetDeviceProperties(&found, current), "device");
        return found;
    }();
    return known;
}

/// It is a blocking stream, so a call that launches on the default one instead fails to be recorded.
struct timed_stream {
    cudaStream_t stream = nullptr;
    cudaEvent_t begin = nullptr, end = nullptr;

    timed_stream() {
        check_cuda(cudaStreamCreate(&stream), "making a stream");
        check_cuda(cudaEventCreate(&begin), "making an event");
        check_cuda(cudaEventCreate(&end), "making an event");
    }
    static const timed_stream& get() {
        static const timed_stream only;
        return only;
    }
};

/// Keeps the GPU busy while the host submits a graph, so that the submitting is not timed.
struct keep_busy {
    using team = warps<1>;
    struct shared {};

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        using kittens::detail::ptx::cycles;
        for (const uint32_t start = cycles(); cycles() - start < 200'000;) continue;
    }
};

}  // namespace

bool is_simulated() { return false; }
std::string name() { return properties().name; }
bool is_usable() { return cudaDeviceSynchronize() == cudaSuccess; }
int64_t cold_bytes() { return int64_t{properties().l2CacheSize} * 20 / 7; }

std::shared_ptr<std::byte> allocate(int64_t bytes) {
    std::byte* memory = nullptr;
    check_cuda(cudaMalloc(&memory, bytes), ("allocating " + std::to_string(bytes) + " bytes").c_str());
    return {memory, cudaFree};
}
void copy(void* to, const void* from, int64_t bytes) {
    check_cuda(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copying");
}
void fill_bytes(void* to, int value, int64_t bytes) { check_cuda(cudaMemset(to, value, bytes), "filling"); }

replay record(const start_function& start, int calls, int copies) {
    const timed_stream& on = timed_stream::get();
    check_cuda(cudaStreamBeginCapture(on.stream, cudaStreamCaptureModeRelaxed), "recording");
    status started;
    try {
        for (int index = 0; index < calls && started.ok(); ++index) started = start({index % copies, on.stream});
    } catch (const std::exception& error) {
        started = {status_code::cuda_error, "%s", error.what()};
    }
    cudaGraph_t made = nullptr;
    const cudaError_t ended = cudaStreamEndCapture(on.stream, &made);
    const std::unique_ptr<CUgraph_st, decltype(&cudaGraphDestroy)> graph(made, cudaGraphDestroy);
    check_cuda(ended, "the call must launch on the stream that it is given, and not wait");
    check(started);
    size_t nodes = 0;
    check_cuda(cudaGraphGetNodes(made, nullptr, &nodes), "recording");
    if (nodes == 0) throw std::runtime_error("the call launched nothing on the stream that it was given");
    cudaGraphExec_t ready = nullptr;
    check_cuda(cudaGraphInstantiate(&ready, made), "recording");

    return [&on, owned = std::shared_ptr<CUgraphExec_st>(ready, cudaGraphExecDestroy)](int times) {
        check(launch(keep_busy{}, {.blocks = {1}, .stream = on.stream}));
        check_cuda(cudaEventRecord(on.begin, on.stream), "timing");
        for (int time = 0; time < times; ++time) check_cuda(cudaGraphLaunch(owned.get(), on.stream), "running");
        check_cuda(cudaEventRecord(on.end, on.stream), "running");
        check_cuda(cudaEventSynchronize(on.end), "running");
        float milliseconds = 0;
        check_cuda(cudaEventElapsedTime(&milliseconds, on.begin, on.end), "timing");
        return 1e3 * milliseconds;
    };
}

void run_marked(const start_function& start) {
    const cudaStream_t stream = timed_stream::get().stream;
    nvtxRangePushA("kittens");
    const status started = start({0, stream});
    nvtxRangePop();
    check(started);
    check_cuda(cudaDeviceSynchronize(), "running");
}

}  // namespace kittens::profiler::detail::device

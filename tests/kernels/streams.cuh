// Streams on both back ends, and graphs on the GPU.
#pragma once

#include <kittens/host/launch.cuh>

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <vector>

namespace kittens::test {

#ifdef KITTENS_SIMULATED

/// Every launch has ended before the next starts, so all streams are one.
class own_stream {
public:
    cudaStream_t get() const { return nullptr; }
};

#else

inline void check_cuda(cudaError_t error) {
    if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

/// A stream that the default stream does not wait for.
class own_stream {
public:
    own_stream() { check_cuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking)); }
    own_stream(const own_stream&) = delete;
    own_stream& operator=(const own_stream&) = delete;
    ~own_stream() { cudaStreamDestroy(stream_); }

    cudaStream_t get() const { return stream_; }

private:
    cudaStream_t stream_ = nullptr;
};

/// What `record` puts in the stream. The capture is of the strictest kind, so it fails if that allocates or waits.
class captured_graph {
public:
    captured_graph(cudaStream_t stream, const std::function<void()>& record) {
        check_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        record();
        check_cuda(cudaStreamEndCapture(stream, &graph_));
        check_cuda(cudaGraphInstantiate(&executable_, graph_));
    }
    captured_graph(const captured_graph&) = delete;
    captured_graph& operator=(const captured_graph&) = delete;
    ~captured_graph() {
        cudaGraphExecDestroy(executable_);
        cudaGraphDestroy(graph_);
    }

    void replay(cudaStream_t stream) const { check_cuda(cudaGraphLaunch(executable_, stream)); }

    /// The most in any of its kernels. Both throw if it holds anything but kernels.
    unsigned most_blocks() const {
        return most_of([](const auto& kernel) { return kernel.gridDimX * kernel.gridDimY * kernel.gridDimZ; });
    }
    unsigned most_threads() const {
        return most_of([](const auto& kernel) { return kernel.blockDimX; });
    }

private:
    unsigned most_of(const std::function<unsigned(const CUDA_KERNEL_NODE_PARAMS&)>& measure) const {
        // The kernels belong to the library's copy of the runtime, so this asks the driver.
        void* query = nullptr;
        check_cuda(
            cudaGetDriverEntryPointByVersion("cuGraphKernelNodeGetParams", &query, 12000, cudaEnableDefault, nullptr));
        size_t count = 0;
        check_cuda(cudaGraphGetNodes(graph_, nullptr, &count));
        std::vector<cudaGraphNode_t> nodes(count);
        check_cuda(cudaGraphGetNodes(graph_, nodes.data(), &count));
        unsigned most = 0;
        for (cudaGraphNode_t node : nodes) {
            CUDA_KERNEL_NODE_PARAMS kernel{};
            if (reinterpret_cast<decltype(&cuGraphKernelNodeGetParams)>(query)(node, &kernel) != CUDA_SUCCESS) {
                throw std::runtime_error("the graph has a node that is not a kernel");
            }
            most = std::max(most, measure(kernel));
        }
        return most;
    }

    cudaGraph_t graph_ = nullptr;
    cudaGraphExec_t executable_ = nullptr;
};

#endif

}  // namespace kittens::test

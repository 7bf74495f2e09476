// Device memory, and steps that are recorded once and replayed. The simulator has no graphs, so it repeats the calls.
#pragma once

#include "../support/support.cuh"

#include <functional>
#include <memory>

namespace llama {

using namespace kittens;
using example::check;

/// Owns the tensors that it makes.
class arena {
public:
    template <class T, int Rank>
    global_view<T, Rank> make(const int64_t (&extents)[Rank]) {
        auto view = packed_view<T>(nullptr, extents);
        view.data = static_cast<T*>(example::allocate(extents[0] * view.strides[0] * sizeof(T)));
        owned_.emplace_back(view.data, example::release);
        return view;
    }

private:
    std::vector<std::shared_ptr<void>> owned_;
};

template <class T>
void upload(T* to, const std::vector<T>& values) {
    example::copy(to, values.data(), values.size() * sizeof(T));
}

template <class T>
std::vector<T> download(const T* from, size_t count) {
    std::vector<T> values(count);
    check(synchronize());
    example::copy(values.data(), from, count * sizeof(T));
    return values;
}

/// Gives a function that starts what `enqueue` puts in a stream, in the default stream.
inline std::function<void()> record(const std::function<void(cudaStream_t)>& enqueue) {
#ifdef KITTENS_SIMULATED
    return [enqueue] { enqueue(nullptr); };
#else
    cudaStream_t stream = nullptr;
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t ready = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    enqueue(stream);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&ready, graph));
    check(cudaGraphDestroy(graph));
    check(cudaStreamDestroy(stream));
    const std::shared_ptr<CUgraphExec_st> owner(ready, cudaGraphExecDestroy);
    return [owner] { check(cudaGraphLaunch(owner.get(), nullptr)); };
#endif
}

}  // namespace llama

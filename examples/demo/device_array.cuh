// A packed tensor in device memory, which on the simulator is host memory.
#pragma once

#include <tests/kernels/streams.cuh>
#include <tests/reference/host_tensor.cuh>

#include <memory>

namespace demo {

using namespace kittens;
using namespace kittens::test;

inline void check(const status& result) {
    if (!result.ok()) throw std::runtime_error(result.message());
}

class device_array {
public:
    /// Starts as NaN. It holds `copies` tensors, so that timed calls can take them in turn.
    device_array(dtype type, shape extents, int copies = 1)
        : type_(type),
          extents_(std::move(extents)),
          bytes_(count_of(extents_) * size_of(type)),
          memory_(allocate_nan(bytes_ * copies)) {}

    explicit device_array(const host_tensor& values, int copies = 1)
        : device_array(values.type, values.extents, copies) {
        const std::vector<unsigned char> bytes = encoded(values);
        for (int index = 0; index < copies; ++index) copy(view(index).data, bytes.data());
    }

    tensor view(int copy = 0) const { return packed_tensor(memory_.get() + copy * bytes_, type_, extents_); }

    host_tensor download() const {
        std::vector<unsigned char> bytes(bytes_);
        copy(bytes.data(), memory_.get());
        return decoded(type_, extents_, bytes);
    }

private:
    using memory = std::shared_ptr<unsigned char[]>;
    static constexpr unsigned char nan_byte = 0xFF;

#ifdef KITTENS_SIMULATED
    static memory allocate_nan(size_t bytes) {
        memory data(new unsigned char[bytes]);
        memset(data.get(), nan_byte, bytes);
        return data;
    }
    void copy(void* to, const void* from) const { memcpy(to, from, bytes_); }
#else
    static memory allocate_nan(size_t bytes) {
        void* data = nullptr;
        check_cuda(cudaMalloc(&data, bytes));
        memory owner(static_cast<unsigned char*>(data), [](void* start) { cudaFree(start); });
        check_cuda(cudaMemset(data, nan_byte, bytes));
        check(synchronize());
        return owner;
    }
    void copy(void* to, const void* from) const {
        check_cuda(cudaMemcpy(to, from, bytes_, cudaMemcpyDefault));
        check(synchronize());
    }
#endif

    dtype type_;
    shape extents_;
    size_t bytes_;
    memory memory_;
};

}  // namespace demo

// What every host call takes: tensors whose type is known at run time, and where to run.
#pragma once

#include <kittens/host/status.cuh>
#include <kittens/kernels/dtype.cuh>
#include <kittens/tile/global_view.cuh>

#include <driver_types.h>

namespace kittens {

/// A strided tensor in device memory, outermost axis first, with strides in elements. `tensor{}` means "not given".
struct tensor {
    void* data = nullptr;
    dtype type = dtype::none;
    int rank = 0;
    int64_t extents[5] = {};
    int64_t strides[5] = {};

    tensor() = default;

    template <class T, int Rank>
    tensor(const global_view<T, Rank>& view)  // NOLINT(google-explicit-constructor)
        : data(const_cast<std::remove_const_t<T>*>(view.data)), type(dtype_of<std::remove_const_t<T>>), rank(Rank) {
        memcpy(extents, view.extents, sizeof(view.extents));
        memcpy(strides, view.strides, sizeof(view.strides));
    }

    bool given() const { return type != dtype::none; }
};

struct call_options {
    cudaStream_t stream = nullptr;
    /// The most SMs to use, to leave room for other work. 0 means all.
    int max_sms = 0;
    /// Device memory, aligned to 16 bytes, for a call that has a `_workspace` query. It may hold anything, and is the
    /// call's until that has finished.
    void* workspace = nullptr;
    size_t workspace_bytes = 0;
    /// Whether a null `stream` is the calling thread's default stream. It follows how the caller was compiled.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    bool per_thread_default_stream = true;
#else
    bool per_thread_default_stream = false;
#endif
};

}  // namespace kittens

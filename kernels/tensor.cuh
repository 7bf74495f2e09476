// What every host call takes: tensors whose type is known at run time, and where to run.
#pragma once

#include <kittens/host/status.cuh>
#include <kittens/tile/global_view.cuh>

#include <driver_types.h>

namespace kittens {

enum class dtype { none = 0, fp32 = 1, bf16 = 2, fp16 = 3, e4m3 = 4, e5m2 = 5, int32 = 6 };

template <class T>
requires element<T> || std::is_same_v<T, int>
inline constexpr dtype dtype_of = std::is_same_v<T, int>     ? dtype::int32
                                  : std::is_same_v<T, float> ? dtype::fp32
                                  : std::is_same_v<T, bf16>  ? dtype::bf16
                                  : std::is_same_v<T, fp16>  ? dtype::fp16
                                  : std::is_same_v<T, e4m3>  ? dtype::e4m3
                                                             : dtype::e5m2;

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
};

}  // namespace kittens

// What the examples share: device memory on both back ends, inputs, and the verdict. Any failure ends the program.
#pragma once

#include <kittens/kittens.cuh>

#include <cstdlib>
#include <vector>

namespace example {

using kittens::status, kittens::status_code;

/// Without a Hopper, the program counts as skipped.
inline void check(const status& result) {
    if (result.ok()) return;
    const bool skipped = result.code() == status_code::no_device;
    fprintf(skipped ? stdout : stderr, "%s: %s\n", skipped ? "skipped" : "failed", result.message());
    exit(skipped ? 0 : 1);
}

#ifdef KITTENS_SIMULATED  // where device memory is host memory
inline void* allocate(size_t bytes) { return operator new(bytes); }
inline void release(void* data) { operator delete(data); }
inline void copy(void* to, const void* from, size_t bytes) { memcpy(to, from, bytes); }
#else
inline void check(cudaError_t error) {
    if (error != cudaSuccess) check({status_code::cuda_error, "%s", cudaGetErrorString(error)});
}
inline void* allocate(size_t bytes) {
    int sms = 0;
    void* data = nullptr;
    check(kittens::count_sms(sms));
    check(cudaMalloc(&data, bytes));
    return data;
}
inline void release(void* data) { cudaFree(data); }
inline void copy(void* to, const void* from, size_t bytes) { check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)); }
#endif

/// A packed tensor in device memory, and a copy on the host.
template <class T, int Rank>
class array {
public:
    /// Calls `next()` for each element's value.
    template <class Next>
    array(const int64_t (&extents)[Rank], Next next) : view_(kittens::packed_view<T>(nullptr, extents)) {
        host_.resize(extents[0] * view_.strides[0]);
        view_.data = static_cast<T*>(allocate(host_.size() * sizeof(T)));
        for (T& value : host_) value = T(next());
        copy(view_.data, host_.data(), host_.size() * sizeof(T));
    }
    /// An output starts as NaN, so that an element that nothing wrote is wrong.
    explicit array(const int64_t (&extents)[Rank]) : array(extents, [nan = T(NAN)] { return nan; }) {}
    array(const array&) = delete;
    array& operator=(const array&) = delete;
    ~array() { release(view_.data); }

    kittens::global_view<T, Rank> view() const { return view_; }

    /// Waits for the kernels, and brings the host's copy up to date.
    void download() {
        check(kittens::synchronize());
        copy(host_.data(), view_.data, host_.size() * sizeof(T));
    }
    /// An element of the host's copy.
    template <class... Index>
    double operator()(Index... index) const {
        return static_cast<float>(host_[view_.offset({index...})]);
    }

private:
    kittens::global_view<T, Rank> view_;
    std::vector<T> host_;
};

/// A random value in [-1, 1).
inline float uniform() {
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    return static_cast<float>(state >> 8) * 0x1p-23f - 1;
}

/// A random integer from -3 to 3. Sums of their products are exact in float, in any order.
inline float small_integer() { return std::round(3 * uniform()); }

inline double rounded_to_bf16(double value) { return static_cast<float>(kittens::bf16(static_cast<float>(value))); }

class verdict {
public:
    void expect(double found, double wanted, double bound = 0) {
        ++compared_;
        if (!(std::abs(found - wanted) <= bound)) ++wrong_;
    }
    /// Prints it, and gives the program's exit status.
    int report() const {
        printf("%d of %d elements are wrong\n", wrong_, compared_);
        return wrong_ == 0 && compared_ > 0 ? 0 : 1;
    }

private:
    int compared_ = 0, wrong_ = 0;
};

}  // namespace example

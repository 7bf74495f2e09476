// Device memory that shows stray and missing writes, on both back ends.
#pragma once

#include <kittens/host/launch.cuh>

#include <gtest/gtest.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <vector>

namespace kittens::test {

/// Any element type that is made of this byte is a NaN, and an int is -1.
inline constexpr unsigned char nan_byte = 0xFF;

/// Unguarded device memory. Each call has finished on return, so that kernels in any stream see its effect.
namespace memory {
#ifdef KITTENS_SIMULATED
inline void* allocate(size_t bytes) {
    void* data = std::aligned_alloc(256, (bytes / 256 + 1) * 256);
    if (data == nullptr) throw std::bad_alloc();
    return data;
}
inline void release(void* data) { std::free(data); }
inline void copy(void* to, const void* from, size_t bytes) { std::memcpy(to, from, bytes); }
inline void fill(void* to, unsigned char byte, size_t bytes) { std::memset(to, byte, bytes); }
#else
inline void finish(cudaError_t error) {
    if (error == cudaSuccess) error = cudaStreamSynchronize(nullptr);
    if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}
inline void* allocate(size_t bytes) {
    void* data = nullptr;
    finish(cudaMalloc(&data, bytes));
    return data;
}
inline void release(void* data) { cudaFree(data); }
inline void copy(void* to, const void* from, size_t bytes) { finish(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)); }
inline void fill(void* to, unsigned char byte, size_t bytes) { finish(cudaMemset(to, byte, bytes)); }
#endif
using owner = std::unique_ptr<void, void (*)(void*)>;
}  // namespace memory

/// An array, aligned to 256 bytes, between two guard bands of NaN. The test fails if they change before it is freed.
template <class T>
class device_buffer {
public:
    /// Starts as NaN.
    explicit device_buffer(size_t size)
        : size_(size), memory_(memory::allocate(bytes() + 2 * guard_bytes), memory::release) {
        memory::fill(memory_.get(), nan_byte, bytes() + 2 * guard_bytes);
        poison_guards(true);
    }
    explicit device_buffer(const std::vector<T>& values) : device_buffer(values.size()) { upload(values); }
    device_buffer(device_buffer&&) noexcept = default;

    ~device_buffer() {
        // After a failure the device may be unusable, and that failure is the one to read.
        if (!memory_ || testing::Test::HasFailure() || std::uncaught_exceptions() > 0) return;
        EXPECT_TRUE(guards_intact());
    }

    T* data() const { return reinterpret_cast<T*>(start() + guard_bytes); }
    size_t size() const { return size_; }
    size_t bytes() const { return size_ * sizeof(T); }

    void upload(const std::vector<T>& values) {
        if (values.size() != size_) throw std::length_error("upload: the sizes differ");
        if (size_ > 0) memory::copy(data(), values.data(), bytes());
    }

    std::vector<T> download() const {
        std::vector<T> values(size_);
        if (size_ > 0) memory::copy(values.data(), data(), bytes());
        return values;
    }

    void fill_with_nan() { memory::fill(data(), nan_byte, bytes()); }

    testing::AssertionResult guards_intact() const {
        unsigned char before[guard_bytes], after[guard_bytes];
        poison_guards(false);
        memory::copy(before, start(), guard_bytes);
        memory::copy(after, start() + guard_bytes + bytes(), guard_bytes);
        poison_guards(true);
        for (size_t gap = 0; gap < guard_bytes; ++gap) {
            const bool underrun = before[guard_bytes - 1 - gap] != nan_byte;
            if (!underrun && after[gap] == nan_byte) continue;
            return testing::AssertionFailure()
                   << "byte " << gap + 1 << (underrun ? " before" : " after") << " the buffer was written";
        }
        return testing::AssertionSuccess();
    }

private:
    static constexpr size_t guard_bytes = 4096;
    unsigned char* start() const { return static_cast<unsigned char*>(memory_.get()); }

    /// So that AddressSanitizer reports reads of the bands too.
    void poison_guards([[maybe_unused]] bool poisons) const {
#ifdef __SANITIZE_ADDRESS__
        for (const unsigned char* band : {start(), start() + guard_bytes + bytes()}) {
            (poisons ? __asan_poison_memory_region : __asan_unpoison_memory_region)(band, guard_bytes);
        }
#endif
    }

    size_t size_;
    memory::owner memory_;
};

}  // namespace kittens::test

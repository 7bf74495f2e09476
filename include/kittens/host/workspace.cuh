// Cutting a caller's workspace into arrays.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/host/driver.cuh>

namespace kittens {

/// The same `take` calls measure a workspace, starting from null, and lay it out, so the two cannot disagree.
class workspace_layout {
public:
    explicit workspace_layout(void* start = nullptr) : start_(static_cast<char*>(start)) {}

    /// The next array, a multiple of 256 bytes from the start; null while measuring.
    template <class T>
    T* take(int64_t count) {
        const size_t offset = bytes_;
        bytes_ += round_up(static_cast<size_t>(count) * sizeof(T), alignment);
        return start_ == nullptr ? nullptr : reinterpret_cast<T*>(start_ + offset);
    }

    size_t bytes() const { return bytes_; }

    /// Fails unless the workspace, of `given_bytes`, is aligned device memory that holds all that has been taken. The
    /// message names `query` as the call that measures it.
    status check(size_t given_bytes, const char* query) const {
        if (bytes_ == 0) return {};
        if (start_ == nullptr || given_bytes < bytes_) {
            return {status_code::invalid_argument, "workspace: it has %zu bytes; the call needs %zu, as %s says",
                    start_ == nullptr ? 0 : given_bytes, bytes_, query};
        }
        if (reinterpret_cast<uintptr_t>(start_) % 16 != 0) {
            return {status_code::invalid_argument, "workspace: the address is %p; it must be a multiple of 16",
                    static_cast<void*>(start_)};
        }
        return detail::driver::check_pointer("workspace", start_);
    }

private:
    static constexpr size_t alignment = 256;
    char* start_;
    size_t bytes_ = 0;
};

}  // namespace kittens

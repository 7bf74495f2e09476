// Cutting a caller's workspace into arrays.
#pragma once

#include <kittens/kernels/common/checks.cuh>

namespace kittens::detail {

/// The same `take` calls measure a workspace, starting from null, and lay it out.
class workspace_layout {
public:
    explicit workspace_layout(void* start = nullptr) : start_(static_cast<char*>(start)) {}

    template <class T>
    T* take(int64_t count) {
        const size_t offset = bytes_;
        bytes_ += round_up(static_cast<size_t>(count) * sizeof(T), alignment);
        return start_ == nullptr ? nullptr : reinterpret_cast<T*>(start_ + offset);
    }

    size_t bytes() const { return bytes_; }

    /// Fails unless the call's workspace holds all that has been taken. `query` names the call that measures it.
    status check(const call_options& options, const char* query) const {
        if (bytes_ == 0) return {};
        if (options.workspace == nullptr || options.workspace_bytes < bytes_) {
            return {status_code::invalid_argument, "workspace: it has %zu bytes; the call needs %zu, as %s says",
                    options.workspace == nullptr ? 0 : options.workspace_bytes, bytes_, query};
        }
        if (reinterpret_cast<uintptr_t>(options.workspace) % 16 != 0) {
            return {status_code::invalid_argument, "workspace: the address is %p; it must be a multiple of 16",
                    options.workspace};
        }
        return driver::check_pointer("workspace", options.workspace);
    }

private:
    static constexpr size_t alignment = 256;
    char* start_;
    size_t bytes_ = 0;
};

}  // namespace kittens::detail

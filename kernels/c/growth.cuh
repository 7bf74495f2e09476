// Reading a C struct that the caller may have compiled against an earlier release.
#pragma once

#include <kittens/host/status.cuh>

namespace kittens::kernels {

/// Copies the caller's `size` bytes and zeroes the fields after them. `first_size` is the struct's in its first
/// release.
template <class Arguments>
status read_c_struct(const char* name, const Arguments* given, size_t first_size, Arguments& copy) {
    if (given == nullptr) return {status_code::invalid_argument, "%s: the pointer is null", name};
    size_t size = 0;
    memcpy(&size, given, sizeof(size));
    if (size < first_size || size > sizeof(Arguments) || size % alignof(Arguments) != 0) {
        return {status_code::invalid_argument,
                "%s->size: it is %zu; it must be the struct's sizeof in this release, %zu, or in an earlier one", name,
                size, sizeof(Arguments)};
    }
    copy = {};
    memcpy(&copy, given, size);
    return {};
}

}  // namespace kittens::kernels

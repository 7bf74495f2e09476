// What the C functions share: reading the caller's struct, and keeping the result for kittens_last_error.
#pragma once

#undef CUDA_API_PER_THREAD_DEFAULT_STREAM  // the library defines both twins, however it is built

#include <kittens/kernels/c/kittens.h>
#include <kittens/base/math.cuh>
#include <kittens/kernels/c/growth.cuh>
#include <kittens/kernels/tensor.cuh>

#include <optional>

namespace kittens::kernels {

/// Returns its code.
int remember(const status& result);

inline tensor from_c(const kittens_tensor& given) {
    tensor result;
    result.data = given.data;
    result.type = static_cast<dtype>(given.type);
    result.rank = given.rank;
    memcpy(result.extents, given.extents, sizeof(result.extents));
    memcpy(result.strides, given.strides, sizeof(result.strides));
    return result;
}

template <class T>
std::optional<T> value_if(bool given, T value) {
    return given ? std::optional(value) : std::nullopt;
}

/// A struct's size in its first release. Each call's source specialises it, and it never changes.
template <class Arguments>
size_t first_size();

template <class Arguments>
status read_struct(const char* name, const Arguments* given, Arguments& c) {
    KITTENS_TRY(read_c_struct(name, given, first_size<Arguments>(), c));
    if constexpr (requires { c.reserved; }) {
        if (c.reserved != 0) return {status_code::invalid_argument, "reserved: it is %d; it must be 0", c.reserved};
    }
    return {};
}

/// Runs `call(arguments, options)`.
template <class Arguments, class Call>
int call_with(const Arguments* given, Call&& call, bool per_thread_default_stream = false) {
    Arguments c{};
    if (const status read = read_struct("arguments", given, c); !read.ok()) return remember(read);
    call_options options{.stream = static_cast<cudaStream_t>(c.stream),
                         .max_sms = static_cast<int>(clamp(c.max_sms, INT32_MIN, INT32_MAX)),
                         .per_thread_default_stream = per_thread_default_stream};
    if constexpr (requires { c.workspace; }) {
        options.workspace = c.workspace, options.workspace_bytes = c.workspace_bytes;
    }
    return remember(call(c, options));
}

/// Runs `query(arguments, bytes, options)`.
template <class Arguments, class Query>
int query_with(const Arguments* given, size_t* bytes, Query&& query) {
    if (bytes == nullptr) return remember({status_code::invalid_argument, "bytes: the pointer is null"});
    return call_with(given, [&](const Arguments& c, const call_options& options) { return query(c, *bytes, options); });
}

}  // namespace kittens::kernels

/// Defines a C function that launches, and its twin for callers with per-thread default streams.
#define KITTENS_LAUNCHING_CALL(name, Arguments, call)                                                        \
    extern "C" int name(const Arguments* arguments) { return kittens::kernels::call_with(arguments, call); } \
    extern "C" int name##_ptsz(const Arguments* arguments) {                                                 \
        return kittens::kernels::call_with(arguments, call, true);                                           \
    }

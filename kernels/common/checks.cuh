// Argument checks that the host calls share. Each message names the argument, its value and the rule.
#pragma once

#include <kittens/host/launch.cuh>
#include <kittens/host/tensor_map.cuh>
#include <kittens/kernels/common/placement.cuh>

#include <algorithm>
#include <cinttypes>
#include <cstdlib>
#include <iterator>

namespace kittens::kernels {

/// The most tiles in one call; the schedules count them in ints.
inline constexpr int64_t max_tiles = int64_t{1} << 30;

inline constexpr const char* dtype_names[] = {"not given", "fp32", "bf16", "fp16", "e4m3", "e5m2", "int32", "uint8"};

inline const char* name_of(dtype type) {
    const auto index = static_cast<size_t>(type);
    return index < std::size(dtype_names) ? dtype_names[index] : "unknown";
}

inline status check_type(const char* name, dtype type, bool allowed, const char* rule) {
    if (allowed) return {};
    return {status_code::invalid_argument, "%s: the type is %s; it must be %s", name, name_of(type), rule};
}

/// `axes` is how a message shows the expected shape, such as "[M, K]".
inline status check_type_and_rank(const char* name, const tensor& given, dtype type, int rank, const char* axes) {
    if (given.type != type) {
        return {status_code::invalid_argument, "%s: the type is %s; it must be %s", name, name_of(given.type),
                name_of(type)};
    }
    if (given.rank == rank) return {};
    return {status_code::invalid_argument, "%s: the rank is %d; it must be %d, %s", name, given.rank, rank, axes};
}

/// The tensor with its static type; it has no data if it is not given.
template <class T, int Rank>
global_view<T, Rank> as_view(const tensor& from) {
    global_view<T, Rank> view{static_cast<T*>(from.data)};
    std::copy_n(from.extents, Rank, view.extents);
    std::copy_n(from.strides, Rank, view.strides);
    return view;
}

/// Steps a `void` pointer over elements of `type`.
template <class Void>
Void* advanced(Void* data, int64_t elements, dtype type) {
    return const_cast<char*>(static_cast<const char*>(data)) + elements * size_of(type);
}

/// `as_view`, after checking the tensor's type, rank and memory.
template <class T, int Rank>
status checked_view(const char* name, const tensor& from, const char* axes, global_view<T, Rank>& view) {
    KITTENS_TRY(check_type_and_rank(name, from, dtype_of<std::remove_const_t<T>>, Rank, axes));
    view = as_view<T, Rank>(from);
    return check_view(name, view);
}

inline status check_extent(const char* name, const char* axis, int64_t extent, int64_t wanted, const char* reason) {
    if (extent == wanted) return {};
    return {status_code::invalid_argument,
            "%s: %s is %" PRId64 "; it must be %" PRId64 ", %s",
            name,
            axis,
            extent,
            wanted,
            reason};
}

inline status check_at_most(const char* name, const char* what, int64_t value, int64_t limit) {
    if (value <= limit) return {};
    return {status_code::invalid_argument, "%s: %s is %" PRId64 "; the limit is %" PRId64, name, what, value, limit};
}

/// Fails if two elements of an output could share an address: each axis must step over all the shorter-strided ones.
template <class T, int Rank>
status check_no_overlap(const char* name, const global_view<T, Rank>& view) {
    if (view.empty()) return {};
    for (int axis = 0; axis < Rank; ++axis) {
        const double step = std::abs(static_cast<double>(view.strides[axis]));
        double span = 1;
        for (int inner = 0; inner < Rank; ++inner) {
            const double inner_step = std::abs(static_cast<double>(view.strides[inner]));
            if (inner != axis && inner_step <= step) span += inner_step * static_cast<double>(view.extents[inner] - 1);
        }
        if (view.extents[axis] > 1 && step < span) {
            return {status_code::invalid_argument,
                    "%s: axis %d has stride %" PRId64 "; an output's elements must not overlap, which takes %.0f",
                    name,
                    axis,
                    view.strides[axis],
                    span};
        }
    }
    return {};
}

/// `check_view` for a tensor of Rank axes, whatever its type.
template <int Rank>
status check_memory(const char* name, const tensor& from) {
    if (size_of(from.type) == 1) return check_view(name, as_view<uint8_t, Rank>(from));
    if (size_of(from.type) == 2) return check_view(name, as_view<uint16_t, Rank>(from));
    KITTENS_TRY(check_type(name, from.type, size_of(from.type) == 4, "one that dtype names"));
    return check_view(name, as_view<uint32_t, Rank>(from));
}

/// A scale below this range, or its reciprocal, would not be a normal float.
inline status check_min_amax(float value) {
    if (value >= 1e-30f && value <= 1e30f) return {};
    return {status_code::invalid_argument, "min_amax: it is %g; it must be from 1e-30 to 1e30", value};
}

}  // namespace kittens::kernels

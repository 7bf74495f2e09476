// Checking one of a GEMM's tensors, and bringing it to rank 3.
#pragma once

#include <kittens/kernels/gemm/host/problem.cuh>

namespace kittens::kernels {

inline status refuse_argument(const char* name, const char* reason) {
    return {status_code::invalid_argument, "%s: %s", name, reason};
}

/// Pads with trailing axes, so that a message numbers the axes as the caller does. Without `has_data` the last is
/// empty, so that only the other extents are checked.
template <class T>
global_view<const T, 4> as_given(const tensor& from, bool has_data = true) {
    global_view<const T, 4> view{static_cast<const T*>(from.data), {1, 1, 1, has_data ? 1 : 0}};
    std::copy_n(from.extents, from.rank, view.extents);
    std::copy_n(from.strides, from.rank, view.strides);
    return view;
}

/// Checks the tensor's rank and memory, and pads it to rank 3 with leading axes of one element.
inline status widen(const gemm_caller& caller, const char* name, const tensor& from, int least_rank, int most_rank,
                    const char* axes, tensor& to) {
    if (from.rank < least_rank || from.rank > most_rank) {
        return {status_code::invalid_argument, "%s: the rank is %d; it must be %s", name, from.rank, axes};
    }
    to = from;
    to.rank = 3;
    for (int axis = 0; axis < 3; ++axis) {
        const int old = axis - (3 - from.rank);
        to.extents[axis] = old < 0 ? 1 : from.extents[old];
        to.strides[axis] = old < 0 ? 0 : from.strides[old];
    }
    if (size_of(from.type) == 1) return check_view(name, as_given<uint8_t>(from, caller.has_data));
    if (size_of(from.type) == 2) return check_view(name, as_given<uint16_t>(from, caller.has_data));
    return check_view(name, as_given<float>(from, caller.has_data));
}

/// A contiguous vector of `length` elements. `shape` is how a message shows that, such as "[M]".
template <class T>
status check_vector(const gemm_caller& caller, const char* name, const tensor& from, int64_t length, const char* shape,
                    const T*& data) {
    KITTENS_TRY(check_type_and_rank(name, from, dtype_of<T>, 1, shape));
    KITTENS_TRY(check_view(name, as_given<T>(from, caller.has_data)));
    KITTENS_TRY(check_extent(name, "the length", from.extents[0], length, shape));
    data = static_cast<const T*>(from.data);
    return length > 1 ? check_extent(name, "the stride", from.strides[0], 1, "contiguous") : status{};
}

/// Stretches the axis if it has one element.
inline void repeat(tensor& operand, int axis, int64_t extent) {
    if (operand.extents[axis] != 1) return;
    operand.extents[axis] = extent;
    operand.strides[axis] = 0;
}

/// Repeats an axis of one element; any other must already have `extent`.
inline status fit(const char* name, const char* what, tensor& operand, int axis, int64_t extent, const char* reason) {
    repeat(operand, axis, extent);
    return check_extent(name, what, operand.extents[axis], extent, reason);
}

}  // namespace kittens::kernels

// A strided tensor in device memory, with NaN in every gap.
#pragma once

#include <kittens/base/math.cuh>
#include <tests/reference/comparison.cuh>
#include <tests/support/device_buffer.cuh>
#include <tests/support/device_test.cuh>

namespace kittens::test {

/// How a tensor lies in memory, in elements. The default is packed.
struct layout {
    std::vector<int> order = {};  // of the axes, outermost first
    int row_multiple = 1;         // the innermost axis takes a multiple of this
    int padding = 0;              // after that
    int spare = 0;                // unused entries at the end of each other axis
    int offset = 0;               // from an aligned address
};

inline shape extents_of(const tensor& view) { return {view.extents, view.extents + view.rank}; }

/// Calls `visit(packed offset, offset in the view, bytes)`, all in bytes, for each run of adjacent elements.
template <class Visit>
void for_each_run(const tensor& view, Visit&& visit) {
    const int last = view.rank - 1;
    const auto size = static_cast<int64_t>(size_of(view.type));
    const int64_t count = count_of(extents_of(view)), run = view.strides[last] == 1 ? view.extents[last] : 1;
    for (int64_t first = 0; first < count; first += run) {
        int64_t offset = 0, rest = first;
        for (int axis = last; axis >= 0; --axis) {
            offset += rest % view.extents[axis] * view.strides[axis];
            rest /= view.extents[axis];
        }
        visit(first * size, offset * size, run * size);
    }
}

inline bool all_nan_bytes(const std::vector<unsigned char>& bytes) {
    return std::all_of(bytes.begin(), bytes.end(), [](unsigned char byte) { return byte == nan_byte; });
}

class device_tensor {
public:
    /// Starts as NaN.
    device_tensor(dtype type, const shape& extents, const layout& place = {})
        : view_(packed_tensor(nullptr, type, extents)),
          offset_(place.offset * size_of(type)),
          storage_(offset_ + set_strides(view_, place) * size_of(type)) {
        view_.data = storage_.data() + offset_;
    }

    explicit device_tensor(const host_tensor& values, const layout& place = {})
        : device_tensor(values.type, values.extents, place) {
        const std::vector<unsigned char> packed = encoded(values);
        std::vector<unsigned char> stored(storage_.size(), nan_byte);
        for_each_run(view_, [&](int64_t from, int64_t to, int64_t bytes) {
            memcpy(&stored[offset_ + to], &packed[from], bytes);
        });
        storage_.upload(stored);
    }

    const tensor& view() const { return view_; }
    device_buffer<unsigned char>& storage() { return storage_; }
    bool untouched() const { return all_nan_bytes(storage_.download()); }

    /// Also fails the test if a gap was written.
    host_tensor download() const {
        std::vector<unsigned char> stored = storage_.download();
        std::vector<unsigned char> packed(count_of(extents_of(view_)) * size_of(view_.type));
        for_each_run(view_, [&](int64_t to, int64_t from, int64_t bytes) {
            memcpy(&packed[to], &stored[offset_ + from], bytes);
            memset(&stored[offset_ + from], nan_byte, bytes);
        });
        EXPECT_TRUE(all_nan_bytes(stored)) << "elements were written outside the view";
        return decoded(view_.type, extents_of(view_), packed);
    }

private:
    /// Returns the elements that the layout takes.
    static int64_t set_strides(tensor& view, const layout& place) {
        int64_t stride = 1;
        for (int depth = view.rank - 1; depth >= 0; --depth) {
            const int axis = place.order.empty() ? depth : place.order[depth];
            view.strides[axis] = stride;
            stride *= depth == view.rank - 1 ? round_up(view.extents[axis], place.row_multiple) + place.padding
                                             : view.extents[axis] + place.spare;
        }
        return stride;
    }

    tensor view_;
    size_t offset_;
    device_buffer<unsigned char> storage_;
};

inline testing::AssertionResult agrees(const comparison& result) {
    return result.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << result.failure();
}

}  // namespace kittens::test

// Sets a whole tensor to one value: the result of a sum over nothing, for which TMA has no tensor to read.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/kernels/common/checks.cuh>

namespace kittens::kernels {

template <class T, int Rank>
struct fill_kernel {
    using team = warps<16>;
    struct shared {};

    global_view<T, Rank> target;
    int64_t count;
    float value;
    global_view<const float, Rank> source;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        const block me = this_block();
        const int64_t step = int64_t{me.grid().x} * team::threads;
        for (int64_t flat = int64_t{me.index().x} * team::threads + me.thread(); flat < count; flat += step) {
            int64_t index[Rank], rest = flat;
            KITTENS_UNROLL
            for (int axis = Rank - 1; axis >= 0; --axis) {
                index[axis] = rest % target.extents[axis];
                rest /= target.extents[axis];
            }
            target.data[target.offset(index)] = T(source.data == nullptr ? value : source.data[source.offset(index)]);
        }
    }
};

/// If `source` has data, its strides pick the values instead.
template <class T, int Rank>
status fill_tensor(const global_view<T, Rank>& target, float value, const placement& where,
                   const global_view<const float, Rank>& source = {}) {
    using kernel = fill_kernel<T, Rank>;
    int64_t count = 1;
    for (const int64_t extent : target.extents) count *= extent;
    const int64_t blocks = clamp(ceil_div(count, kernel::team::threads), 0, where.sms);
    return launch(kernel{target, count, value, source}, where.of(static_cast<int>(blocks)));
}

}  // namespace kittens::kernels

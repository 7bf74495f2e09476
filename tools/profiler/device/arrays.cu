// Filling inputs and scanning outputs where they lie.
#include <kittens/kittens.cuh>
#include <tools/profiler/device/device.cuh>

namespace kittens::profiler::detail::device {
namespace {

/// Calls `visit(index)` for each index below `count`.
template <class Visit>
struct each_index {
    using team = warps<8>;
    struct shared {};

    Visit visit;
    int64_t count;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        const block me = this_block();
        const int64_t step = int64_t{me.grid().x} * team::threads;
        for (int64_t index = me.index().x * team::threads + me.thread(); index < count; index += step) visit(index);
    }
};

template <class Visit>
void for_each_index(int64_t count, const Visit& visit) {
    const auto blocks = static_cast<int>(clamp(count / 1024, 1, is_simulated() ? 1 : 2048));
    check(launch(each_index<Visit>{visit, count}, {.blocks = {blocks}}));
}

template <class T>
struct draw {
    T* to;
    const T* pool;
    uint64_t seed;

    KITTENS_DEVICE void operator()(int64_t index) const { to[index] = pool[pool_index(seed, index)]; }
};

template <class T>
struct find_nan {
    const T* data;
    int64_t first, cols;
    volatile int64_t* bad_row;  // any of them will do

    KITTENS_DEVICE void operator()(int64_t index) const {
        if (std::isnan(static_cast<float>(data[first + index]))) *bad_row = (first + index) / cols;
    }
};

template <class T>
struct pick {
    const T* data;
    const int64_t* places;
    float* values;

    KITTENS_DEVICE void operator()(int64_t index) const { values[index] = static_cast<float>(data[places[index]]); }
};

template <class Use>
void with_element(dtype type, const Use& use) {
    if (type == dtype::fp32) use(float{});
    if (type == dtype::bf16) use(bf16{});
    if (type == dtype::fp16) use(fp16{});
    if (type == dtype::e4m3) use(e4m3{});
    if (type == dtype::e5m2) use(e5m2{});
}

/// A copy in device memory, which lasts until the next call with the same T. Allocating would wait for the GPU.
template <class T>
T* staged(const std::vector<T>& values) {
    static auto* const room = new std::shared_ptr(allocate(pool_size * int64_t{sizeof(T)}));  // outlives the runtime
    copy(room->get(), values.data(), std::ssize(values) * int64_t{sizeof(T)});
    return reinterpret_cast<T*>(room->get());
}

}  // namespace

void fill_from_pool(array_state& input) {
    with_element(input.type, [&]<class T>(T /*zero*/) {
        const std::vector<T> pool(input.pool.begin(), input.pool.end());
        for (int index = 0; index < pool_size; ++index) input.pool[index] = static_cast<float>(pool[index]);
        for_each_index(input.count, draw<T>{reinterpret_cast<T*>(input.memory.get()), staged(pool), input.seed});
    });
}

scan_result scan(const array_state& output, const std::vector<int64_t>& places) {
    scan_result found{.values = std::vector<float>(places.size())};
    std::vector<int64_t> numbers = places;
    numbers.push_back(found.bad_row);
    int64_t *const on_device = staged(numbers), *const bad_row = on_device + places.size();
    float* const values = staged(found.values);
    with_element(output.type, [&]<class T>(T /*zero*/) {
        const T* const data = reinterpret_cast<const T*>(output.memory.get());
        for (const auto& [first, count] : output.written) {
            for_each_index(count, find_nan<T>{data, first, output.extents.back(), bad_row});
        }
        for_each_index(std::ssize(places), pick<T>{data, on_device, values});
    });
    copy(&found.bad_row, bad_row, sizeof(found.bad_row));
    copy(found.values.data(), values, std::ssize(places) * int64_t{sizeof(float)});
    return found;
}

}  // namespace kittens::profiler::detail::device

// Tensors on the host, whose element type is known at run time.
#pragma once

#include <kittens/kernels/tensor.cuh>
#include <tests/support/values.cuh>

#include <bit>
#include <functional>
#include <numeric>

namespace kittens::test {

using shape = std::vector<int64_t>;

inline int64_t count_of(const shape& extents) {
    return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies<>());
}

/// Calls `use` with a value of the type.
template <class Use>
auto with_type(dtype type, Use&& use) {
    if (type == dtype::bf16) return use(bf16{});
    if (type == dtype::fp16) return use(fp16{});
    if (type == dtype::e4m3) return use(e4m3{});
    if (type == dtype::e5m2) return use(e5m2{});
    return use(float{});
}

inline size_t size_of(dtype type) {
    return with_type(type, [](auto zero) { return sizeof(zero); });
}

inline float rounded(dtype type, float value) {
    return with_type(type, [&]<class T>(T /*zero*/) { return static_cast<float>(T(value)); });
}

/// The largest relative error of rounding a normal number to the type.
inline double unit_roundoff(dtype type) {
    if (type == dtype::bf16) return 0x1p-8;
    if (type == dtype::fp16) return 0x1p-11;
    if (type == dtype::e4m3) return 0x1p-4;
    return type == dtype::e5m2 ? 0x1p-3 : 0x1p-24;
}

/// Packed values, each of which `type` holds exactly.
struct host_tensor {
    dtype type = dtype::none;
    shape extents;
    std::vector<float> values;

    host_tensor() = default;
    host_tensor(dtype element_type, shape sizes)
        : type(element_type), extents(std::move(sizes)), values(count_of(extents)) {}

    /// The element at these leading indices, and 0 on the other axes.
    const float* at(std::initializer_list<int64_t> index) const { return values.data() + offset(index); }
    float* at(std::initializer_list<int64_t> index) { return values.data() + offset(index); }

private:
    int64_t offset(std::initializer_list<int64_t> index) const {
        int64_t flat = 0;
        for (size_t axis = 0; axis < extents.size(); ++axis) {
            flat = flat * extents[axis] + (axis < index.size() ? index.begin()[axis] : 0);
        }
        return flat;
    }
};

inline host_tensor normal_tensor(dtype type, shape extents, uint64_t seed, float mean = 0, float deviation = 1) {
    // Drawing from a pool is ten times as fast as a logarithm and a cosine for each element.
    static const std::vector<float> pool = random_normal(1 << 16, 0);
    host_tensor result(type, std::move(extents));
    const auto finish = [&](std::vector<float>& values) {
        for (float& value : values) value = rounded(type, mean + deviation * value);
    };
    // Rounding is slow too, so it is done to whichever is shorter.
    std::vector<float> finished = result.values.size() > pool.size() ? pool : std::vector<float>{};
    finish(finished);
    const std::vector<float>& source = finished.empty() ? pool : finished;
    random_stream random(seed);
    for (float& value : result.values) value = source[random.bits() >> 48];
    if (finished.empty()) finish(result.values);
    return result;
}

inline host_tensor integer_tensor(dtype type, shape extents, uint64_t seed, int low, int high) {
    host_tensor result(type, std::move(extents));
    random_stream random(seed);
    for (float& value : result.values) value = static_cast<float>(random.integer(low, high));
    return result;
}

/// `T(value)`. A float that FP8 holds has only its upper half set, and a table of those is far faster.
template <class T>
T narrowed(float value) {
    if constexpr (sizeof(T) == 1) {
        static const std::vector<T> by_upper_half = [] {
            std::vector<T> table(1 << 16);
            for (uint32_t half = 0; half < table.size(); ++half) table[half] = T(std::bit_cast<float>(half << 16));
            return table;
        }();
        const auto bits = std::bit_cast<uint32_t>(value);
        if (bits << 16 == 0) return by_upper_half[bits >> 16];
    }
    return T(value);
}

/// The values as they lie in memory.
inline std::vector<unsigned char> encoded(const host_tensor& source) {
    std::vector<unsigned char> bytes(source.values.size() * size_of(source.type));
    with_type(source.type, [&]<class T>(T /*zero*/) {
        for (size_t index = 0; index < source.values.size(); ++index) {
            const T value = narrowed<T>(source.values[index]);
            memcpy(&bytes[index * sizeof(T)], &value, sizeof(T));
        }
    });
    return bytes;
}

inline host_tensor decoded(dtype type, shape extents, const std::vector<unsigned char>& bytes) {
    host_tensor result(type, std::move(extents));
    with_type(type, [&]<class T>(T value) {
        for (size_t index = 0; index < result.values.size(); ++index) {
            memcpy(static_cast<void*>(&value), &bytes[index * sizeof(T)], sizeof(T));
            result.values[index] = static_cast<float>(value);
        }
    });
    return result;
}

/// Describes packed data to a host call.
inline tensor packed_tensor(void* data, dtype type, const shape& extents) {
    tensor result;
    result.data = data;
    result.type = type;
    result.rank = static_cast<int>(extents.size());
    int64_t stride = 1;
    for (int axis = result.rank - 1; axis >= 0; --axis) {
        result.extents[axis] = extents[axis];
        result.strides[axis] = stride;
        stride *= extents[axis];
    }
    return result;
}

/// The simulator's hooks would make it several times slower, here and in any function that it called.
__attribute__((no_sanitize("thread"))) inline double dot(const float* a, const float* b, int64_t count) {
    double sums[4] = {};
    int64_t index = 0;
    for (; index + 4 <= count; index += 4) {
        for (int part = 0; part < 4; ++part) sums[part] += static_cast<double>(a[index + part]) * b[index + part];
    }
    for (; index < count; ++index) sums[0] += static_cast<double>(a[index]) * b[index];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

}  // namespace kittens::test

// The hardware's rules for using a tensor map, and how a box of it moves.
#pragma once

#include <kittens/sim/global_memory.cuh>
#include <kittens/sim/tensor_description.cuh>

namespace kittens::detail::sim {

enum class box_direction { load, store };

/// The map's tensor, once the running thread's use of it has passed the hardware's rules.
KITTENS_SIM_CALL tensor_description checked_tensor(const CUtensorMap* map, int rank, const int* corner,
                                                   box_direction direction) {
    const thread_state& me = *running;
    const tensor_description tensor = description_in(map);
    const char* const fault = "invalid TMA instruction";
    if (tensor.mark != tensor_description::encoded) {
        fail(me, fault, phrase().add("make_tensor_map has not filled this tensor map"));
    }
    if (me.context.holds(map)) {
        fail(me, fault, phrase().add("the tensor map is a local copy; use the kernel's member by reference"));
    }
    if (tensor.rank != rank) fail(me, fault, phrase().add("%d coordinates for a map of rank %d", rank, tensor.rank));
    if (int64_t{corner[0]} * tensor.element_bytes % 16 != 0) {
        fail(me, fault,
             phrase().add("the corner's last coordinate is %d; TMA needs a multiple of 16 bytes", corner[0]));
    }
    if (direction == box_direction::store && tensor.extents[0] * tensor.element_bytes % 16 != 0) {
        fail(me, fault, phrase().add("a store writes past the end of rows that are not a multiple of 16 bytes"));
    }
    for (int axis = 0; axis < rank && direction == box_direction::store; ++axis) {
        if (corner[axis] < 0)
            fail(me, fault, phrase().add("a store's corner has the negative coordinate %d", corner[axis]));
    }
    return tensor;
}

KITTENS_SIM_ENTRY void prefetch_tensor(const CUtensorMap* map, int rank, const int* corner) {
    checked_tensor(map, rank, corner, box_direction::load);
}

/// The compiler cannot check this for a map of `any_tile`.
KITTENS_SIM_ENTRY void check_box(const CUtensorMap* map, int rows, int row_bytes, int swizzle_bytes) {
    const tensor_description tensor = description_in(map);
    const int made_swizzle = 16 << tensor.swizzle_bits;
    if (tensor.mark != tensor_description::encoded) return;
    if (tensor.rows() == rows && tensor.row_bytes() == row_bytes && made_swizzle == swizzle_bytes) return;
    fail(*running, "invalid TMA instruction",
         phrase().add(
             "the tensor map was made for another tile: its box has %d rows of %d bytes in a swizzle of %d, and "
             "this tile's has %d of %d in %d",
             tensor.rows(), tensor.row_bytes(), made_swizzle, rows, row_bytes, swizzle_bytes));
}

/// The part of one of a box's rows that lies inside the tensor, in bytes from the row's start.
struct row_span {
    unsigned char* global;  // of byte `begin`
    int begin, end;
};

KITTENS_SIM_CALL row_span span_of_row(const tensor_description& tensor, const int* corner, int row) {
    const int64_t begin = corner[0] < 0 ? -int64_t{corner[0]} : 0;
    const int64_t end = tensor.extents[0] - corner[0] < tensor.box[0] ? tensor.extents[0] - corner[0] : tensor.box[0];
    if (begin >= end) return {};
    uint64_t offset = (corner[0] + begin) * tensor.element_bytes;  // it wraps, as the hardware's does
    for (int axis = 1; axis < tensor.rank; ++axis) {
        const int64_t index = int64_t{corner[axis]} + row % tensor.box[axis];
        if (index < 0 || index >= tensor.extents[axis]) return {};
        offset += static_cast<uint64_t>(index) * tensor.stride_bytes[axis];
        row /= tensor.box[axis];
    }
    return {tensor.data + offset, static_cast<int>(begin) * tensor.element_bytes,
            static_cast<int>(end) * tensor.element_bytes};
}

/// Checks and records the running thread's access to the part of a box that lies inside the tensor.
KITTENS_SIM_CALL void touch_box(const tensor_description& tensor, const int* corner, const counted<access>& done,
                                effect what) {
    const thread_state& me = *running;
    const access_checker checker(me, done, me.lane_bit(), what, nullptr);
    for (int row = 0; row < tensor.rows(); ++row) {
        const row_span span = span_of_row(tensor, corner, row);
        touch_global(me, span.global, span.end - span.begin, checker);
    }
}

/// Where byte `offset` of a box at `address` lies, from the box's start.
inline int swizzled_offset(uint32_t address, int offset, int swizzle_bits) {
    return static_cast<int>(apply_swizzle(address + offset, swizzle_bits) - address);
}

inline void load_box(const tensor_description& tensor, const int* corner, unsigned char* shared, uint32_t address) {
    const int row_bytes = tensor.row_bytes();
    unsigned char values[256 * 4];
    for (int row = 0; row < tensor.rows(); ++row) {
        const row_span span = span_of_row(tensor, corner, row);
        if (span.end - span.begin < row_bytes) memset(values, 0, row_bytes);
        if (span.begin < span.end) memcpy(values + span.begin, span.global, span.end - span.begin);
        for (int byte = 0; byte < row_bytes; byte += 16) {
            memcpy(shared + swizzled_offset(address, row * row_bytes + byte, tensor.swizzle_bits), values + byte, 16);
        }
    }
}

/// Adds atomically, since launches from other host threads may add to the same place.
template <class T, class Sum>
void add_atomically(T* target, T value) {
    using bits = std::conditional_t<sizeof(T) == 2, uint16_t, uint32_t>;
    auto* const word = reinterpret_cast<bits*>(target);
    bits old = __atomic_load_n(word, __ATOMIC_RELAXED);
    const auto sum = [&] { return bit_cast<bits>(T(static_cast<Sum>(bit_cast<T>(old)) + static_cast<Sum>(value))); };
    while (!__atomic_compare_exchange_n(word, &old, sum(), true, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
    }
}

template <class T, class Sum>
void add_row(unsigned char* global, const unsigned char* values, int bytes) {
    for (int byte = 0; byte < bytes; byte += sizeof(T)) {
        T value;
        memcpy(static_cast<void*>(&value), values + byte, sizeof(T));
        add_atomically<T, Sum>(reinterpret_cast<T*>(global + byte), value);
    }
}

inline void store_box(const tensor_description& tensor, const int* corner, const unsigned char* shared,
                      uint32_t address, bool adds) {
    const int row_bytes = tensor.row_bytes();
    unsigned char values[256 * 4];
    for (int row = 0; row < tensor.rows(); ++row) {
        const row_span span = span_of_row(tensor, corner, row);
        const int bytes = span.end - span.begin;
        if (bytes == 0) continue;
        for (int byte = 0; byte < row_bytes; byte += 16) {
            memcpy(values + byte, shared + swizzled_offset(address, row * row_bytes + byte, tensor.swizzle_bits), 16);
        }
        const unsigned char* const inside = values + span.begin;
        if (!adds) {
            memcpy(span.global, inside, bytes);
        } else if (tensor.type == CU_TENSOR_MAP_DATA_TYPE_FLOAT32) {
            add_row<float, float>(span.global, inside, bytes);
        } else if (tensor.type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16) {
            add_row<bf16, float>(span.global, inside, bytes);
        } else if (tensor.type == CU_TENSOR_MAP_DATA_TYPE_FLOAT16) {
            add_row<fp16, float>(span.global, inside, bytes);
        } else {
            add_row<uint32_t, uint32_t>(span.global, inside, bytes);
        }
    }
}

}  // namespace kittens::detail::sim

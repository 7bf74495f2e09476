// The arithmetic of the tensor cores, their register layouts, and mma.sync. Sums are plain float additions.
#pragma once

#include <kittens/sim/warp_exchange.cuh>

namespace kittens::detail::sim {

/// The element type of a matrix operand.
struct number_format {
    const float* values;  // indexed by the element's bits
    int bytes;
};

template <class T>
[[gnu::noinline]] number_format format_of() {
    using bits = std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>;
    static float values[size_t{1} << 8 * sizeof(T)];
    static const number_format format = [] {
        bits pattern = 0;
        for (float& value : values) value = static_cast<float>(bit_cast<T>(pattern++));
        return number_format{values, sizeof(T)};
    }();
    return format;
}

inline number_format format_of(number_type type) {
    if (type == number_type::bf16 || type == number_type::fp16) {
        return type == number_type::bf16 ? format_of<bf16>() : format_of<fp16>();
    }
    return type == number_type::e4m3 ? format_of<e4m3>() : format_of<e5m2>();
}

/// Every matrix instruction is 32 bytes deep.
inline int depth_of(number_format format) { return 32 / format.bytes; }

inline float element_of(uint32_t word, int index, number_format format) {
    return format.bytes == 1 ? format.values[word >> 8 * index & 0xFF] : format.values[word >> 16 * index & 0xFFFF];
}

/// Enters a lane's four words of a, as columns: words 1 and 3 are eight rows down, 2 and 3 half of the depth along.
KITTENS_SIM_CALL void place_a_words(matrix_column* a, int lane, const uint32_t* words, number_format format) {
    const int per_word = 4 / format.bytes;
    for (int word = 0; word < 4; ++word) {
        for (int index = 0; index < per_word; ++index) {
            const int k = (word / 2 * 4 + lane % 4) * per_word + index;
            a[k].rows[lane / 4 + word % 2 * 8] = element_of(words[word], index, format);
        }
    }
}

/// The element that is register `index` of a lane's accumulator.
inline float& accumulator_element(matrix_column* columns, int lane, int index) {
    return columns[index / 4 * 8 + lane % 4 * 2 + index % 2].rows[lane / 4 + index / 2 % 2 * 8];
}

/// sums += a * b, for eight columns b of `depth` values.
KITTENS_SIM_CALL void multiply_add(matrix_column* sums, const matrix_column* a, const float (&b)[8][32], int depth) {
#ifdef __AVX__
    constexpr int width = 8;
#else
    constexpr int width = 4;
#endif
    using lanes [[gnu::vector_size(4 * width), gnu::may_alias, gnu::aligned(16)]] = float;
    // Eight sums at a time keep the processor's adders busy.
    for (int row = 0; row < 16; row += width) {
        lanes totals[8];
#pragma GCC unroll 8
        for (int col = 0; col < 8; ++col) totals[col] = *reinterpret_cast<const lanes*>(sums[col].rows + row);
        for (int k = 0; k < depth; ++k) {
            const lanes column = *reinterpret_cast<const lanes*>(a[k].rows + row);
#pragma GCC unroll 8
            for (int col = 0; col < 8; ++col) totals[col] += column * b[col][k];
        }
#pragma GCC unroll 8
        for (int col = 0; col < 8; ++col) *reinterpret_cast<lanes*>(sums[col].rows + row) = totals[col];
    }
}

/// A lane's `source` is its words of a, `value` and `selector` its words of b, and `target` its accumulator.
inline bool execute_mma_sync(warp_state& warp) {
    const number_type* const types = warp.lanes[0]->operands.types;
    const number_format formats[] = {format_of(types[0]), format_of(types[1])};
    const int depth = depth_of(formats[0]), per_word = depth / 8;
    matrix_column a[32], sums[8];
    float b[8][32];
    for (int lane = 0; lane < 32; ++lane) {
        const lane_operands& mine = warp.lanes[lane]->operands;
        place_a_words(a, lane, mine.source, formats[0]);
        for (int index = 0; index < per_word; ++index) {
            b[lane / 4][lane % 4 * per_word + index] = element_of(mine.value, index, formats[1]);
            b[lane / 4][depth / 2 + lane % 4 * per_word + index] = element_of(mine.selector, index, formats[1]);
        }
        for (int i = 0; i < 4; ++i) accumulator_element(sums, lane, i) = static_cast<float*>(mine.target)[i];
    }
    multiply_add(sums, a, b, depth);
    for (int lane = 0; lane < 32; ++lane) {
        auto* const registers = static_cast<float*>(warp.lanes[lane]->operands.target);
        for (int i = 0; i < 4; ++i) registers[i] = accumulator_element(sums, lane, i);
    }
    return true;
}

inline constexpr collective mma_sync{"mma.sync", true, lane_order::ended, true, execute_mma_sync};

KITTENS_SIM_ENTRY void multiply_in_warp(float* d, const uint32_t* a, uint32_t b_low, uint32_t b_high,
                                        number_type a_type, number_type b_type) {
    running->operands.types[0] = a_type;
    running->operands.types[1] = b_type;
    exchange(mma_sync, b_low, b_high, a, d);
}

}  // namespace kittens::detail::sim

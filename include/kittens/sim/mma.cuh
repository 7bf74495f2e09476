// The arithmetic of the tensor cores, their register layouts, and mma.sync. Sums are plain float additions.
#pragma once

#include <kittens/sim/warp_exchange.cuh>

namespace kittens::detail::sim {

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

/// sum += a * b, for one column b of `depth` values.
KITTENS_SIM_CALL void multiply_add(matrix_column& sum, const matrix_column* a, const float* b, int depth) {
    using four [[gnu::vector_size(16), gnu::may_alias]] = float;
    auto* const total = reinterpret_cast<four*>(sum.rows);
    four first = total[0], second = total[1], third = total[2], fourth = total[3];
    for (int k = 0; k < depth; ++k) {
        const auto* const column = reinterpret_cast<const four*>(a[k].rows);
        const four factor = {b[k], b[k], b[k], b[k]};
        first += column[0] * factor;
        second += column[1] * factor;
        third += column[2] * factor;
        fourth += column[3] * factor;
    }
    total[0] = first;
    total[1] = second;
    total[2] = third;
    total[3] = fourth;
}

/// A lane's `source` is its words of a, `value` and `selector` its words of b, and `target` its accumulator.
inline bool execute_mma_sync(warp_state& warp) {
    const number_format* const formats = warp.lanes[0]->operands.formats;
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
    for (int col = 0; col < 8; ++col) multiply_add(sums[col], a, b[col], depth);
    for (int lane = 0; lane < 32; ++lane) {
        auto* const registers = static_cast<float*>(warp.lanes[lane]->operands.target);
        for (int i = 0; i < 4; ++i) registers[i] = accumulator_element(sums, lane, i);
    }
    return true;
}

inline constexpr collective mma_sync{"mma.sync", true, execute_mma_sync};

}  // namespace kittens::detail::sim

// 4-bit elements, eight to a word, and their widening into the register operand of a product.
#pragma once

#include <kittens/tile/registers.cuh>
#include <kittens/tile/shared.cuh>

namespace kittens {

/// Two 16-bit values in one word, the first in its low half. Each operation is one instruction for both.
template <detail::one_of<bf16, fp16> T>
struct element_pair {
    uint32_t bits;

    /// Rounds to nearest.
    static KITTENS_DEVICE element_pair of(float first, float second) { return {detail::ptx::pack<T>(first, second)}; }

    /// Value `index`, twice.
    KITTENS_DEVICE element_pair repeated(int index) const { return {detail::ptx::repeat_half(bits, index)}; }
    KITTENS_DEVICE element_pair at_least(element_pair least) const {
        return {detail::ptx::max_pairs<T>(bits, least.bits)};
    }
    KITTENS_DEVICE element_pair operator*(element_pair other) const {
        return {detail::ptx::multiply_pairs<T>(bits, other.bits)};
    }
    KITTENS_DEVICE element_pair operator-(element_pair other) const {
        return {detail::ptx::subtract_pairs<T>(bits, other.bits)};
    }
};

// A 4-bit type orders a word's eight codes to suit its widening. Or together `bits(code, index)` to make a word, and
// `widen<T>(word, pair)` gives back the values of codes `2 * pair` and `2 * pair + 1`, exactly.

/// Whole numbers from 0 to 15, less a zero point.
struct u4 {
    static KITTENS_HOST_DEVICE constexpr uint32_t bits(uint32_t code, int index) {
        return code << (index / 2 * 4 + index % 2 * 16);
    }

    /// The zero points, from 0 to 127, in a word's two low bytes, in the form that `widen` takes.
    template <class T>
    static KITTENS_DEVICE element_pair<T> zero_points(uint32_t bytes) {
        return {detail::ptx::permute_bytes(bytes, unit_steps<T>, 0x5150)};
    }

    /// It takes 11 instructions for a word.
    template <class T>
    static KITTENS_DEVICE element_pair<T> widen(uint32_t word, int pair, element_pair<T> zero = {unit_steps<T>}) {
        return element_pair<T>{detail::ptx::mask_and_set(word >> 4 * pair, 0x000F000F, unit_steps<T>)} - zero;
    }

private:
    /// 128 or 1024, twice: the power of two whose last digit counts ones.
    template <class T>
    static constexpr uint32_t unit_steps = std::is_same_v<T, bf16> ? 0x43004300 : 0x64006400;
};

/// FP4: bit 3 is the sign, and the others count through 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
///
/// As the sign, the two lowest bits of the exponent and the highest of the fraction, a code is a BF16 number 2^126
/// times too small. That pattern fits into a word three times by rotation, and the last pair takes the bits left over.
struct e2m1 {
    static KITTENS_HOST_DEVICE constexpr uint32_t bits(uint32_t code, int index) {
        const uint32_t spread = ((code & 8) << 12 | (code & 7) << 6) << index % 2 * 16;
        if (index < 6) return rotated_right(spread, 32 - rotation(index / 2));
        return rotated_right(spread & ~fractions, 32 - rotation(3)) | (spread & fractions) >> 2;
    }

    /// It takes 13 instructions for a word of BF16, and 21 for FP16.
    template <class T>
    static KITTENS_DEVICE element_pair<T> widen(uint32_t word, int pair) {
        const uint32_t turned = rotated_right(word, rotation(pair));
        const uint32_t tiny = pair < 3 ? turned & pattern
                                       : detail::ptx::mask_and_set(turned, pattern & ~fractions, word << 2 & fractions);
        if constexpr (std::is_same_v<T, bf16>) {
            return element_pair<T>{tiny} * element_pair<T>{0x7E807E80};  // 2^126
        } else {
            // Times 9 adds a copy that lies three bits higher, where FP16 has the same three.
            return element_pair<T>{tiny * 9 & 0x8E008E00} * element_pair<T>{0x74007400};  // 2^14
        }
    }

private:
    static constexpr uint32_t pattern = 0x81C081C0, fractions = 0x00400040;

    static KITTENS_HOST_DEVICE constexpr int rotation(int pair) {
        return pair == 0 ? 0 : pair == 1 ? 4 : pair == 2 ? 26 : 6;
    }
    static KITTENS_HOST_DEVICE constexpr uint32_t rotated_right(uint32_t word, int by) {
        return word >> (by & 31) | word << (-by & 31);
    }
};

/// 64 rows of 4-bit codes in a warpgroup's registers. A word has the eight codes that a thread's `reg_tile` holds of 32
/// columns of one row, so widening moves nothing between threads.
template <int Cols>
struct packed_tile {
    static_assert(Cols == 32 || Cols == 64 || Cols == 128, "kittens: give a packed tile 32, 64 or 128 columns");
    static constexpr int rows = 64;
    static constexpr int cols = Cols;
    /// Its length in memory.
    static constexpr int size = rows * Cols / 8;

    /// For packing: the element that is code `index` of the tile's word `word` in memory.
    static KITTENS_HOST_DEVICE constexpr position position_of(int word, int index) {
        constexpr int each = Cols / 32;
        return {word / (4 * each), word % each * 32 + index / 2 * 8 + word / each % 4 * 2 + index % 2};
    }

    /// For each of the thread's two rows, which are 8 apart, a word for every 32 columns.
    packet<uint32_t, Cols / 32> words[2];
};

/// Reads the tile's words from index `first` on, which is a multiple of 4.
template <int Cols, int Size>
KITTENS_DEVICE void load(warpgroup scope, packed_tile<Cols>& tile, const shared_vector<uint32_t, Size>& from,
                         int first = 0, KITTENS_CALLER) {
    require(first >= 0 && first % 4 == 0 && first <= Size - tile.size, "the tile's first word", first,
            "it must be a multiple of 4, and leave the tile inside the shared vector", where);
    detail::check::at(where);
    const unsigned mine = 64 * detail::warp_in(scope) + detail::lane();
    KITTENS_UNROLL
    for (int half = 0; half < 2; ++half) {
        tile.words[half] = detail::ptx::load_shared<packet<uint32_t, Cols / 32>>(
            detail::ptx::shared_address(&from) + 4 * first + (mine + 32 * half) * (Cols / 8));
    }
}

/// Which two elements a widening is to make: `pair`, from 0 to 3, of the word for the thread's row `half`, 0 or 1, and
/// for columns from `32 * word` on. All three are constants once loops are unrolled.
struct pair_index {
    int half, word, pair;
};

/// Sets `to` to the columns from `piece * Cols` on. `widen_pair(word, pair_index)` gives each `element_pair<T>`.
template <class T, int Cols, int PackedCols, class WidenPair>
KITTENS_DEVICE void widen(reg_tile<T, 64, Cols>& to, const packed_tile<PackedCols>& from, int piece,
                          WidenPair&& widen_pair) {
    static_assert(Cols % 32 == 0 && PackedCols % Cols == 0,
                  "kittens: widen a multiple of 32 columns that divides the packed tile's");
    detail::for_each_run<reg_tile<T, 64, Cols>>([&](detail::run_index run) {
        const pair_index at{run.half, piece * (Cols / 32) + run.group / 4, run.group % 4};
        const element_pair<T> values = widen_pair(from.words[at.half].values[at.word], at);
        *detail::words_of(to, run) = values.bits;
    });
}

}  // namespace kittens

// Writes the layout of layout.cuh, a word for each thread at a time.
#pragma once

#include <kittens/kernels/common/parameters.cuh>
#include <kittens/kernels/gemm/four_bit/device/layout.cuh>

namespace kittens::kernels {

struct pack_kernel {
    using team = warps<32>;
    struct shared {};

    packed_header header;
    /// [G, N, K], and then [G, N, K / span].
    global_view<const uint8_t, 3> codes, zero;
    global_view<const void, 3> scale;
    uint32_t* packed;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        const block me = this_block();
        const packed_layout layout = packed_layout::of(header);
        if (me.index().x == 0 && me.thread() < layout.header_words)
            packed[me.thread()] = header_word(header, me.thread());
        const int64_t count = int64_t{header.groups} * layout.row_blocks * layout.k_blocks;
        for (int64_t index = me.index().x; index < count; index += me.grid().x) {
            const int64_t rows = index / layout.k_blocks;
            const int group = static_cast<int>(rows / layout.row_blocks);
            const int row_block = static_cast<int>(rows % layout.row_blocks);
            const corner at{group, row_block * block_codes::rows,
                            static_cast<int>(index % layout.k_blocks) * block_codes::cols};
            uint32_t* const words = packed + layout.header_words + index * layout.block_words;
            words[me.thread()] = code_word(at, me.thread());
            if (const int word = block_codes::size + me.thread(); word < layout.block_words) {
                words[word] = is_mxfp4() ? mxfp4_table_word(at, me.thread()) : int4_table_word(at, me.thread(), layout);
            }
            if (is_mxfp4() && at.k == 0 && me.thread() < layout.table_words / 2) {
                packed[layout.exponents_at(header.groups, group, row_block) + me.thread()] =
                    two_entries(at, me.thread(), [&](int row) { return largest_scale(group, row); });
            }
        }
    }

private:
    static_assert(team::threads == block_codes::size);
    struct corner {
        int group, row, k;
    };

    KITTENS_DEVICE bool is_mxfp4() const { return header.format == weight_format::mxfp4; }

    /// The entry of a tensor with one for each span, or 0 in the padding.
    template <class T>
    KITTENS_DEVICE uint32_t of_span(const global_view<const T, 3>& from, int group, int row, int k) const {
        return row < header.n && k < header.k ? from[{group, row, k / header.scale_span}] : 0;
    }

    KITTENS_DEVICE uint32_t zero_point(int group, int row, int k) const {
        const uint32_t value = header.has_zero != 0 ? of_span(zero, group, row, k) : 8;
        require(value <= 16, "zero", value, "it must be from 0 to 16");
        return value;
    }

    KITTENS_DEVICE uint32_t code_word(corner at, int word) const {
        uint32_t bits = 0;
        KITTENS_UNROLL
        for (int index = 0; index < 8; ++index) {
            const position place = block_codes::position_of(word, index);
            const int row = at.row + place.row, k = at.k + place.col;
            const uint32_t code = row < header.n && k < header.k ? codes[{at.group, row, k}] : padding_code(at, row, k);
            require(code < 16, "codes", code, "each must be less than 16");
            bits |= is_mxfp4() ? e2m1::bits(code & 15, index) : u4::bits(code & 15, index);
        }
        return bits;
    }

    /// Padding can share a scale with the last weights. The zero point keeps a large scale from making it infinite.
    KITTENS_DEVICE uint32_t padding_code(corner at, int row, int k) const {
        return is_mxfp4() ? 0 : clamp(zero_point(at.group, row, clamp(k, 0, header.k - 1)), 0, 15);
    }

    /// A word of a table whose entries are pairs of bytes.
    template <class Byte>
    static KITTENS_DEVICE uint32_t two_entries(corner at, int word, Byte&& byte_of_row) {
        uint32_t bits = 0;
        KITTENS_ROLLED
        for (int byte = 0; byte < 4; ++byte) {
            bits |= byte_of_row(at.row + packed_layout::row_of(2 * word + byte / 2, byte % 2)) << 8 * byte;
        }
        return bits;
    }

    KITTENS_DEVICE uint32_t int4_table_word(corner at, int word, const packed_layout& layout) const {
        constexpr int entries = packed_layout::table_words;
        const int span = block_codes::cols / layout.spans;
        if (word >= layout.spans * entries) {
            word -= layout.spans * entries;
            const int k = at.k + word / (entries / 2) * span;
            return two_entries(at, word % (entries / 2), [&](int row) { return zero_point(at.group, row, k); });
        }
        const auto of_half = [&](int half) {
            const int row = at.row + packed_layout::row_of(word % entries, half);
            return of_span(view_as<const uint16_t>(scale), at.group, row, at.k + word / entries * span);
        };
        return of_half(0) | of_half(1) << 16;
    }

    KITTENS_DEVICE uint32_t mxfp4_table_word(corner at, int word) const {
        constexpr int entries = packed_layout::table_words;
        uint32_t bits = 0;
        KITTENS_ROLLED
        for (int byte = 0; byte < 4; ++byte) {
            const int row = at.row + packed_layout::row_of(word % entries, byte / 2);
            bits |= of_span(view_as<const uint8_t>(scale), at.group, row, at.k + word / entries * 64 + byte % 2 * 32)
                    << 8 * byte;
        }
        return bits;
    }

    KITTENS_DEVICE uint32_t largest_scale(int group, int row) const {
        uint32_t largest = 0;
        for (int k = 0; k < header.k; k += 32)
            largest = clamp(of_span(view_as<const uint8_t>(scale), group, row, k), largest, 255);
        return largest;
    }
};

}  // namespace kittens::kernels

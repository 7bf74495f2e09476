// Version 1 of the layout of packed weights. Users store it, so any change needs a new version.
//
//     header      128 bytes, which start with a packed_header
//     blocks      [G][ceil(N / 64)][ceil(K / 128)], so that what one consumer reads is contiguous
//     exponents   for MXFP4 only, [G][ceil(N / 64)][32] pairs of bytes: the largest scale in each row
//
// A block is a packed_tile<128>, and then tables of 32 entries. Entry `t / 4` is for the two rows of thread `t`.
//
//     INT4        for each scale span in the block, a table of words with two scales; then, if there are zero points,
//                 as many tables of pairs of bytes
//     MXFP4       for each 64 of K, a table of words: two scales of the first row, and two of the second
//
// Past N and K the weights are zero.
#pragma once

#include <kittens/kernels/gemm/packed_header.cuh>
#include <kittens/kittens.cuh>

namespace kittens::kernels {

inline constexpr int packed_version = 1;

using block_codes = packed_tile<128>;

struct packed_layout {
    static constexpr int header_words = 32, table_words = 32;
    static constexpr int most_block_words = block_codes::size + 4 * (table_words + table_words / 2);

    int row_blocks, k_blocks;
    /// A block has 1, 2 or 4 scales for each row.
    int spans;
    int block_words;

    static KITTENS_HOST_DEVICE packed_layout of(const packed_header& header) {
        const int spans = header.scale_span == 32 ? 4 : header.scale_span == 64 ? 2 : 1;
        const int half_tables = header.format == weight_format::mxfp4 ? 4 : spans * (header.has_zero != 0 ? 3 : 2);
        return {ceil_div(header.n, block_codes::rows), ceil_div(header.k, block_codes::cols), spans,
                block_codes::size + half_tables * table_words / 2};
    }

    /// Where a row of blocks starts, in words. The exponents start where group G would.
    KITTENS_HOST_DEVICE int64_t blocks_at(int group, int row_block) const {
        return header_words + (int64_t{group} * row_blocks + row_block) * (int64_t{k_blocks} * block_words);
    }
    KITTENS_HOST_DEVICE int64_t exponents_at(int groups, int group, int row_block) const {
        return blocks_at(groups, 0) + (int64_t{group} * row_blocks + row_block) * (table_words / 2);
    }

    /// The row of a block that is an entry's first or second.
    static KITTENS_HOST_DEVICE constexpr int row_of(int entry, int half) {
        return entry / 8 * 16 + entry % 8 + 8 * half;
    }
};

KITTENS_HOST_DEVICE int64_t packed_words(const packed_header& header) {
    const packed_layout layout = packed_layout::of(header);
    return layout.exponents_at(header.groups, header.format == weight_format::mxfp4 ? header.groups : 0, 0);
}

KITTENS_DEVICE uint32_t header_word(const packed_header& header, int index) {
    uint32_t word = 0;
    if (4 * index < int{sizeof(header)}) memcpy(&word, reinterpret_cast<const char*>(&header) + 4 * index, 4);
    return word;
}

}  // namespace kittens::kernels

// Where a batch's sequences lie, whether it is dense, packed or paged.
#pragma once

#include <kittens/kittens.cuh>

namespace kittens::kernels {

struct token_span {
    int start, length;
};

struct attention_sequence {
    int batch;
    token_span queries, keys;
};

/// What `make_token_map` fills: a ragged map, or [batch, head, token, dim] behind an axis that moves nothing.
template <class Tile>
using token_map = tensor_map<Tile, 5>;

/// Where a sequence starts in a `token_map`.
struct token_origin {
    int outer, first;

    template <class Tile>
    KITTENS_DEVICE auto in(const token_map<Tile>& map, int head, position corner, cache_hint hint = cache_hint::normal,
                           KITTENS_CALLER) const {
        return map.at({detail::ragged_rows, outer, head, first + corner.row, corner.col}, hint, where);
    }
};

/// The queries of a batch, or its keys.
struct token_axis {
    /// Each sequence's length, or all of them together if they are packed, or the most that a paged one can have.
    int extent = 0;
    global_view<const int, 1> starts, lengths;

    KITTENS_HOST_DEVICE bool is_packed() const { return starts.data != nullptr; }

    KITTENS_DEVICE token_span span(int batch) const {
        if (is_packed()) {
            const int start = starts.data[starts.offset({batch})], end = starts.data[starts.offset({batch + 1})];
            require(start >= 0 && start <= end, "cu_seqlens", start, "it must be from 0 to the next entry");
            require(end <= extent, "cu_seqlens", end, "it must be at most the number of tokens");
            return {start, end - start};
        }
        const int length = lengths.data != nullptr ? lengths.data[lengths.offset({batch})] : extent;
        require(length >= 0 && length <= extent, "seq_lens", length, "it must be from 0 to max_pages * page_size");
        return {0, length};
    }

    KITTENS_DEVICE token_origin origin(int batch, token_span tokens) const {
        return is_packed() ? token_origin{tokens.start + tokens.length, detail::ragged_rows - tokens.length}
                           : token_origin{batch, 0};
    }
};

struct attention_batch {
    int size = 0;
    token_axis queries, keys;

    KITTENS_DEVICE attention_sequence operator[](int batch) const {
        return {batch, queries.span(batch), keys.span(batch)};
    }
};

}  // namespace kittens::kernels

// Where a batch's sequences lie, whether it is dense, packed or paged, and the tensor map that serves all three.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/tile/global.cuh>

namespace kittens {

/// One sequence's tokens. `start` is 0 unless the sequences are packed.
struct token_span {
    int start, length;
};

/// Where a sequence starts in a `sequence_map`. Its members are private.
struct sequence_origin {
    int outer, first_row;
};

/// The queries of a batch, or its keys. Whatever the tables hold, a span lies inside `extent`.
struct token_axis {
    /// Each sequence's length; or all of them together, if they are packed; or the most that one can have.
    int extent = 0;
    /// cu_seqlens and seq_lens; at most one of them has data.
    global_view<const int, 1> starts = {}, lengths = {};

    KITTENS_HOST_DEVICE bool is_packed() const { return starts.data != nullptr; }

    KITTENS_DEVICE token_span span(int batch) const {
        if (is_packed()) {
            const int start = starts[{batch}], end = starts[{batch + 1}], inside = clamp(start, 0, extent);
            require(start >= 0 && start <= end, "cu_seqlens", start, "it must be from 0 to the next entry");
            require(end <= extent, "cu_seqlens", end, "it must be at most the number of tokens");
            return {inside, clamp(end, inside, extent) - inside};
        }
        const int length = lengths.data != nullptr ? lengths[{batch}] : extent;
        require(length >= 0 && length <= extent, "seq_lens", length, "it must be from 0 to max_pages * page_size");
        return {0, clamp(length, 0, extent)};
    }

    KITTENS_DEVICE sequence_origin origin(int batch, token_span tokens) const {
        if (is_packed()) return {tokens.start + tokens.length, detail::ragged_rows - tokens.length};
        return {batch, 0};
    }

    /// Calls `visit(token)` for the packed tokens before the first sequence and after the last. Of `sharers` callers,
    /// each gives its own `index`.
    template <class Visit>
    KITTENS_DEVICE void for_each_unused(int index, int sharers, Visit&& visit) const {
        if (!is_packed()) return;
        const int begin = clamp(starts[{0}], 0, extent), end = clamp(starts[{starts.extents[0] - 1}], begin, extent);
        KITTENS_ROLLED
        for (; index < extent - (end - begin); index += sharers) visit(index < begin ? index : index + end - begin);
    }
};

struct attention_sequence {
    int batch;
    token_span queries, keys;
};

struct attention_batch {
    int size = 0;
    token_axis queries, keys;

    KITTENS_DEVICE attention_sequence operator[](int batch) const {
        return {batch, queries.span(batch), keys.span(batch)};
    }
};

/// A tensor map of [batch, head, token, dim] that clips each tile at its sequence's end, dense or packed.
///
/// A packed tensor needs the two extra axes of a `ragged_tensor_map`. A dense one gets a false outermost axis, of
/// 2^30 + 1 elements and stride 0, so that the same coordinates and the same instructions serve both.
template <class Tile>
struct sequence_map {
    tensor_map<Tile, 5> map;
    /// What one load brings.
    int bytes;

    /// `corner` counts tokens from the start of the sequence, and is not negative.
    template <class Used = Tile>
    KITTENS_DEVICE detail::tensor_place<Used, 5> at(sequence_origin origin, int head, position corner,
                                                    cache_hint hint = cache_hint::normal, KITTENS_CALLER) const {
        auto place = map.template at<Used>(
            {detail::ragged_rows, origin.outer, head, origin.first_row + corner.row, corner.col}, hint, where);
        place.bytes = bytes;
        return place;
    }
};

}  // namespace kittens

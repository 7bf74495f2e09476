// Attention variants. A variant is a struct, passed by value, with any of these const members:
//
//     column_range visible(const attention_row&)       the keys outside which the row sees nothing; neither end may
//                                                      fall from one query to the next
//     bool sees(const attention_row&, int key)         any other mask
//     coverage covers(const attention_row& first, const attention_row& last, column_range keys)
//                                                      what `sees` says of a whole block; partial if it is left out
//     float score(float, const attention_row&, int key)   changes a scaled score, before the mask
//     float slope(float, const attention_row&, int key)   the derivative of `score`, for the backward pass
//
// They are only asked about positions inside the sequence. A variant whose mask does not depend on the head may say so
// with `static constexpr bool same_mask_for_all_heads = true`, which lets heads share a tile.
#pragma once

#include <kittens/ops/map.cuh>
#include <kittens/tile/global_view.cuh>

namespace kittens {

/// One query of one head. Positions count from the start of the sequence.
struct attention_row {
    int batch, head, query;
    /// The sequence's lengths.
    int queries, keys;

    /// The key that is the same token as the query.
    KITTENS_HOST_DEVICE int own_key() const { return query + keys - queries; }
};

/// An empty block is never loaded, and a full one is not masked.
enum class coverage { empty, partial, full };

struct plain_attention {};

/// Sees `left` keys before the query's own and `right` after it. Causal attention has a `right` of 0.
struct sliding_window {
    static constexpr int unbounded = 1 << 30;
    static constexpr bool same_mask_for_all_heads = true;
    int left = unbounded, right = unbounded;

    KITTENS_DEVICE column_range visible(const attention_row& row) const {
        return {row.own_key() - left, row.own_key() + right + 1};
    }
};

/// Bounds scores to (-cap, cap).
class soft_cap {
public:
    KITTENS_HOST_DEVICE constexpr explicit soft_cap(float cap) : cap_(cap), inverse_(cap == 0 ? 0 : 1 / cap) {}
    KITTENS_HOST_DEVICE constexpr float cap() const { return cap_; }

    KITTENS_DEVICE float score(float value, const attention_row& /*row*/, int /*key*/) const {
        return cap_ * fast::tanh(value * inverse_);
    }
    KITTENS_DEVICE float slope(float value, const attention_row& /*row*/, int /*key*/) const {
        const float squashed = fast::tanh(value * inverse_);
        return 1 - squashed * squashed;
    }

private:
    float cap_, inverse_;
};

struct alibi {
    /// [B, H]; a stride of 0 shares them over the batch.
    global_view<const float, 2> slopes;

    KITTENS_DEVICE float score(float value, const attention_row& row, int key) const {
        const float distance = fabsf(static_cast<float>(row.own_key() - key));
        return value - slopes[{row.batch, row.head}] * distance;
    }
    KITTENS_DEVICE float slope(float /*value*/, const attention_row& /*row*/, int /*key*/) const { return 1; }
};

/// Stands for whichever of the two is chosen at run time: a cap of 0 is none, and so are slopes with no data.
struct soft_cap_and_alibi {
    soft_cap capping{0};
    alibi bias;
};

}  // namespace kittens

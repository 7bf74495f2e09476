// What the kernels ask of a call's window and variant together.
#pragma once

#include <kittens/kernels/attn/variant.cuh>

namespace kittens::kernels {

using scores_from_arguments = soft_cap_and_alibi;

template <class Variant>
struct attention_rules {
    static constexpr bool bounds = requires { &Variant::visible; };
    static constexpr bool picks = requires { &Variant::sees; };
    static constexpr bool skips = requires { &Variant::covers; };
    static constexpr bool masks = bounds || picks;
    static constexpr bool from_arguments = std::is_same_v<Variant, scores_from_arguments>;
    static constexpr bool rescores = from_arguments || requires { &Variant::score; };
    static_assert(picks || !skips, "kittens: give a variant that has covers() a sees() too, for its partial blocks");
    static_assert(masks || rescores || std::is_same_v<Variant, plain_attention>,
                  "kittens: give the variant one of visible(), sees() and score(), as a member that is not a template");

    sliding_window window;
    Variant variant;

    /// Both ends lie from 0 to row.keys. An empty range may end before it begins.
    KITTENS_DEVICE column_range visible(const attention_row& row) const {
        const column_range near = window.visible(row);
        column_range seen{clamp(near.begin, 0, row.keys), clamp(near.end, 0, row.keys)};
        if constexpr (bounds) {
            const column_range own = variant.visible(row);
            seen = {clamp(own.begin, seen.begin, row.keys), clamp(own.end, 0, seen.end)};
        }
        return seen;
    }

    /// What the variant's `sees` leaves of a block, whose keys may run past the sequence's end but not start there.
    KITTENS_DEVICE coverage covers([[maybe_unused]] const attention_row& first,
                                   [[maybe_unused]] const attention_row& last,
                                   [[maybe_unused]] column_range keys) const {
        if constexpr (skips) {
            return variant.covers(first, last, {keys.begin, clamp(keys.end, 0, first.keys)});
        } else {
            return picks ? coverage::partial : coverage::full;
        }
    }

    /// Calls `apply(functor)` for each functor that changes scores, in order.
    template <class Apply>
    KITTENS_DEVICE void for_each_score([[maybe_unused]] Apply&& apply) const {
        if constexpr (from_arguments) {
            if (variant.capping.cap() != 0) apply(variant.capping);
            if (variant.bias.slopes.data != nullptr) apply(variant.bias);
        } else if constexpr (rescores) {
            apply(variant);
        }
    }
};

}  // namespace kittens::kernels

// Keeps a long sum of FP8 products accurate.
#pragma once

#include <kittens/ops/reduce.cuh>

namespace kittens {

/// The tensor cores keep only about 13 bits of a sum of FP8 products, so a large sum stops growing. Every so often the
/// accumulator is therefore added into a second one, and cleared.
template <detail::register_tile Tile>
class two_level_accumulator {
    using vector = col_vector<Tile::rows, typename Tile::scope>;
    using piece = reg_tile<float, Tile::rows, 8, typename Tile::scope>;
    struct alignas(16) stored_piece {
        piece values;
    };

public:
    /// The most terms between flushes.
    static constexpr int period = 1024;

    /// The second accumulator. Make it a local variable: at the widest, neither registers nor shared memory have room.
    struct storage {
        stored_piece pieces[Tile::cols / 8];
    };

    /// An index that the compiler cannot see keeps the storage in local memory.
    KITTENS_DEVICE two_level_accumulator(typename Tile::scope scope, storage& second)
        : scope_(scope), second_(second.pieces + detail::ptx::opaque(0)) {}

    /// Multiplies the whole sum by `correction`. It first flushes every row if `flushes`, and otherwise those whose
    /// correction is above 1, as the terms that follow are then much smaller than those before.
    KITTENS_DEVICE void rescale(Tile& first, const vector& correction, bool flushes) {
        const auto is_due = [&](float by) { return flushes || by > 1; };
        if (is_empty_) fill(pending_, 1);
        if (any_row(scope_, is_due, correction)) {
            if (is_empty_) {
                flush(first, correction, [&](float value, float /*before*/, float /*pending*/, float by) {
                    return is_due(by) ? value : 0;
                });
            } else {
                flush(first, correction, [&](float value, float before, float pending, float by) {
                    return is_due(by) ? fmaf(before, pending, value) : before;
                });
            }
            is_empty_ = false;
        }
        const auto still_pending = [&](float pending, float by) { return is_due(by) ? by : pending * by; };
        const auto corrected = [&](float value, float by) { return value * (is_due(by) ? 0 : by); };
        map(pending_, still_pending, pending_, correction);
        map(first, corrected, first, correction);
    }

    /// Leaves the whole sum in `first`, and begins a new one.
    KITTENS_DEVICE void finish(Tile& first) {
        if (is_empty_) return;
        const auto whole = [](float value, float before, float pending) { return fmaf(before, pending, value); };
        KITTENS_UNROLL
        for (int index = 0; index < Tile::cols / 8; ++index) {
            piece values = columns<8>(first, index);
            map(values, whole, values, stored_piece(second_[index]).values, pending_);
            set_columns(first, index, values);
        }
        is_empty_ = true;
    }

private:
    template <class Combine>
    KITTENS_DEVICE void flush(const Tile& first, const vector& correction, Combine combine) {
        KITTENS_UNROLL
        for (int index = 0; index < Tile::cols / 8; ++index) {
            stored_piece sums;
            map(sums.values, combine, columns<8>(first, index), stored_piece(second_[index]).values, pending_,
                correction);
            second_[index] = sums;
        }
    }

    typename Tile::scope scope_;
    stored_piece* second_;
    vector pending_;  // what the second accumulator has yet to be multiplied by
    bool is_empty_ = true;
};

}  // namespace kittens

// Keeps a long sum of FP8 products accurate.
#pragma once

#include <kittens/ops/convert.cuh>
#include <kittens/ops/reduce.cuh>

namespace kittens {

/// The tensor cores keep only about 13 bits of a sum of FP8 products, so a large sum stops growing. Every so often the
/// accumulator's leading 8 bits therefore move into a second one, and only the exact remainder stays. That takes half
/// the traffic of moving all of it.
template <detail::register_tile Tile>
class two_level_accumulator {
    using vector = col_vector<Tile::rows, typename Tile::scope>;
    using piece = reg_tile<float, Tile::rows, 16, typename Tile::scope>;
    using leading_bits = reg_tile<bf16, Tile::rows, 16, typename Tile::scope>;
    struct alignas(16) stored_piece {
        leading_bits values;
    };

public:
    /// The most terms between flushes.
    static constexpr int period = 1024;

    /// The second accumulator. Make it a local variable: at the widest, neither registers nor shared memory have room.
    struct storage {
        stored_piece pieces[Tile::cols / 16];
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
                KITTENS_UNROLL
                for (int index = 0; index < Tile::cols / 16; ++index) second_[index] = {};
            }
            vector due;
            map(
                due, [&](float by) { return is_due(by) ? 1.0f : 0.0f; }, correction);
            flush(first, due);
            is_empty_ = false;
        }
        const auto still_pending = [&](float pending, float by) { return is_due(by) ? by : pending * by; };
        map(pending_, still_pending, pending_, correction);
        first *= correction;
    }

    /// Leaves the whole sum in `first`, and begins a new one.
    KITTENS_DEVICE void finish(Tile& first) {
        if (is_empty_) return;
        for_each_piece([&](int index, const leading_bits& before) {
            piece values = columns<16>(first, index);
            map(values, plus_product, values, before, pending_);
            set_columns(first, index, values);
        });
        is_empty_ = true;
    }

private:
    static KITTENS_DEVICE float plus_product(float value, float a, float b) { return fmaf(a, b, value); }

    /// `due` is 1 for the rows to flush, and 0 for those that keep their bits.
    KITTENS_DEVICE void flush(Tile& first, const vector& due) {
        vector taken = due, minus_due = due;
        taken *= pending_, minus_due *= -1;
        for_each_piece([&](int index, const leading_bits& before) {
            piece values = columns<16>(first, index);
            map(values, plus_product, values, before, taken);
            leading_bits leading = convert<bf16>(scope_, values);
            detail::for_each_run<leading_bits>([&](detail::run_index run) {
                if (detail::get_value(due, run, 0) == 0)
                    *detail::words_of(leading, run) = *detail::words_of(before, run);
            });
            second_[index] = {leading};
            map(values, plus_product, values, leading, minus_due);
            set_columns(first, index, values);
        });
    }

    /// Local memory is as far away as L2, so many loads go together.
    template <class Use>
    KITTENS_DEVICE void for_each_piece(Use&& use) const {
        constexpr int pieces = Tile::cols / 16, batch = pieces % 8 == 0 ? 8 : pieces % 4 == 0 ? 4 : 1;
        KITTENS_UNROLL
        for (int first = 0; first < pieces; first += batch) {
            stored_piece loaded[batch];
            KITTENS_UNROLL
            for (int i = 0; i < batch; ++i) loaded[i] = second_[first + i];
            detail::ptx::schedule_fence();
            KITTENS_UNROLL
            for (int i = 0; i < batch; ++i) use(first + i, loaded[i].values);
        }
    }

    typename Tile::scope scope_;
    stored_piece* second_;
    vector pending_;  // what the second accumulator has yet to be multiplied by
    bool is_empty_ = true;
};

}  // namespace kittens

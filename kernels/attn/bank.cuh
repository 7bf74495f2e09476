// Keeps FP8 attention accurate over long contexts.
#pragma once

#include <kittens/kernels/attn/softmax.cuh>

namespace kittens::detail {

/// The tensor cores keep about 13 bits of an FP8 product's sums, and cut off the rest, so a large sum stops growing.
/// Every so often the output's leading 8 bits move to shared memory. Only the exact remainder stays in the registers.
template <int Dim>
class output_bank {
public:
    using tile = shared_tile<bf16, 64, Dim>;
    using sums = reg_tile<float, 64, Dim>;
    /// The most keys between deposits.
    static constexpr int period = 1024;

    KITTENS_DEVICE explicit output_bank(tile& vault) : vault_(vault) {}

    /// Notes that `keys` more have gone into the output, and makes a deposit if one is due.
    KITTENS_DEVICE void add(warpgroup wg, int keys, sums& output, const online_softmax<e4m3>& softmax) {
        keys_ += keys;
        if (keys_ % period != 0) return;
        if (keys_ > period) add_vault(wg, output, softmax);
        base_ = softmax.base();
        KITTENS_UNROLL
        for (int piece = 0; piece < Dim / cols; ++piece) {
            auto part = columns<cols>(output, piece);
            const auto leading = convert<bf16>(wg, part);
            store(wg, subtile<64, cols>(vault_, {0, piece}), leading);
            map(
                part, [](float all, float kept) { return all - kept; }, part, leading);
            set_columns(output, piece, part);
        }
    }

    /// Completes the output, and leaves the bank empty.
    KITTENS_DEVICE void withdraw(warpgroup wg, sums& output, const online_softmax<e4m3>& softmax) {
        if (keys_ >= period) add_vault(wg, output, softmax);
        keys_ = 0;
    }

private:
    static constexpr int cols = 32;

    KITTENS_DEVICE void add_vault(warpgroup wg, sums& output, const online_softmax<e4m3>& softmax) const {
        const col_vector<64> shrink = softmax.shrink_since(base_);
        sync(wg.my_warp());
        KITTENS_UNROLL
        for (int piece = 0; piece < Dim / cols; ++piece) {
            reg_tile<bf16, 64, cols> kept;
            load(wg, kept, subtile<64, cols>(vault_, {0, piece}));
            auto part = columns<cols>(output, piece);
            map(
                part, [](float rest, float before, float by) { return rest + before * by; }, part, kept, shrink);
            set_columns(output, piece, part);
        }
        sync(wg.my_warp());
    }

    tile& vault_;
    col_vector<64> base_;
    int keys_ = 0;
};

}  // namespace kittens::detail

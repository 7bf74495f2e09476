// Keeps FP8 attention accurate over long contexts.
#pragma once

#include <kittens/kernels/attn/device/softmax.cuh>

namespace kittens::kernels {

/// The tensor cores keep about 13 bits of an FP8 product's sums, and cut off the rest, so a large sum stops growing.
/// Every so often the output's leading 8 bits move to a vault. Only the exact remainder stays in the registers.
template <int Dim>
class output_bank {
    static constexpr int cols = 32;

public:
    using sums = reg_tile<float, 64, Dim>;
    /// The most keys between deposits.
    static constexpr int period = 1024;

    /// It belongs in local memory: at the widest, neither the registers nor shared memory have room.
    struct alignas(16) vault {
        reg_tile<bf16, 64, cols> leading[Dim / cols];
        col_vector<64> base;
    };

    KITTENS_DEVICE explicit output_bank(vault (&vaults)[2]) : vaults_(vaults) {}

    /// Notes that `keys` more have gone into the output, and makes a deposit if one is due.
    KITTENS_DEVICE void add(warpgroup wg, int keys, sums& output, const online_softmax<e4m3>& softmax) {
        keys_ += keys;
        if (keys_ % period != 0) return;
        if (keys_ > period) add_vault(output, softmax);
        mine().base = softmax.base();
        KITTENS_UNROLL
        for (int piece = 0; piece < Dim / cols; ++piece) {
            auto part = columns<cols>(output, piece);
            const auto leading = convert<bf16>(wg, part);
            mine().leading[piece] = leading;
            map(
                part, [](float all, float kept) { return all - kept; }, part, leading);
            set_columns(output, piece, part);
        }
    }

    /// Completes the output, and leaves the bank empty.
    KITTENS_DEVICE void withdraw(sums& output, const online_softmax<e4m3>& softmax) {
        if (keys_ >= period) add_vault(output, softmax);
        keys_ = 0;
    }

private:
    /// Always the first, as no sequence has 2^30 keys. A constant index would put it in registers.
    KITTENS_DEVICE vault& mine() const { return vaults_[keys_ >> 30]; }

    KITTENS_DEVICE void add_vault(sums& output, const online_softmax<e4m3>& softmax) const {
        const col_vector<64> shrink = softmax.shrink_since(mine().base);
        KITTENS_UNROLL
        for (int piece = 0; piece < Dim / cols; ++piece) {
            const auto kept = mine().leading[piece];
            auto part = columns<cols>(output, piece);
            map(
                part, [](float rest, float before, float by) { return rest + before * by; }, part, kept, shrink);
            set_columns(output, piece, part);
        }
    }

    vault* vaults_;
    int keys_ = 0;
};

}  // namespace kittens::kernels

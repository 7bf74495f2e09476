// Adding up the sums of a cluster's blocks, each of which took a share of K.
#pragma once

#include <kittens/kittens.cuh>

namespace kittens::kernels {

/// A member of the kernel's shared storage, one for each consumer. Block 0 adds the others' sums in their order, so
/// every run gives the same bits.
template <int Blocks, int Cols>
class split_sums {
public:
    /// Whether the calling block now has the total. `round` counts the tiles that came before.
    KITTENS_DEVICE bool collect(warpgroup wg, reg_tile<float, 64, Cols>& sums, int round) {
        const int rank = this_cluster().rank();
        rank == 0 ? add_shares(wg, sums, round) : send_share(wg, shares_[rank - 1], sums, round);
        return rank == 0;
    }

private:
    using tile = shared_tile<float, 64, Cols>;

    KITTENS_DEVICE void send_share(warpgroup wg, tile& share, const reg_tile<float, 64, Cols>& sums, int round) {
        store(wg, share, sums);
        publish(wg);
        elect(wg, [&](const issuer& me) {
            landed_.expect_bytes(me, tile::bytes, peer{0});
            tma::send(me, share, share, landed_, peer{0});
        });
        taken_.wait(this_cluster(), round);
        sync(wg.my_warp());
    }

    KITTENS_DEVICE void add_shares(warpgroup wg, reg_tile<float, 64, Cols>& sums, int round) {
        landed_.wait(this_cluster(), round);
        KITTENS_UNROLL
        for (const tile& share : shares_) {
            reg_tile<float, 64, Cols> values;
            load(wg, values, share);
            map(sums, plus{}, sums, values);
        }
        publish(wg);  // or the next shares could overtake these loads
        elect(wg, [&](const issuer& me) {
            for (int rank = 1; rank < Blocks; ++rank) taken_.arrive(me, peer{rank});
        });
        sync(wg.my_warp());
    }

    tile shares_[Blocks - 1];
    semaphore<Blocks - 1> landed_{"shares landed"};
    semaphore<> taken_{"share taken"};
};

}  // namespace kittens::kernels

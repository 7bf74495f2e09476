// Tiles of shared memory that all consumers fill together, and then all multiply.
#pragma once

#include <kittens/kittens.cuh>

namespace kittens::kernels {

/// Like a ring of one stage, whose writers are also its readers. In each round a consumer calls `claim`, `commit`,
/// `pop` and `release`, in that order.
template <class Team, class Contents>
struct consumer_exchange {
    Contents contents;
    semaphore<Team::consumer_warps> filled{"exchange filled"}, emptied{"exchange emptied"};

    class end {
    public:
        KITTENS_DEVICE end(consumer_exchange& owner, warpgroup consumer) : owner_(owner), warp_(consumer.my_warp()) {
            release();
        }

        /// Waits until the last round's products have ended.
        KITTENS_DEVICE void claim(KITTENS_CALLER) const { owner_.emptied.wait(round_, where); }
        KITTENS_DEVICE void commit(KITTENS_CALLER) const { publish(warp_, where), arrive(owner_.filled, where); }
        /// Waits for every consumer's share.
        KITTENS_DEVICE void pop(KITTENS_CALLER) { owner_.filled.wait(round_++, where); }
        KITTENS_DEVICE void release(KITTENS_CALLER) const { arrive(owner_.emptied, where); }

    private:
        KITTENS_DEVICE void arrive(auto& at, const auto& where) const {
            elect(warp_, [&](const issuer& me) { at.arrive(me, where); });
            sync(warp_, where);
        }

        consumer_exchange& owner_;
        warp warp_;
        int round_ = 0;
    };
};

}  // namespace kittens::kernels

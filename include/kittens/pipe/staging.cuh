// Shared memory that a consumer and its store warp take turns to own.
#pragma once

#include <kittens/pipe/handover.cuh>

namespace kittens {

/// A member of a kernel's shared storage, with one Contents for each consumer. It does a `relay`'s synchronisation and
/// leaves the copies to you, so data can go either way and change its type. A kernel has one of the two, at most.
template <class Team, class Contents>
class staging {
    static_assert(Team::consumer_count <= 3, "kittens: staging serves 1 to 3 consumers");

    using handover = detail::handover;

public:
    /// Waits until the store warp lends the consumer's contents, calls `use(contents)`, and gives them back.
    template <class Use>
    KITTENS_DEVICE void borrow(warpgroup consumer, Use&& use, KITTENS_CALLER) {
        const handover link{consumer.index()};
        handover::wait(link.emptied(), where);
        // Otherwise the addresses that `use` needs are worked out once, and take registers all through the main loop.
        auto index = static_cast<uint32_t>(consumer.index());
        detail::ptx::pin(index);
        use(contents_[index]);
        handover::signal(link.filled(), where);
    }

    /// The store warp owns these at all times but during `lend`.
    KITTENS_DEVICE Contents& of(courier me) { return contents_[me.consumer()]; }

    /// Lends them for one `borrow`, and waits until they are back. Wait first for any TMA store that reads them.
    KITTENS_DEVICE void lend(courier me, KITTENS_CALLER) {
        lend(
            me, [] {}, where);
    }
    /// The same, and calls `meanwhile()` before it waits.
    template <class Work>
    requires std::is_invocable_v<Work> KITTENS_DEVICE void lend(courier me, Work&& meanwhile, KITTENS_CALLER) {
        const handover link{me.consumer()};
        sync(me.my_warp(), where);
        handover::signal(link.emptied(), where);
        meanwhile();
        handover::wait(link.filled(), where);
    }

private:
    Contents contents_[Team::consumer_count];
};

}  // namespace kittens

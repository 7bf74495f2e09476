// Shared memory that a consumer and its store warp take turns to own.
#pragma once

#include <kittens/pipe/handover.cuh>
#include <kittens/sync/semaphore.cuh>

namespace kittens {

/// The most bytes that a `staging`'s Contents can have, beside this much other shared storage.
template <class Team>
KITTENS_HOST_DEVICE constexpr int staging_room(size_t other_bytes) {
    const int barriers = detail::for_racecheck ? 1024 : 0;
    return (max_shared_bytes - barriers - static_cast<int>(other_bytes)) / Team::consumer_count;
}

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
        detail::for_racecheck ? meet(link, 0, where) : handover::wait(link.emptied(), where);
        // Otherwise the addresses that `use` needs are worked out once, and take registers all through the main loop.
        auto index = static_cast<uint32_t>(consumer.index());
        detail::ptx::pin(index);
        use(contents_[index]);
        detail::for_racecheck ? meet(link, 1, where) : handover::signal(link.filled(), where);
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
        detail::for_racecheck ? meet(link, 0, where) : handover::signal(link.emptied(), where);
        meanwhile();
        detail::for_racecheck ? meet(link, 1, where) : handover::wait(link.filled(), where);
    }

private:
    /// Racecheck loses the order of a hardware barrier that is pending while the consumer syncs, so it gets an
    /// mbarrier, with a phase for each direction.
    KITTENS_DEVICE void meet([[maybe_unused]] handover link, [[maybe_unused]] int phase,
                             [[maybe_unused]] detail::site where) {
#ifdef KITTENS_RACECHECK
        const detail::mbarrier both = detail::barrier_of(meetings_[link.consumer]);
        both.arrive(where), both.wait(phase, where);
#endif
    }

    Contents contents_[Team::consumer_count];
#ifdef KITTENS_RACECHECK  // with an empty [[no_unique_address]] member instead, ordered_sums faulted on the GPU
    semaphore<5 * 32> meetings_[Team::consumer_count];
#endif
};

}  // namespace kittens

// A kernel's team: how many threads a block has, what they do, and how blocks form clusters.
#pragma once

#include <kittens/exec/issuer.cuh>

namespace kittens {

/// Blocks run in clusters of this many, adjacent along x.
template <int Blocks>
struct cluster_of {
    static_assert(Blocks >= 1 && Blocks <= 8, "kittens: a cluster has 1 to 8 blocks; change cluster_of<Blocks>");
    static constexpr int size = Blocks;
};

/// A team of identical warps.
template <int Count, class Cluster = cluster_of<1>>
struct warps {
    static_assert(Count >= 1 && Count <= 32, "kittens: a block has 1 to 32 warps; change warps<Count>");
    static constexpr int threads = 32 * Count;
    static constexpr int consumer_warps = Count;
    static constexpr int cluster_size = Cluster::size;
};

/// One warpgroup that loads, with this many registers a thread.
template <int Registers>
struct producer {
    static constexpr int registers = Registers;
};

/// Count warpgroups that compute, with this many registers a thread. The last may have fewer, for a job of its own.
template <int Count, int Registers, int LastRegisters = Registers>
struct consumers {
    static constexpr int count = Count;
    static constexpr int registers = Registers;
    static constexpr int last_registers = LastRegisters;
};

/// A producer warp that sends one consumer's results on their way.
class courier {
public:
    /// The index of the warpgroup that it serves.
    KITTENS_DEVICE int consumer() const { return consumer_; }
    KITTENS_DEVICE warp my_warp() const { return warp_; }

private:
    friend detail::make;
    KITTENS_DEVICE courier(warp mine, int consumer) : warp_(mine), consumer_(consumer) {}
    warp warp_;
    int consumer_;
};

namespace detail {

/// A function that takes anything is a helper.
template <class Function>
concept consumer_job = !std::is_invocable_v<Function, courier> && std::is_invocable_v<Function, warpgroup>;

}  // namespace detail

/// A team of one producer warpgroup and one to four consumer warpgroups, which take the registers it gives up.
template <class Producer, class Consumers, class Cluster = cluster_of<1>>
struct roles {
    static constexpr int consumer_count = Consumers::count;
    static constexpr int threads = 128 * (1 + consumer_count);
    static constexpr int consumer_warps = 4 * consumer_count;
    static constexpr int cluster_size = Cluster::size;

    /// The Readers of a ring that only one of the consumers reads.
    using one_consumer = warps<4, Cluster>;

    /// Runs `produce` in the producer and `consume(warpgroup)` in each consumer. What `produce` takes decides who
    /// runs it: one elected thread (`const issuer&`), one `warp`, or the whole `warpgroup`.
    ///
    /// `helpers` run in the producer's three spare warps: one that takes a `courier` in a warp for each consumer, and
    /// one that takes a `warp` in a single one.
    template <class Produce, class Consume, class... Helpers>
    static KITTENS_DEVICE void run(Produce&& produce, Consume&& consume, Helpers&&... helpers) {
        static_assert(sizeof...(Helpers) == 0 || std::is_invocable_v<Produce, const issuer&> ||
                          std::is_invocable_v<Produce, warp>,
                      "kittens: helpers are producer warps, so make the producer take a const issuer& or a warp");
        static_assert((warps_of<Helpers> + ... + 0) <= 3,
                      "kittens: the producer has three spare warps, and couriers take one for each consumer; use "
                      "fewer helpers or consumers");
        static_assert(saved == 0, "kittens: give run a function for the last consumer, after the one for the others");
        const warpgroup group = this_warpgroup();
        if (group.index() == 0) {
            enter_producer();
            if (sizeof...(Helpers) == 0 || detail::warp_in(group) == 0) {
                announce("producer", 0);
                run_producer(group, produce);
            } else {
                run_helper(group.my_warp(), detail::warp_in(group) - 1, helpers...);
            }
        } else {
            run_consumer<Consumers::registers>(group, consume);
        }
    }

    /// The same for a last consumer that has a job of its own.
    template <class Produce, class Others, detail::consumer_job Last>
    static KITTENS_DEVICE void run(Produce&& produce, Others&& others, Last&& last) {
        const warpgroup group = this_warpgroup();
        if (group.index() == 0) {
            enter_producer();
            announce("producer", 0);
            run_producer(group, produce);
        } else if (group.index() < consumer_count) {
            // Asking again keeps the compiler from hoisting what both jobs derive from it into registers that then
            // spill.
            run_consumer<Consumers::registers>(this_warpgroup(), others);
        } else {
            run_consumer<Consumers::last_registers>(this_warpgroup(), last);
        }
    }

private:
    static KITTENS_DEVICE void enter_producer() {
        detail::check::enter_role(detail::check::role::producer, 0);
        if constexpr (reallocates) detail::ptx::shrink_registers<Producer::registers>();
    }

    template <int Registers, class Consume>
    static KITTENS_DEVICE void run_consumer(warpgroup group, Consume& consume) {
        detail::check::enter_role(detail::check::role::consumer, group.index() - 1);
        if constexpr (reallocates && Registers > share) detail::ptx::grow_registers<Registers>();
        if constexpr (reallocates && Registers < share) detail::ptx::shrink_registers<Registers>();
        announce("consumer", group.index() - 1);
        consume(detail::make::a<warpgroup>(group.my_warp(), group.index() - 1));
    }

    static KITTENS_DEVICE void announce(const char* role, int index) {
        detail::trace::record(detail::trace::kind::role, 0, index, role);
    }

    template <class Produce>
    static KITTENS_DEVICE void run_producer(warpgroup group, Produce& produce) {
        if constexpr (std::is_invocable_v<Produce, const issuer&>) {
            elect(group, produce);
        } else if constexpr (std::is_invocable_v<Produce, warp>) {
            if (detail::warp_in(group) == 0) produce(group.my_warp());
        } else {
            produce(group);
        }
    }

    template <class Helper>
    static constexpr int warps_of = std::is_invocable_v<Helper, courier> ? consumer_count : 1;

    static KITTENS_DEVICE void run_helper(warp /*mine*/, int /*spare*/) {}
    template <class Helper, class... Rest>
    static KITTENS_DEVICE void run_helper(warp mine, int spare, Helper& helper, Rest&... rest) {
        if (spare >= warps_of<Helper>) {
            run_helper(mine, spare - warps_of<Helper>, rest...);
        } else if constexpr (std::is_invocable_v<Helper, courier>) {
            announce("courier", spare);
            helper(detail::make::a<courier>(mine, spare));
        } else {
            announce("helper", 0);
            helper(mine);
        }
    }

    // Every thread starts with an even share of the register file. With one consumer that is the most it can have.
    static constexpr int share = 65536 / threads / 8 * 8;
    static constexpr bool reallocates = consumer_count > 1 && Consumers::registers > share;
    static constexpr int saved = Consumers::registers - Consumers::last_registers;

    static_assert(consumer_count >= 1 && consumer_count <= 4,
                  "kittens: a team has 1 to 4 consumer warpgroups; change consumers<Count, Registers>");
    static_assert(Producer::registers % 8 == 0 && Producer::registers >= 24 && Producer::registers <= 256 &&
                      Consumers::registers % 8 == 0 && Consumers::registers >= 24 && Consumers::registers <= 256,
                  "kittens: give each role a multiple of 8 registers, from 24 to 256");
    static_assert(saved == 0 || (reallocates && saved > 0 && saved % 8 == 0 && Consumers::last_registers >= 24),
                  "kittens: give the last consumer a multiple of 8 registers fewer than the others, at least 24, and "
                  "the others more than an even share");
    static_assert(Producer::registers + consumer_count * Consumers::registers - saved <= (1 + consumer_count) * share,
                  "kittens: the roles need more registers than an SM has; lower them (24 with 2 x 240, 40 with 2 x "
                  "232, 32 with 3 x 160 and 32 with 4 x 112 fit)");
};

}  // namespace kittens

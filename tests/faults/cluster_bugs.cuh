// Bugs between the blocks of a cluster.
#pragma once

#include <tests/faults/planted.cuh>

namespace kittens::faults {

/// A checked build sees only what happens, where the simulator sees what could, so it needs the race to be lost.
KITTENS_DEVICE void dawdle() {
#ifdef KITTENS_CHECKED
    const uint64_t end = detail::ptx::nanoseconds() + 20'000'000;
    while (detail::ptx::nanoseconds() < end) detail::ptx::nap();
#endif
}

enum class cluster_bug { exits_early, wrong_rank, multicast_to_one };

/// Block 0 loads every piece for both blocks. Block 1 writes them out, and tells block 0 when the buffer is free.
struct cluster_copy : ring_arguments {
    using team = warps<4, cluster_of<2>>;
    struct shared {
        buffer values;
        semaphore<> landed{"landed"}, free{"free"};
    };
    cluster_bug bug;

    KITTENS_DEVICE bool has(cluster_bug which) const { return planted && bug == which; }

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup all = this_warpgroup();
        this_cluster().rank() == 0 ? send(all, s) : receive(all, s);
    }

    KITTENS_DEVICE void send(warpgroup all, shared& s) const {
        elect(all, [&](const issuer& me) {
            for (int step = 0; step < steps; ++step) {
                s.landed.expect_bytes(me, buffer::bytes);
                tma::multicast(me, s.values, rows.at({step, 0}), s.landed, has(cluster_bug::multicast_to_one) ? 1 : 3);
                s.landed.wait(step);
                if (step < steps - 1 || !has(cluster_bug::exits_early)) s.free.wait(step);
            }
        });
    }

    KITTENS_DEVICE void receive(warpgroup all, shared& s) const {
        for (int step = 0; step < steps; ++step) {
            elect(all, [&](const issuer& me) { s.landed.expect_bytes(me, buffer::bytes); });
            s.landed.wait(step);
            emit(all, s.values, step);
            sync(all);
            if (has(cluster_bug::exits_early) && step == steps - 1) dawdle();
            elect(all, [&](const issuer& me) { s.free.arrive(me, peer{has(cluster_bug::wrong_rank) ? 2 : 0}); });
        }
    }
};

}  // namespace kittens::faults

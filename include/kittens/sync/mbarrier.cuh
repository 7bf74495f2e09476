// The one path by which semaphores, rings and TMA reach an mbarrier, so that a checked build sees all of its traffic.
#pragma once

#include <kittens/exec/scope.cuh>

namespace kittens::detail {

struct mbarrier {
    uint32_t address;

    KITTENS_DEVICE void init(int arrivals, check::barrier_label label) const {
        ptx::mbarrier_init(address, arrivals);
        check::name_barrier(address, label);
    }

    KITTENS_DEVICE void arrive(site where) const {
        check::at(where);
        ptx::mbarrier_arrive(address);
    }
    template <bool PublishWrites>
    KITTENS_DEVICE void arrive(peer target, site where) const {
        check::at(where);
        ptx::mbarrier_arrive_remote<PublishWrites>(ptx::map_to_rank(address, target.rank));
    }

    KITTENS_DEVICE void expect(int bytes, site where) const {
        check::at(where);
        ptx::mbarrier_arrive_expect(address, bytes);
    }
    KITTENS_DEVICE void expect(int bytes, peer target, site where) const {
        check::at(where);
        ptx::mbarrier_arrive_expect_remote(ptx::map_to_rank(address, target.rank), bytes);
    }

    /// Comes before a copy of `bytes` that completes here, or in each block whose bit is set in `ranks`.
    KITTENS_DEVICE void before_copy(int /*bytes*/, site where) const { check::at(where); }
    KITTENS_DEVICE void before_copy(int /*bytes*/, uint16_t /*ranks*/, site where) const { check::at(where); }

    KITTENS_DEVICE void await_copies(site where) const {
        check::at(where);
        ptx::mbarrier_await_copies(address);
    }

    template <bool FromCluster = false>
    KITTENS_DEVICE void wait(int parity, site where) const {
        check::at(where);
        ptx::mbarrier_wait<FromCluster>(address, parity);
    }
};

}  // namespace kittens::detail

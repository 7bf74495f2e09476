// Adding up float tiles that several blocks hold, in a fixed order, so that every run gives the same bits.
#pragma once

#include <kittens/ops/copy_registers.cuh>
#include <kittens/ops/tma.cuh>
#include <kittens/sync/arrival_counter.cuh>

namespace kittens {

/// Writes a tile as 64 * Cols floats, in the order that `load_sums` reads. `to` is aligned to 16 bytes.
template <int Cols>
KITTENS_DEVICE void store_sums(warpgroup scope, float* to, const reg_tile<float, 64, Cols>& tile, KITTENS_CALLER) {
    detail::check::at(where);
    KITTENS_UNROLL
    for (int group = 0; group < Cols / 8; ++group) {
        packet<float, 4> mine;
        memcpy(&mine, detail::words_of(tile, {0, group, 0}), sizeof(mine));
        reinterpret_cast<packet<float, 4>*>(to)[128 * group + scope.thread()] = mine;
    }
}

/// Sums over the Blocks of a cluster, through their shared memory. It is a member of the kernel's shared storage, one
/// for each consumer.
template <int Blocks, int Cols>
class cluster_sum {
    static_assert(Blocks >= 2, "kittens: a cluster_sum needs at least 2 blocks");

public:
    /// The same consumer of every block calls this. Block `owner`, the same in every round, gets the total in `sums`
    /// and true. `round` counts the calls that came before. The cluster has `blocks`, from 2 to Blocks.
    KITTENS_DEVICE bool collect(warpgroup wg, reg_tile<float, 64, Cols>& sums, int owner, int round,
                                int blocks = Blocks, KITTENS_CALLER) {
        const int rank = this_cluster().rank();
        if (rank == owner) {
            add_parts(wg, sums, round, blocks, where);
        } else {
            send_part(wg, parts_[rank < owner ? rank : rank - 1], sums, peer{owner}, round, where);
        }
        sync(wg.my_warp(), where);  // or the compiler takes the caller's loop for divergent
        return rank == owner;
    }

private:
    using tile = shared_tile<float, 64, Cols>;

    KITTENS_DEVICE void send_part(warpgroup wg, tile& part, const reg_tile<float, 64, Cols>& sums, peer owner,
                                  int round, detail::site where) {
        store(wg, part, sums, where);
        publish(wg, where);
        elect(wg, [&](const issuer& me) { tma::send(me, part, part, landed_, owner, where); });
        taken_.wait(this_cluster(), round, where);
    }

    KITTENS_DEVICE void add_parts(warpgroup wg, reg_tile<float, 64, Cols>& sums, int round, int blocks,
                                  detail::site where) {
        elect(wg, [&](const issuer& me) { landed_.expect_bytes(me, (blocks - 1) * tile::bytes, where); });
        landed_.wait(this_cluster(), round, where);
        KITTENS_UNROLL
        for (int part = 0; part < Blocks - 1 && part < blocks - 1; ++part) {
            reg_tile<float, 64, Cols> values;
            load(wg, values, parts_[part], where);
            sums += values;
        }
        publish(wg, where);  // or the next parts could overtake these loads
        // Nothing was written for the senders to see, so these need no memory barrier.
        if (wg.thread() < blocks && wg.thread() != this_cluster().rank()) {
            detail::barrier_of(taken_).template arrive<false>(peer{wg.thread()}, where);
        }
    }

    tile parts_[Blocks - 1];
    semaphore<> landed_{"parts landed"}, taken_{"part taken"};
};

/// Sums over any blocks of a launch, through global memory that may hold anything. None waits for another: the last to
/// finish does the adding. It is a member of the kernel's shared storage, one for each consumer.
class global_sum {
public:
    /// Each of `parts` warpgroups calls this with its own `part`, and one of them gets the total in `sums` and true.
    /// `slots` has room for `parts * 64 * Cols` floats. It and `counter` serve one sum in a launch. It is quickest if
    /// part 0 comes last, which then writes nothing.
    template <int Cols>
    KITTENS_DEVICE bool collect(warpgroup wg, reg_tile<float, 64, Cols>& sums, int part, int parts, float* slots,
                                arrival_counter counter, KITTENS_CALLER) {
        const bool keeps_first =
            part == 0 && decide(wg, where, [&](const issuer& me) { return counter.arrive_if_last(me, parts, where); });
        if (!keeps_first) {
            store_sums(wg, slots + part * 64 * Cols, sums, where);
            elect(wg, [&](const issuer& me) { counter.open(me, where); });
            if (!decide(wg, where, [&](const issuer& me) { return counter.arrive(me, parts, where); })) return false;
            fill(sums, -0.0f);  // the one value whose addition changes no bit
        }
        constexpr int together = clamp(80 / Cols, 1, 4);  // each round is a trip to L2
        KITTENS_ROLLED
        for (int other = keeps_first ? 1 : 0; other < parts; other += together) {
            reg_tile<float, 64, Cols> values[together];
            KITTENS_UNROLL
            for (int i = 0; i < together; ++i) {
                i == 0 || other + i < parts ? load_sums(wg, values[i], slots + (other + i) * 64 * Cols)
                                            : fill(values[i], -0.0f);
            }
            KITTENS_UNROLL
            for (int i = 0; i < together; ++i) sums += values[i];
        }
        return true;
    }

private:
    /// Gives one thread's answer to all, after what they wrote.
    template <class Ask>
    KITTENS_DEVICE bool decide(warpgroup wg, detail::site where, Ask&& ask) {
        const uint32_t address = detail::ptx::shared_address(&answer_);
        sync(wg, where);
        elect(wg, [&](const issuer& me) { detail::ptx::store_shared(address, int{ask(me)}); });
        sync(wg, where);
        return detail::ptx::load_shared<int>(address) != 0;
    }

    int answer_;
};

}  // namespace kittens

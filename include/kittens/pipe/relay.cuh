// An outbox whose stores are issued by couriers, so that a consumer only converts and stages its results.
#pragma once

#include <kittens/ops/convert.cuh>
#include <kittens/ops/copy_registers.cuh>
#include <kittens/ops/copy_shared.cuh>
#include <kittens/ops/tma.cuh>
#include <kittens/pipe/handover.cuh>

namespace kittens {

/// A member of a kernel's shared storage, at most one to a kernel. Each consumer has a buffer for Cols columns of its
/// 64 rows. Consumers `send` tiles, and their couriers `deliver` the same tiles in the same order. The buffer also has
/// room for SumCols columns of floats, for `send_sums`.
template <class Team, element T, int Cols, int SumCols = 0>
class relay {
    static_assert(Team::consumer_count <= 3, "kittens: a relay serves 1 to 3 consumers; use an outbox for more");

    using handover = detail::handover;

public:
    /// The tile type to make the destination's tensor map for.
    using tile = shared_tile<T, 64, Cols>;

private:
    union buffer {
        tile values;
        float sums[SumCols > 0 ? 64 * SumCols : 1];
    };

public:
    class sender {
    public:
        sender(const sender&) = delete;
        sender& operator=(const sender&) = delete;

        /// Takes the courier's last signal, so that no barrier is left half counted.
        KITTENS_DEVICE ~sender() { handover::wait(link_.emptied(), opened_); }

        /// Converts the tile to T and hands it over, Cols columns at a time.
        template <class From, int Width>
        KITTENS_DEVICE void send(const reg_tile<From, 64, Width>& values, KITTENS_CALLER) {
            constexpr int count = pieces<Width>();
            KITTENS_UNROLL
            for (int piece = 0; piece < count; ++piece) {
                const auto converted = convert<T>(scope_, columns<Cols>(values, piece));
                handover::wait(link_.emptied(), where);
                store(scope_, buffer_, converted, where);
                handover::signal(link_.filled(), where);
            }
        }

        /// Hands over floats, SumCols columns at a time, in the order that is quickest to store.
        template <int Width>
        KITTENS_DEVICE void send_sums(const reg_tile<float, 64, Width>& values, KITTENS_CALLER) {
            const uint32_t mine = detail::ptx::shared_address(&buffer_) + 16 * scope_.thread();
            KITTENS_UNROLL
            for (int piece = 0; piece < pieces<Width, SumCols>(); ++piece) {
                handover::wait(link_.emptied(), where);
                KITTENS_UNROLL
                for (int group = 0; group < SumCols / 8; ++group) {
                    packet<float, 4> share;
                    memcpy(&share, detail::words_of(values, {0, piece * SumCols / 8 + group, 0}), sizeof(share));
                    detail::ptx::store_shared(mine + 128 * 16 * group, share);
                }
                handover::signal(link_.filled(), where);
            }
        }

    private:
        friend relay;
        KITTENS_DEVICE sender(tile& buffer, warpgroup scope, detail::site opened)
            : buffer_(buffer), scope_(scope), link_{scope.index()}, opened_(opened) {}

        tile& buffer_;
        warpgroup scope_;
        handover link_;
        detail::site opened_;
    };

    class deliverer {
    public:
        deliverer(const deliverer&) = delete;
        deliverer& operator=(const deliverer&) = delete;
        KITTENS_DEVICE ~deliverer() {
            if constexpr (signals_late) handover::signal(link_.emptied(), detail::site::here());
        }

        /// Writes the next tile, which has Width columns, with its first element at `map.at(...)`. FP8 cannot be added.
        template <int Width = Cols, class MapTile, int Rank>
        KITTENS_DEVICE void deliver(detail::tensor_place<MapTile, Rank> to, write_mode mode = write_mode::overwrite) {
            require_addable(mode, to.where);
            for_each_piece<Width>(to.where, [&](int /*first_col*/) {
                detail::ptx::fence_async_proxy();
                elect(warp_, [&](const issuer& me) {
                    if (sizeof(T) == 1 || mode == write_mode::overwrite) {
                        tma::store(me, to, buffer_);
                    } else if constexpr (sizeof(T) > 1) {
                        tma::reduce_add(me, to, buffer_);
                    }
                    tma::wait_for_reads(me, to.where);
                });
                to.innermost_first[0] += Cols;
            });
        }

        /// The same with ordinary stores, which are slower but take any strides.
        template <int Width = Cols>
        KITTENS_DEVICE void deliver(const global_view<T, 2>& to, write_mode mode = write_mode::overwrite,
                                    KITTENS_CALLER) {
            require_addable(mode, where);
            for_each_piece<Width>(where, [&](int first_col) {
                if (sizeof(T) == 1 || mode == write_mode::overwrite) {
                    store(warp_, to.at({0, first_col}), buffer_, where);
                } else if constexpr (sizeof(T) > 1) {
                    store_added(warp_, to.at({0, first_col}), buffer_, where);
                }
            });
        }

        /// Writes, or atomically adds, the first `cols` columns of the next `send_sums`, a multiple of 8 and perhaps
        /// none. They take 64 * cols floats from `to` on, 8 columns after another, in an order that `load_sums` knows.
        /// The elected thread's arguments count.
        template <int Width = SumCols>
        KITTENS_DEVICE void deliver_sums(float* to, int cols, write_mode mode, KITTENS_CALLER) {
            for_each_piece<Width, SumCols>(where, [&](int first_col) {
                detail::ptx::fence_async_proxy();
                elect(warp_, [&](const issuer& me) {
                    if (first_col >= cols) return;
                    const uint32_t from = detail::ptx::shared_address(&buffer_);
                    const int bytes = 64 * 4 * (cols - first_col < SumCols ? cols - first_col : SumCols);
                    if (mode == write_mode::overwrite) {
                        detail::ptx::bulk_store(to + 64 * first_col, from, bytes);
                    } else {
                        detail::ptx::bulk_reduce_add(to + 64 * first_col, from, bytes);
                    }
                    detail::ptx::bulk_commit();
                    tma::wait_for_reads(me, where);
                });
            });
        }

    private:
        friend relay;
        // For racecheck a signal waits for the consumer, and a finished delivery must not.
        static constexpr bool signals_late = detail::for_racecheck;

        KITTENS_DEVICE deliverer(tile& buffer, courier me, detail::site where)
            : buffer_(buffer), warp_(me.my_warp()), link_{me.consumer()} {
            if (!signals_late) handover::signal(link_.emptied(), where);
        }

        static KITTENS_DEVICE void require_addable(write_mode mode, detail::site where) {
            require(sizeof(T) > 1 || mode == write_mode::overwrite, "mode", 1, "FP8 can only overwrite", where);
        }

        template <int Width, int Step = Cols, class Write>
        KITTENS_DEVICE void for_each_piece(detail::site where, Write&& write) {
            KITTENS_ROLLED
            for (int piece = 0; piece < pieces<Width, Step>(); ++piece) {
                if (signals_late) handover::signal(link_.emptied(), where);
                handover::wait(link_.filled(), where);
                write(piece * Step);
                sync(warp_, where);
                if (!signals_late) handover::signal(link_.emptied(), where);
            }
        }

        tile& buffer_;
        warp warp_;
        handover link_;
    };

    /// Each consumer, and each courier, opens its end once.
    KITTENS_DEVICE sender open(warpgroup consumer, KITTENS_CALLER) {
        return sender(buffers_[consumer.index()].values, consumer, where);
    }
    KITTENS_DEVICE deliverer open(courier me, KITTENS_CALLER) {
        return deliverer(buffers_[me.consumer()].values, me, where);
    }

private:
    template <int Width, int Step = Cols>
    static KITTENS_DEVICE constexpr int pieces() {
        static_assert(Step > 0 && Step % 8 == 0 && Width % Step == 0,
                      "kittens: make the relay's Cols divide the columns of the tile sent, and SumCols those of sums");
        return Width / Step;
    }

    buffer buffers_[Team::consumer_count];
};

}  // namespace kittens

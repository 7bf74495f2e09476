// Tiles that several blocks add up in global memory, one after another, with no pass to clear or to convert the sums.
#pragma once

#include <kittens/ops/convert.cuh>
#include <kittens/ops/copy_registers.cuh>
#include <kittens/ops/tma.cuh>
#include <kittens/pipe/staging.cuh>
#include <kittens/sync/global_counter.cuh>

namespace kittens {

/// One party's turn at one sum. Each party must come later in a `queue_schedule` than those before it.
struct sum_turn {
    /// Room for 64 * `cols` floats, which may hold anything, and a counter that is 0 at the launch. A sum that has only
    /// one party touches neither.
    float* values = nullptr;
    int* counter = nullptr;
    /// The columns that count, a multiple of 8 and perhaps none.
    int cols = 0;
    /// 0 for the first party, and for each other one the `next_turn` of the party before it.
    int turn = 0, next_turn = 1;
    bool is_last = true;
    /// Lets the parties between the first and the last overtake each other. That is faster, but the bits may vary.
    bool in_any_order = false;
    /// How many more deliveries the store warp may make before it tells the other parties of this one. Those that it
    /// tells of together share one memory fence.
    int slack = 0;
};

/// A member of a kernel's shared storage, in place of a `relay`. Consumers `send` float tiles of 64 rows, and their
/// store warps `deliver` the same tiles in the same order. The first party writes the sum, and later ones add to it by
/// TMA. The last reads it back instead, and writes the total as T, TileCols columns at a time. Each consumer's buffer
/// holds Cols columns of floats.
template <class Team, element T, int Cols, int TileCols = Cols>
class ordered_sums {
    static_assert(sizeof(T) == 2 && TileCols % 16 == 0 && Cols % TileCols == 0,
                  "kittens: give ordered_sums bf16 or fp16, and a TileCols that is a multiple of 16 and divides Cols");

public:
    /// The tile type to make the destination's tensor map for.
    using tile = shared_tile<T, 64, TileCols>;

private:
    /// What the store warp asks of its consumer. Tiles of T take half the buffer, so a lone party uses each half in
    /// turn, or both at once for a wide tile.
    enum request : int { first_half, second_half, both_halves, add_and_convert, floats };

    static constexpr int parts = Cols / TileCols;
    static KITTENS_DEVICE int first_tile(request asked) { return asked == second_half ? parts : 0; }

    union buffer {
        float values[64 * Cols];
        tile tiles[2 * parts];
    };

    /// A counter that has yet to be raised.
    struct pending_raise {
        int* counter;
        int by;
    };
    static constexpr int most_pending = 8;

    /// A store warp has too few registers for this.
    struct delivery {
        detail::tensor_place<tile, 5> to;
        request asked = floats;
        pending_raise pending[most_pending];
        semaphore<> landed{"sums"};
    };

public:
    /// The last party's `scale` multiplies the total.
    template <int Width>
    KITTENS_DEVICE void send(warpgroup consumer, const reg_tile<float, 64, Width>& values, float scale = 1,
                             KITTENS_CALLER) {
        static_assert(Width % TileCols == 0, "kittens: make TileCols divide the columns of the tile sent");
        bool has_gone = false;
        KITTENS_UNROLL
        for (int first = 0; first < Width; first += Cols) {
            has_gone = !has_gone && send_piece(consumer, values, first, scale, where);
        }
    }

    /// For a tile of twice Cols columns, whose second half would have to wait until TMA has read the first. Unless this
    /// is true, which means that both went, `send` the second half later, and before any other tile.
    KITTENS_DEVICE bool send_first_half(warpgroup consumer, const reg_tile<float, 64, 2 * Cols>& values,
                                        float scale = 1, KITTENS_CALLER) {
        return send_piece(consumer, values, 0, scale, where);
    }

    class deliverer {
    public:
        deliverer(const deliverer&) = delete;
        deliverer& operator=(const deliverer&) = delete;

        /// Keeps the block alive until TMA has read the buffer.
        KITTENS_DEVICE ~deliverer() {
            as_issuer([](const issuer& me) { tma::wait_for_reads(me); });
        }

        /// Takes the next tile, which has `width` columns. The last party writes the total from `to` on.
        template <int Rank>
        KITTENS_DEVICE void deliver(int width, const sum_turn& sum, const detail::tensor_place<tile, Rank>& to) {
            sum.is_last ? write_total(width, sum, to) : add(width, sum, to.where);
        }

        /// The same for a party that is not the last, and so needs no place. It keeps its state in registers, as beside
        /// busy tensor cores each read of shared memory takes hundreds of cycles, and the consumer would have to wait.
        KITTENS_DEVICE void add(int width, const sum_turn& sum, KITTENS_CALLER) {
            int awaited = sum.cols <= 0 ? 0 : sum.in_any_order && sum.turn > 0 ? 1 : sum.turn;
            KITTENS_ROLLED
            for (int first = 0; first < width; first += Cols) {
                if (awaited > 0 && has_reached(sum.counter, awaited, where)) awaited = 0;  // while TMA reads the buffer
                as_issuer([&](const issuer& me) { tma::wait_for_reads(me, where), job_.asked = floats; });
                lend(first, where);
                if (awaited > 0) wait_for(sum.counter, awaited, where), awaited = 0;
                as_issuer([&](const issuer& /*me*/) {
                    detail::check::at(where);
                    if (const int bytes = bytes_of(sum.cols - first); bytes > 0) {
                        sum.turn == 0 ? detail::ptx::bulk_store(sum.values + 64 * first, address(), bytes)
                                      : detail::ptx::bulk_reduce_add(sum.values + 64 * first, address(), bytes);
                    }
                    detail::ptx::bulk_commit();
                });
            }
            asked_ = floats;
            if (sum.cols <= 0) return;
            as_issuer([&](const issuer& /*me*/) { job_.pending[pending_] = {sum.counter, sum.next_turn - sum.turn}; });
            slack_ = clamp(sum.slack, 0, pending_ == 0 ? most_pending - 1 : slack_);
            ++pending_;
        }

        /// Tells the other parties of every delivery so far. Call it at the end of each task.
        KITTENS_DEVICE void flush(KITTENS_CALLER) {
            if (pending_ == 0) return;
            as_issuer([&](const issuer& me) { tma::wait_for_writes(me, where); });
            detail::check::at(where);
            const int lane = me_.my_warp().thread();
            if (lane < pending_) detail::ptx::add_release(job_.pending[lane].counter, job_.pending[lane].by);
            sync(me_.my_warp(), where);
            pending_ = 0;
        }

    private:
        friend ordered_sums;
        KITTENS_DEVICE deliverer(ordered_sums& owner, courier me)
            : owner_(owner), job_(owner.deliveries_[me.consumer()]), me_(me) {}

        template <class Action>
        KITTENS_DEVICE void as_issuer(Action&& action) const {
            elect(me_.my_warp(), action);
            sync(me_.my_warp());
        }

        static KITTENS_DEVICE int bytes_of(int cols) { return 64 * 4 * clamp(cols, 0, Cols); }
        KITTENS_DEVICE uint32_t address() const { return detail::ptx::shared_address(&owner_.buffers_.of(me_)); }

        KITTENS_DEVICE bool has_reached(int* counter, int count, detail::site where) const {
            bool reached = false;
            as_issuer([&](const issuer& me) { reached = global_counter{counter}.value(me, where) >= count; });
            return any(me_.my_warp(), reached);
        }

        KITTENS_DEVICE void wait_for(int* counter, int count, detail::site where) {
            flush(where);
            while (!has_reached(counter, count, where)) {
            }
        }

        /// Raising a counter takes two trips to L2, which are made while the consumer has the buffer.
        KITTENS_DEVICE void lend(int first, detail::site where) {
            const auto raise_if_due = [&] {
                if (first == 0 && --slack_ < 0) flush(where);
            };
            owner_.buffers_.lend(me_, raise_if_due, where);
            detail::ptx::fence_async_proxy();
        }

        template <int Rank>
        KITTENS_DEVICE void write_total(int width, const sum_turn& sum, const detail::tensor_place<tile, Rank>& to) {
            const detail::site where = to.where;
            as_issuer([&](const issuer& /*me*/) { job_.to = detail::bit_cast<decltype(job_.to)>(to); });
            const bool is_alone = sum.turn == 0;
            if (!is_alone && sum.cols > 0 && !has_reached(sum.counter, sum.turn, where))
                wait_for(sum.counter, sum.turn, where);
            KITTENS_ROLLED
            for (int first = 0; first < width; first += is_alone ? 2 * Cols : Cols) {
                const int cols = clamp(width - first, 0, is_alone ? 2 * Cols : Cols);
                const request other_half = asked_ == first_half ? second_half : first_half;
                const request next = !is_alone ? add_and_convert : cols > Cols ? both_halves : other_half;
                as_issuer([&](const issuer& me) {
                    const bool alternates = next <= second_half && asked_ <= second_half;
                    alternates ? tma::wait_for_reads<1>(me, where) : tma::wait_for_reads(me, where);
                    job_.asked = next;
                });
                asked_ = next;
                if (!is_alone) fetch(sum.values + 64 * first, bytes_of(sum.cols - first), where);
                lend(first, where);
                as_issuer([&](const issuer& /*me*/) { store_tiles<Rank>(first, cols, where); });
            }
        }

        /// Fills the buffer with the sum so far.
        KITTENS_DEVICE void fetch(const float* values, int bytes, detail::site where) {
            as_issuer([&](const issuer& me) {
                job_.landed.expect_bytes(me, bytes, where);
                if (bytes == 0) return;
                const detail::mbarrier landed = detail::barrier_of(job_.landed);
                landed.before_copy(bytes, where);
                detail::ptx::bulk_load(address(), values, bytes, landed.address);
            });
            job_.landed.wait(fetches_++, where);
        }

        /// Makes one group of stores, as `wait_for_reads` counts them.
        template <int Rank>
        KITTENS_DEVICE void store_tiles(int first, int cols, detail::site where) const {
            detail::check::at(where);
            auto to = job_.to;
            to.innermost_first[0] += first;
            KITTENS_ROLLED
            for (int col = 0; col < cols; col += TileCols, to.innermost_first[0] += TileCols) {
                const tile& part = owner_.buffers_.of(me_).tiles[first_tile(asked_) + col / TileCols];
                detail::for_each_box<tile>(detail::ptx::shared_address(&part), to,
                                           [&](uint32_t address, const int(&at)[5]) {
                                               detail::ptx::tensor_store<Rank>(to.map, at, address, to.hint);
                                           });
            }
            detail::ptx::bulk_commit();
        }

        ordered_sums& owner_;
        delivery& job_;
        courier me_;
        request asked_ = floats;
        int pending_ = 0, slack_ = 0, fetches_ = 0;
    };

    /// Each store warp opens its end once.
    KITTENS_DEVICE deliverer open(courier me) { return deliverer(*this, me); }

private:
    /// True if the store warp asked for the next piece too.
    template <int Width>
    KITTENS_DEVICE bool send_piece(warpgroup consumer, const reg_tile<float, 64, Width>& values, int first, float scale,
                                   detail::site where) {
        bool takes_next = false;
        const auto fill = [&](buffer& mine) {
            const request asked = deliveries_[consumer.index()].asked;
            hand_over(consumer, mine, asked, values, first, scale, where);
            takes_next = first / Cols % 2 == 0 && first + Cols < Width && asked == both_halves;
            if (takes_next) hand_over(consumer, mine, second_half, values, first + Cols, scale, where);
        };
        buffers_.borrow(consumer, fill, where);
        return takes_next;
    }

    /// Hands over Cols columns from `first` on. Floats lie as `load_sums` reads them.
    template <int Width>
    KITTENS_DEVICE void hand_over(warpgroup consumer, buffer& to, request asked,
                                  const reg_tile<float, 64, Width>& values, int first, float scale,
                                  detail::site where) {
        using share = packet<float, 4>;
        const uint32_t mine = detail::ptx::shared_address(&to) + sizeof(share) * consumer.thread();
        const auto for_each_group = [&](auto&& visit) {
            KITTENS_UNROLL
            for (int group = 0; group < Cols / 8; ++group) {
                if (first + 8 * group < Width)
                    visit(group, columns<8>(values, first / 8 + group), mine + 128 * sizeof(share) * group);
            }
        };
        detail::check::at(where);
        if (asked == floats) {
            return for_each_group([](int /*group*/, const auto& own, uint32_t address) {
                detail::ptx::store_shared(address, detail::bit_cast<share>(own));
            });
        }
        reg_tile<T, 64, Cols> total;
        const auto finish = [&](int group, const reg_tile<float, 64, 8>& sum) {
            reg_tile<T, 64, 8> part;
            map(part, times{}, sum, scale);
            set_columns(total, group, part);
        };
        if (asked == add_and_convert) {
            for_each_group([&](int group, auto own, uint32_t address) {
                own += detail::bit_cast<decltype(own)>(detail::ptx::load_shared<share>(address));
                finish(group, own);
            });
            sync(consumer, where);
        } else {
            for_each_group([&](int group, const auto& own, uint32_t /*address*/) { finish(group, own); });
        }
        KITTENS_UNROLL
        for (int part = 0; part < parts; ++part) {
            if (first + part * TileCols >= Width) break;
            store(consumer, to.tiles[first_tile(asked) + part], columns<TileCols>(total, part), where);
        }
    }

    staging<Team, buffer> buffers_;
    delivery deliveries_[Team::consumer_count];
};

}  // namespace kittens

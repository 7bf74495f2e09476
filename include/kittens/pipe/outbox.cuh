// The way out: register tiles to global memory through shared memory and TMA, without waiting for the write.
#pragma once

#include <kittens/ops/convert.cuh>
#include <kittens/ops/copy_registers.cuh>
#include <kittens/ops/tma.cuh>

namespace kittens {

/// A member of a kernel's shared storage. Each consumer warp has Buffers buffers for Cols columns of its own 16 rows,
/// so warps never wait for each other. A wider tile goes out in pieces.
template <class Team, element T, int Cols, int Buffers = 1>
class outbox {
    static_assert(Buffers >= 1, "kittens: give an outbox at least one buffer");

public:
    /// The tile type to make the destination's tensor map for.
    using tile = shared_tile<T, 16, Cols>;

    template <class Scope>
    class sender {
    public:
        sender(const sender&) = delete;
        sender& operator=(const sender&) = delete;

        /// Keeps the block alive until TMA has read the buffers.
        KITTENS_DEVICE ~sender() {
            elect(warp_, [](const issuer& me) { tma::wait_for_reads(me); });
        }

        /// Converts the tile to T and writes it with its first element at `map.at(...)`.
        template <class From, int Rows, int Width, class MapTile, int Rank>
        KITTENS_DEVICE void send(const detail::tensor_place<MapTile, Rank>& to,
                                 const reg_tile<From, Rows, Width, Scope>& values) {
            static_assert(Width % Cols == 0, "kittens: make the outbox's Cols divide the columns of the tile sent");
            KITTENS_UNROLL
            for (int slab = 0; slab < Rows / (16 * Scope::warps); ++slab) {
                const auto mine = detail::bit_cast<reg_tile<From, 16, Width, warp>>(values.words[slab]);
                KITTENS_UNROLL
                for (int piece = 0; piece < Width / Cols; ++piece) {
                    auto place = to;
                    place.innermost_first[0] += piece * Cols;
                    place.innermost_first[1] += 16 * (slab * Scope::warps + warp_in_scope_);
                    send_piece(place, convert<T>(warp_, columns<Cols>(mine, piece)));
                }
            }
        }

    private:
        friend outbox;
        KITTENS_DEVICE sender(tile* buffers, warp mine, int warp_in_scope)
            : buffers_(buffers), warp_(mine), warp_in_scope_(warp_in_scope) {}

        template <class Place>
        KITTENS_DEVICE void send_piece(const Place& to, const reg_tile<T, 16, Cols, warp>& values) {
            tile& buffer = buffers_[next_];
            next_ = next_ == Buffers - 1 ? 0 : next_ + 1;
            elect(warp_, [&](const issuer& me) { tma::wait_for_reads<Buffers - 1>(me, to.where); });
            sync(warp_, to.where);
            store(warp_, buffer, values, to.where);
            publish(warp_, to.where);
            elect(warp_, [&](const issuer& me) { tma::store(me, to, buffer); });
            sync(warp_, to.where);  // or the compiler takes the caller's loop for divergent
        }

        tile* buffers_;
        warp warp_;
        int warp_in_scope_;
        int next_ = 0;
    };

    /// A consumer's end, opened once by each.
    KITTENS_DEVICE sender<warpgroup> open(warpgroup consumer) {
        return open_as<warpgroup>(consumer.my_warp(), detail::warp_in(consumer));
    }
    KITTENS_DEVICE sender<warp> open(warp consumer) { return open_as<warp>(consumer, 0); }

private:
    template <class Scope>
    KITTENS_DEVICE sender<Scope> open_as(warp mine, int warp_in_scope) {
        constexpr int producer_warps = Team::threads / 32 - Team::consumer_warps;
        return sender<Scope>(buffers_[mine.index() - producer_warps], mine, warp_in_scope);
    }

    tile buffers_[Team::consumer_warps][Buffers];
};

}  // namespace kittens

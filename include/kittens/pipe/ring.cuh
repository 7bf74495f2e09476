// A queue of shared-memory stages from one producer to its consumers. It counts the bytes, arrivals and phases.
#pragma once

#include <kittens/ops/copy_shared.cuh>
#include <kittens/ops/tma.cuh>
#include <kittens/pipe/ring_slots.cuh>

namespace kittens {

/// A member of a kernel's shared storage: Stages stages that each hold one of every slot. Readers is the team, or its
/// `one_consumer`; each of their warps pops and releases every stage.
template <int Stages, class Readers, class... Slots>
class ring {
    static_assert(Stages >= 1 && sizeof...(Slots) >= 1, "kittens: give a ring at least one stage and one slot");

    template <detail::fill_by Fill>
    static constexpr bool has = ((detail::slot_traits<Slots>::fill == Fill) || ...);
    static constexpr size_t gathered_slots =
        ((detail::slot_traits<Slots>::fill == detail::fill_by::gather ? 1 : 0) + ...);
    static constexpr int fillers = (gathered_slots > 0 ? 1 : 0) + (gathered_slots < sizeof...(Slots) ? 1 : 0);
    static constexpr bool gathers_tiles = ((detail::slot_traits<Slots>::fill == detail::fill_by::gather &&
                                            detail::shared_matrix<typename detail::slot_traits<Slots>::tile>) ||
                                           ...);
    static constexpr int blocks = has<detail::fill_by::multicast> ? Readers::cluster_size : 1;
    static constexpr int releases = Readers::consumer_warps * (detail::for_racecheck ? 32 + blocks : blocks);

public:
    /// Reports call it by `name`, a string literal.
    // NOLINTNEXTLINE(google-explicit-constructor)
    KITTENS_DEVICE ring(const char* name = "") : ring(name, gathered_slots > 0) {}
    ring(const ring&) = delete;
    ring& operator=(const ring&) = delete;

    /// A filled stage. `slot<Index>(stage)` gives its tiles.
    class [[nodiscard]] stage {
    public:
        stage(stage&&) noexcept = default;
        stage& operator=(stage&&) noexcept = default;

        /// Hands the stage back to the producer. Wait first for every product that reads it.
        KITTENS_DEVICE void release(KITTENS_CALLER) const {
            // An arrival does not wait for the warp's loads, and TMA can overtake them.
            if constexpr (gathered_slots < sizeof...(Slots)) detail::ptx::fence_async_proxy();
            release_after_mma(where);
        }

        /// The same without a fence, if all that was read from the slots that TMA fills has gone into finished
        /// products.
        KITTENS_DEVICE void release_after_mma(KITTENS_CALLER) const {
            detail::check::at(where);
            detail::ptx::sync_warp();
            if constexpr (detail::for_racecheck) ring_->empty(index_).arrive(where);
            if constexpr (blocks == 1) {
                if (detail::ptx::elect()) ring_->empty(index_).arrive(where);
            } else if constexpr (blocks == 2) {  // a lane's number would have to be read again, or take a register
                if (detail::ptx::elect()) {
                    for (const int rank : {0, 1}) ring_->empty(index_).template arrive<false>(peer{rank}, where);
                }
            } else {
                if (detail::lane() < blocks) ring_->empty(index_).template arrive<false>(peer{detail::lane()}, where);
            }
            detail::ptx::sync_warp();  // or the compiler takes the caller's loop for divergent
        }

        /// The stage that was popped before this one, for a loop that releases each stage a step late.
        KITTENS_DEVICE stage previous() const { return stage(ring_, (index_ == 0 ? Stages : index_) - 1); }

    private:
        friend ring;
        friend detail::stage_access;
        KITTENS_DEVICE stage(ring* owner, int index) : ring_(owner), index_(index) {}

        template <size_t Index>
        KITTENS_DEVICE auto& get() const {
            static_assert(Index < sizeof...(Slots), "kittens: the ring has no such slot; they count from 0");
            return detail::slot_at<Index>(ring_->storage_, index_);
        }

        ring* ring_;
        int index_;
    };

    class reader {
    public:
        reader(const reader&) = delete;
        reader& operator=(const reader&) = delete;

        /// Waits for the next stage to fill.
        KITTENS_DEVICE stage pop(KITTENS_CALLER) {
            const int index = next_.stage;
            ring_.full(index).wait(next_.parity, where);
            if constexpr (gathers_tiles) detail::ptx::fence_async_proxy();  // the gatherer did not wait for its copies
            next_.advance();
            return ring_.stage_at(index);
        }

    private:
        friend ring;
        KITTENS_DEVICE explicit reader(ring& owner) : ring_(owner) {}
        ring& ring_;
        detail::ring_cursor<Stages> next_;
    };

    /// A stage that an end has claimed, to fill its slots piece by piece or out of order. `slot<Index>` gives its
    /// tiles.
    class claimed {
    public:
        /// Starts a TMA load into slot Index, or into a tile that lies inside it.
        template <size_t Index, class Tile, class Place>
        KITTENS_DEVICE void load(Tile& to, const Place& from) const {
            constexpr detail::fill_by fills[] = {detail::slot_traits<Slots>::fill...};
            static_assert(fills[Index] != detail::fill_by::gather, "kittens: TMA does not fill a gathered slot");
            if constexpr (fills[Index] == detail::fill_by::tma || blocks == 1) {
                detail::load_boxes(to, from, ring_->full(index_));
            } else if (loading_rank_ == detail::ptx::cluster_rank()) {
                detail::multicast_boxes(to, from, ring_->full(index_), (1 << blocks) - 1);
            }
        }

        /// Lets the stage become full although no gatherer was opened.
        KITTENS_DEVICE void skip_gatherer(KITTENS_CALLER) const { ring_->full(index_).arrive_gathered(where); }

        /// The stage that was claimed after this one.
        KITTENS_DEVICE claimed next() const {
            return {ring_, index_ == Stages - 1 ? 0 : index_ + 1, loading_rank_ == blocks - 1 ? 0 : loading_rank_ + 1};
        }

    private:
        friend ring;
        friend detail::stage_access;
        KITTENS_DEVICE claimed(ring* owner, int index, int rank) : ring_(owner), index_(index), loading_rank_(rank) {}

        template <size_t Index>
        KITTENS_DEVICE auto& get() const {
            return detail::slot_at<Index>(ring_->storage_, index_);
        }

        ring* ring_;
        int index_, loading_rank_;
    };

private:
    /// What the two filling ends share. One thread's loop cannot do both jobs as fast as a GEMM empties the ring.
    template <bool Gathers, class Scope>
    class filler {
    public:
        filler(const filler&) = delete;
        filler& operator=(const filler&) = delete;

        /// Waits for every release, so that the block outlives its loads and its peers' arrivals.
        KITTENS_DEVICE ~filler() {
            KITTENS_ROLLED
            for (int left = Stages; left > 0; --left, next_.advance()) wait_until_free(opened_);
        }

        /// Waits for a free stage and starts to fill this end's slots, in order. A writer takes `map.at(...)` for each;
        /// a gatherer takes a function that fills the slot or, for a vector, one from an index to a global address.
        template <class... Sources>
        KITTENS_DEVICE void push(const Sources&... sources) {
            constexpr size_t slots = Gathers ? gathered_slots : sizeof...(Slots) - gathered_slots;
            static_assert(sizeof...(Sources) == slots, "kittens: give push one source for each slot");
            static_assert(Gathers || (detail::place_in_tensor<Sources> && ...),
                          "kittens: push takes a place in each tensor; pass map.at({coordinates})");
            detail::site where = opened_;
            (take_site(where, sources), ...);
            const detail::mbarrier landed = ring_.full(next_.stage);
            wait_until_free(where);
            if constexpr (!Gathers) landed.expect((sources.bytes + ...), where);
            if constexpr (sizeof...(Sources) == slots) fill_from<0>(landed, sources...);
            if constexpr (Gathers && detail::tile_scope<Scope>) {
                landed.arrive_gathered(scope_, where);
            } else if constexpr (Gathers) {
                landed.arrive_gathered(where);
            }
            next_.advance();
            loading_rank_ = loading_rank_ == blocks - 1 ? 0 : loading_rank_ + 1;
        }

        /// The steps of a `push`. A writer's stage is full once loads of `bytes` have landed, and a gatherer's after
        /// `commit`. A gatherer may also fill a TMA slot that the writer leaves alone; readers then `publish` it.
        KITTENS_DEVICE claimed claim([[maybe_unused]] int bytes = 0, KITTENS_CALLER) {
            const claimed result = upcoming();
            wait_until_free(where);
            if constexpr (!Gathers) ring_.full(next_.stage).expect(bytes, where);
            next_.advance();
            loading_rank_ = loading_rank_ == blocks - 1 ? 0 : loading_rank_ + 1;
            return result;
        }
        /// What the next `claim` will give. Leave it alone until then.
        KITTENS_DEVICE claimed upcoming() const { return ring_.claimed_at(next_.stage, loading_rank_); }
        KITTENS_DEVICE void commit(const claimed& filled, KITTENS_CALLER) const
            requires(Gathers&& detail::tile_scope<Scope>) {
            ring_.full_of(filled).arrive_gathered(scope_, where);
        }

    private:
        friend ring;
        KITTENS_DEVICE filler(ring& owner, Scope scope, detail::site opened)
            : ring_(owner), scope_(scope), opened_(opened) {}

        KITTENS_DEVICE void wait_until_free(detail::site where) {
            ring_.empty(next_.stage).wait(next_.parity ^ 1, where);
        }

        template <class Source>
        static KITTENS_DEVICE void take_site(detail::site& where, const Source& source) {
            if constexpr (requires { source.where; }) where = source.where;
        }

        /// Gives the sources to this end's slots from Index on.
        template <size_t Index, class Source, class... Rest>
        KITTENS_DEVICE void fill_from(detail::mbarrier landed, const Source& source, const Rest&... rest) const {
            constexpr detail::fill_by fills[] = {detail::slot_traits<Slots>::fill...};
            auto& tile = detail::slot_at<Index>(ring_.storage_, next_.stage);
            if constexpr ((fills[Index] == detail::fill_by::gather) != Gathers) {
                fill_from<Index + 1>(landed, source, rest...);
            } else {
                if constexpr (Gathers && std::is_invocable_v<Source, decltype(tile)>) {
                    source(tile);
                } else if constexpr (Gathers) {
                    load_async(scope_, tile, source, opened_);
                } else if constexpr (fills[Index] == detail::fill_by::tma || blocks == 1) {
                    detail::load_boxes(tile, source, landed);
                } else if (loading_rank_ == detail::ptx::cluster_rank()) {
                    detail::multicast_boxes(tile, source, landed, (1 << blocks) - 1);
                }
                if constexpr (sizeof...(Rest) > 0) fill_from<Index + 1>(landed, rest...);
            }
        }

        ring& ring_;
        Scope scope_;
        detail::site opened_;
        detail::ring_cursor<Stages> next_;
        int loading_rank_ = 0;
    };

public:
    using writer = filler<false, detail::one_thread>;
    template <class Scope>
    using gatherer = filler<true, Scope>;

    /// The end that fills the slots that TMA loads, opened once.
    template <class Producer>
    KITTENS_DEVICE writer open_writer(const Producer& /*me*/, KITTENS_CALLER) {
        static_assert(std::is_same_v<Producer, issuer>,
                      "kittens: pushing to this ring is a one-thread operation; make the producer take (const "
                      "issuer& me) and call open_writer(me)");
        return writer(*this, {}, where);
    }

    /// The end that fills the `gathered` slots, opened once by a warp or a warpgroup, or by one thread that uses only
    /// ordinary stores. It pushes as often as any writer.
    template <detail::tile_scope Scope>
    KITTENS_DEVICE gatherer<Scope> open_gatherer(Scope loader, KITTENS_CALLER) {
        return gatherer<Scope>(*this, loader, where);
    }
    KITTENS_DEVICE gatherer<detail::one_thread> open_gatherer(const issuer& /*me*/, KITTENS_CALLER) {
        return gatherer<detail::one_thread>(*this, {}, where);
    }

    /// A consumer's end, opened once by each.
    template <detail::tile_scope Scope>
    KITTENS_DEVICE reader open_reader(Scope /*consumer*/) {
        return reader(*this);
    }

private:
    template <int, class, class>
    friend class paged_ring;

    KITTENS_DEVICE ring(const char* name, bool has_gatherer) {
        for (int index = 0; index < Stages; ++index) {
            full(index).init(fillers, {name, detail::check::barrier_use::ring_full, index}, has_gatherer);
            empty(index).init(releases, {name, detail::check::barrier_use::ring_empty, index});
        }
    }

    KITTENS_DEVICE detail::ring_storage<Stages>& barriers() { return detail::storage_from<sizeof...(Slots)>(storage_); }
    KITTENS_DEVICE detail::mbarrier full(int index) { return {detail::ptx::shared_address(&barriers().full[index])}; }
    KITTENS_DEVICE detail::mbarrier empty(int index) { return {detail::ptx::shared_address(&barriers().empty[index])}; }
    KITTENS_DEVICE stage stage_at(int index) { return stage(this, index); }
    KITTENS_DEVICE claimed claimed_at(int index, int loading_rank) { return claimed(this, index, loading_rank); }
    KITTENS_DEVICE detail::mbarrier full_of(const claimed& one) { return full(one.index_); }

    [[no_unique_address]] detail::ring_storage<Stages, typename detail::slot_traits<Slots>::tile...> storage_;
};

/// The tile or vector in one of a stage's slots.
template <size_t Index = 0, class Stage>
KITTENS_DEVICE auto& slot(const Stage& stage) {
    return detail::stage_access::get<Index>(stage);
}

}  // namespace kittens

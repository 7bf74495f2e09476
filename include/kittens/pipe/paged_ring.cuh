// Rings of single tiles that a whole warp or warpgroup loads, in whichever way suits each tile.
#pragma once

#include <kittens/exec/roles.cuh>
#include <kittens/pipe/ring.cuh>

namespace kittens {

/// A `ring` of one tile, or one `multicast` tile, whose stages TMA, cp.async or ordinary stores may fill.
template <int Stages, class Readers, class Slot>
class paged_ring {
    using plain = ring<Stages, Readers, Slot>;
    static constexpr int blocks = plain::blocks;

public:
    using tile = typename detail::slot_traits<Slot>::tile;
    using stage = typename plain::stage;
    /// As a `converting_ring`'s.
    static constexpr int pieces = 1;

    /// Reports call it by `name`, a string literal.
    KITTENS_DEVICE paged_ring(const char* name = "")  // NOLINT(google-explicit-constructor)
        : ring_(name, true) {}

    class reader {
    public:
        /// A stage that is known to have come by TMA saves a fence.
        KITTENS_DEVICE stage pop(bool may_be_gathered = true, KITTENS_CALLER) {
            stage next = end_.pop(where);
            // The loader did not wait for its cp.async copies.
            if (has_pages_ && may_be_gathered) detail::ptx::fence_async_proxy();
            return next;
        }

    private:
        friend paged_ring;
        template <class Scope>
        KITTENS_DEVICE reader(plain& from, Scope scope, bool has_pages)
            : end_(from.open_reader(scope)), has_pages_(has_pages) {}
        typename plain::reader end_;
        bool has_pages_;
    };

    /// Either all of a loader's sources are unpaged places, which only its leader waits for, or none is.
    template <detail::tile_scope Scope>
    class loader {
    public:
        loader(const loader&) = delete;
        loader& operator=(const loader&) = delete;

        /// Waits for every release, so that the block outlives its loads and its peers' arrivals.
        KITTENS_DEVICE ~loader() {
            for (int left = Stages; left > 0 && leads(); --left, advance()) wait_until_free(opened_);
        }

        /// Waits for a free stage and starts to fill it, from `map.at(...)`, from a `paged_view`, or with a function
        /// that every thread calls on the tile and that uses ordinary stores.
        template <class Source>
        KITTENS_DEVICE void push(const Source& source, KITTENS_CALLER) {
            if constexpr (detail::place_in_tensor<Source>) {
                load_box(source, where);
            } else if constexpr (std::is_invocable_v<Source, tile&>) {
                return push_piece(source, true, true, where);
            } else if (source.is_one_box()) {
                load_box(source.one_box(), where);
            } else {
                wait_until_free(where);
                if (source.is_gathered()) {
                    source.gather(scope_, next_tile());
                    landed().arrive_gathered(scope_, where);
                } else {
                    // A warp that loads nothing could otherwise fall a whole round of the ring behind.
                    if constexpr (blocks > 1) sync(scope_, where);
                    source.template load_boxes<blocks>(scope_, next_tile(), landed());
                    if_elected([&] { expect(tile::bytes, where); });
                }
            }
            advance();
            loading_rank_ = loading_rank_ == blocks - 1 ? 0 : loading_rank_ + 1;
        }

        /// A place that is this block's own, and so is not multicast. It may come among paged sources.
        template <detail::place_in_tensor Place>
        KITTENS_DEVICE void push_direct(const Place& from, KITTENS_CALLER) {
            wait_until_free(where);
            sync(scope_, where);  // so that no warp loses count of the stage's rounds
            load_box<1>(from, where);
            advance();
        }

        /// As a `converting_ring`'s; here nothing is ever held back.
        KITTENS_DEVICE void flush() const {}

    private:
        friend paged_ring;
        template <int, class, class, int, class, bool>
        friend class converting_ring;
        KITTENS_DEVICE loader(plain& to, Scope scope, int leader, detail::site opened)
            : ring_(to), scope_(scope), leader_(leader), opened_(opened) {}

        KITTENS_DEVICE int index() const { return Stages == 1 ? 0 : static_cast<int>(next_ / 2); }
        KITTENS_DEVICE void advance() { next_ = index() == Stages - 1 ? ~next_ & 1 : next_ + 2; }
        KITTENS_DEVICE bool leads() const { return detail::warp_in(scope_) == leader_; }
        KITTENS_DEVICE tile& next_tile() const { return detail::slot_at<0>(ring_.storage_, index()); }
        KITTENS_DEVICE detail::mbarrier landed() const { return ring_.full(index()); }
        KITTENS_DEVICE void wait_until_free(detail::site where) const { ring_.empty(index()).wait(~next_ & 1, where); }

        template <class Action>
        KITTENS_DEVICE void if_elected(Action&& action) const {
            if (leads() && detail::ptx::elect()) action();
            detail::ptx::sync_warp();  // or the compiler takes the caller's loop for divergent
        }

        /// Fills a stage in several calls.
        template <class Fill>
        KITTENS_DEVICE void push_piece(Fill&& fill, bool is_first, bool is_last, detail::site where) {
            if (is_first) wait_until_free(where);
            fill(next_tile());
            publish(scope_, where);
            if (!is_last) return;
            landed().arrive_synced(scope_, detail::check::gatherer_weight, where);
            advance();
        }

        /// The barrier counts as many arrivals as a gather makes.
        KITTENS_DEVICE void expect(int bytes, detail::site where) const {
            landed().expect(bytes, where);
            detail::ptx::mbarrier_arrive(landed().address, detail::check::gatherer_weight - 1);
        }

        template <int Blocks = blocks, class Place>
        KITTENS_DEVICE void load_box(const Place& from, detail::site where) const {
            if (!leads()) return;
            wait_until_free(where);
            if_elected([&] {
                expect(from.bytes, where);
                if constexpr (Blocks == 1) {
                    detail::load_boxes(next_tile(), from, landed());
                } else if (loading_rank_ == detail::ptx::cluster_rank()) {
                    detail::multicast_boxes(next_tile(), from, landed(), (1 << blocks) - 1);
                }
            });
        }

        plain& ring_;
        Scope scope_;
        int leader_;
        detail::site opened_;
        unsigned next_ = 0;  // twice the stage, and the parity; a producer with several rings is short of registers
        int loading_rank_ = 0;
    };

    /// To set what no load will overwrite, before the first push.
    KITTENS_DEVICE tile& stage_tile(int index) { return detail::slot_at<0>(ring_.storage_, index); }

    /// Each end is opened once. `leader` is the scope's warp that loads unpaged places, so rings with different leaders
    /// do not wait for each other.
    template <detail::tile_scope Scope>
    KITTENS_DEVICE loader<Scope> open_loader(Scope producer, int leader = 0, KITTENS_CALLER) {
        require(leader >= 0 && leader < Scope::warps, "leader", leader, "it must be one of the scope's warps", where);
        return {ring_, producer, leader, where};
    }
    /// Without `has_pages`, which says that a source may be paged, a reader saves a fence.
    template <detail::tile_scope Scope>
    KITTENS_DEVICE reader open_reader(Scope consumer, bool has_pages = true) {
        return {ring_, consumer, has_pages};
    }

private:
    plain ring_;
};

/// A `paged_ring` whose tiles arrive as FP8 of type From, and which the loading warpgroup widens or, if Tile is FP8
/// too, transposes with `transpose_interleaved`. Depth of them are on their way at once, so a tile reaches the readers
/// only Depth pushes later. A From that is transposed may have a fraction of the columns, and a tile then takes a push
/// for each piece: one piece can load while another is converted, in no more shared memory.
///
/// With HasConverter, a warpgroup of its own converts, and the loader holds nothing back.
template <int Stages, class Readers, class Tile, int Depth, class From, bool HasConverter = false>
class converting_ring {
    using arrivals = paged_ring<Depth, warps<4>, From>;
    using results = paged_ring<Stages, Readers, Tile>;

public:
    using tile = From;
    static constexpr int pieces = Tile::rows * Tile::cols / (From::rows * From::cols);

    KITTENS_DEVICE converting_ring(const char* name = "")  // NOLINT(google-explicit-constructor)
        : arrivals_("fp8"), results_(name) {}

    class loader;

    /// The middle of the ring, for a warpgroup that does not load.
    class converter {
    public:
        /// Waits for the oldest push to land and for room, and hands its tile, or its piece of one, to the readers.
        KITTENS_DEVICE void convert_next(KITTENS_CALLER) {
            const auto stage = arrived_.pop(false, where);
            const auto fill = [&](Tile& to) {
                if constexpr (sizeof(typename Tile::value_type) == 1) {
                    static_assert(pieces == 1 || Tile::cols <= 128, "kittens: pieces need at most 128 rows");
                    auto* const all =
                        reinterpret_cast<shared_tile<typename Tile::value_type, From::cols, From::rows>*>(&to);
                    transpose_interleaved(scope_, all[piece_], slot(stage), where);
                } else {
                    // As many reads at a time as there are likely to be registers for.
                    constexpr int reads = Readers::consumer_warps <= 4 ? 16 : HasConverter ? 8 : 4;
                    detail::widen_shared<reads>(scope_, to, slot(stage), where);
                }
            };
            converted_.push_piece(fill, piece_ == 0, piece_ == pieces - 1, where);
            piece_ = piece_ == pieces - 1 ? 0 : piece_ + 1;
            stage.release_after_mma(where);  // the push has had a fence
        }

    private:
        friend converting_ring;
        friend loader;
        KITTENS_DEVICE converter(converting_ring& both, warpgroup scope, detail::site where)
            : scope_(scope),
              arrived_(both.arrivals_.open_reader(scope, false)),
              converted_(both.results_.open_loader(scope, 0, where)) {}

        warpgroup scope_;
        typename arrivals::reader arrived_;
        typename results::template loader<warpgroup> converted_;
        int piece_ = 0;
    };

    /// Loads, and converts too.
    class loader {
    public:
        template <class Source>
        KITTENS_DEVICE void push(const Source& source, KITTENS_CALLER) {
            if (held_ == Depth) converter_.convert_next(where), --held_;
            arriving_.push(source, where);
            ++held_;
        }

        /// A place of a Tile, which is not converted. None may be held back.
        template <detail::place_in_tensor Place>
        KITTENS_DEVICE void push_direct(const Place& from, KITTENS_CALLER) {
            require(held_ == 0, "the tiles held back", held_, "call flush before push_direct", where);
            converter_.converted_.push_direct(from, where);
        }

        /// Hands on the tiles that are held back. Call it after the last push.
        KITTENS_DEVICE void flush(KITTENS_CALLER) {
            KITTENS_ROLLED
            for (; held_ > 0; --held_) converter_.convert_next(where);
        }

    private:
        friend converting_ring;
        KITTENS_DEVICE loader(converting_ring& both, warpgroup scope, int leader, detail::site where)
            : arriving_(both.arrivals_.open_loader(scope, leader, where)), converter_(both, scope, where) {}

        typename arrivals::template loader<warpgroup> arriving_;
        converter converter_;
        int held_ = 0;
    };

    KITTENS_DEVICE auto open_loader(warpgroup producer, int leader = 0, KITTENS_CALLER) {
        if constexpr (HasConverter) {
            return arrivals_.open_loader(producer, leader, where);
        } else {
            return loader(*this, producer, leader, where);
        }
    }
    KITTENS_DEVICE converter open_converter(warpgroup scope, KITTENS_CALLER) requires HasConverter {
        return {*this, scope, where};
    }
    template <detail::tile_scope Scope>
    KITTENS_DEVICE auto open_reader(Scope consumer, bool /*has_pages*/ = true) {
        return results_.open_reader(consumer, false);
    }

private:
    arrivals arrivals_;
    results results_;
};

}  // namespace kittens

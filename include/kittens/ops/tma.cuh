// Copies by the Tensor Memory Accelerator. One thread issues them; the destination comes first.
#pragma once

#include <kittens/sync/semaphore.cuh>
#include <kittens/tile/global.cuh>

namespace kittens {

namespace detail {

/// Calls `move(address, coordinates)` for each box of the tile.
template <class Tile, class Place, class Move>
KITTENS_DEVICE void for_each_box(uint32_t start, Place place, Move&& move) {
    static_assert(std::is_same_v<Tile, typename Place::tile>,
                  "kittens: this tensor map was made for another tile type; declare it as tensor_map<the type of "
                  "the tile or slot that it fills>");
    using box = box_of<Tile>;
    constexpr int row_bytes = box::cols * sizeof(typename Tile::value_type);
    check::before_boxes(place.map, place.bytes / box::count / row_bytes, row_bytes, static_cast<int>(box::pattern),
                        place.where);
    const auto move_next = [&](int index) {
        move(start + index * (Tile::bytes / box::count), place.innermost_first);
        place.innermost_first[0] += box::cols;
    };
    // Unrolled, each box's operands are kept in registers of their own, and these would be too many for a producer.
    if constexpr (Place::rank == 5 && box::count > 2) {
        KITTENS_ROLLED
        for (int index = 0; index < box::count; ++index) move_next(index);
    } else {
        KITTENS_UNROLL
        for (int index = 0; index < box::count; ++index) move_next(index);
    }
}

template <class Tile, class Place>
KITTENS_DEVICE void load_boxes(Tile& to, const Place& from, mbarrier landed) {
    landed.before_copy(from.bytes, from.where);
    for_each_box<Tile>(ptx::shared_address(&to), from, [&](uint32_t address, const int(&at)[5]) {
        ptx::tensor_load<Place::rank>(address, from.map, at, landed.address, from.hint);
    });
}

/// Contiguous bytes, which need no tensor map.
struct span_place {
    const void* start;
    int bytes;
    cache_hint hint;
    site where;
};

template <class T, int Size>
KITTENS_DEVICE void load_boxes(shared_vector<T, Size>& to, const span_place& from, mbarrier landed) {
    require(from.bytes <= to.bytes, "the span's bytes", from.bytes, "they must fit in the shared vector", from.where);
    landed.before_copy(from.bytes, from.where);
    ptx::bulk_load(ptx::shared_address(&to), from.start, from.bytes, landed.address, from.hint);
}

template <class Tile, class Place>
KITTENS_DEVICE void multicast_boxes(Tile& to, const Place& from, mbarrier landed, uint16_t ranks) {
    landed.before_copy(from.bytes, ranks, from.where);
    for_each_box<Tile>(ptx::shared_address(&to), from, [&](uint32_t address, const int(&at)[5]) {
        ptx::tensor_load_multicast<Place::rank>(address, from.map, at, landed.address, ranks, from.hint);
    });
}

template <int Arrivals>
KITTENS_DEVICE mbarrier barrier_of(semaphore<Arrivals>& landed) {
    return {ptx::shared_address(&landed)};
}

template <class Tile>
KITTENS_DEVICE constexpr int bulk_bytes() {
    static_assert(Tile::bytes % 16 == 0, "kittens: make a vector that TMA moves a multiple of 16 bytes");
    return Tile::bytes;
}

}  // namespace detail

namespace tma {

/// Fills a tile or vector from `map.at(...)`, and counts its `bytes` on `landed`.
template <class Tile, class MapTile, int Rank, int Arrivals>
KITTENS_DEVICE void load(const issuer& /*me*/, Tile& to, const detail::tensor_place<MapTile, Rank>& from,
                         semaphore<Arrivals>& landed) {
    detail::load_boxes(to, from, detail::barrier_of(landed));
}

/// The same, in each block of the cluster whose bit is set in `ranks`. Each of them expects the whole tile.
template <class Tile, class MapTile, int Rank, int Arrivals>
KITTENS_DEVICE void multicast(const issuer& /*me*/, Tile& to, const detail::tensor_place<MapTile, Rank>& from,
                              semaphore<Arrivals>& landed, uint16_t ranks) {
    detail::multicast_boxes(to, from, detail::barrier_of(landed), ranks);
}

/// Writes a published tile or vector to `map.at(...)`. It stays in use until `wait_for_reads`.
template <class MapTile, int Rank, class Tile>
KITTENS_DEVICE void store(const issuer& /*me*/, const detail::tensor_place<MapTile, Rank>& to, const Tile& from) {
    detail::for_each_box<Tile>(detail::ptx::shared_address(&from), to, [&](uint32_t address, const int(&at)[5]) {
        detail::ptx::tensor_store<Rank>(to.map, at, address, to.hint);
    });
    detail::ptx::bulk_commit();
}

/// A `store` that adds to what is there, atomically for each element.
template <class MapTile, int Rank, class Tile>
KITTENS_DEVICE void reduce_add(const issuer& /*me*/, const detail::tensor_place<MapTile, Rank>& to, const Tile& from) {
    static_assert(sizeof(typename Tile::value_type) > 1, "kittens: TMA cannot add FP8; use float, bf16 or fp16");
    detail::for_each_box<Tile>(detail::ptx::shared_address(&from), to, [&](uint32_t address, const int(&at)[5]) {
        detail::ptx::tensor_reduce_add<Rank>(to.map, at, address, to.hint);
    });
    detail::ptx::bulk_commit();
}

/// Brings a tile into L2.
template <class Tile, int Rank>
KITTENS_DEVICE void prefetch(const issuer& /*me*/, const detail::tensor_place<Tile, Rank>& from) {
    detail::for_each_box<Tile>(
        0, from, [&](uint32_t /*address*/, const int(&at)[5]) { detail::ptx::tensor_prefetch<Rank>(from.map, at); });
}

/// Brings the map itself into the descriptor cache.
template <class Tile, int Rank>
KITTENS_DEVICE void prefetch(const issuer& /*me*/, const tensor_map<Tile, Rank>& map) {
    detail::ptx::prefetch_descriptor(&map.descriptor);
}

/// The place of some contiguous bytes, for `prefetch` or for a ring's `claimed.load` into a vector, which they need not
/// fill. Their address and number are multiples of 16.
KITTENS_DEVICE detail::span_place span(const void* start, int bytes, cache_hint hint = cache_hint::normal,
                                       KITTENS_CALLER) {
    require(bytes > 0 && bytes % 16 == 0, "the span's bytes", bytes, "they must be a positive multiple of 16", where);
    return {start, bytes, hint, where};
}

KITTENS_DEVICE void prefetch(const issuer& /*me*/, const detail::span_place& from) {
    detail::ptx::bulk_prefetch(from.start, from.bytes);
}

/// Plain bulk copies need no map, but know no bounds, and the global address must be a multiple of 16.
template <class T, int Size, int Arrivals>
KITTENS_DEVICE void load(const issuer& /*me*/, shared_vector<T, Size>& to, const T* from, semaphore<Arrivals>& landed,
                         KITTENS_CALLER) {
    constexpr int bytes = detail::bulk_bytes<shared_vector<T, Size>>();
    const detail::mbarrier barrier = detail::barrier_of(landed);
    barrier.before_copy(bytes, where);
    detail::ptx::bulk_load(detail::ptx::shared_address(&to), from, bytes, barrier.address);
}

template <class T, int Size>
KITTENS_DEVICE void store(const issuer& /*me*/, T* to, const shared_vector<T, Size>& from, KITTENS_CALLER) {
    detail::check::at(where);
    detail::ptx::bulk_store(to, detail::ptx::shared_address(&from), detail::bulk_bytes<shared_vector<T, Size>>());
    detail::ptx::bulk_commit();
}

/// Copies a published tile or vector into another block's `to`, and counts its bytes on that block's `landed`.
template <class Tile, int Arrivals>
KITTENS_DEVICE void send(const issuer& /*me*/, Tile& to, const Tile& from, semaphore<Arrivals>& landed, peer target,
                         KITTENS_CALLER) {
    constexpr int bytes = detail::bulk_bytes<Tile>();
    const detail::mbarrier barrier = detail::barrier_of(landed);
    barrier.before_copy(bytes, static_cast<uint16_t>(1 << target.rank), where);
    detail::ptx::bulk_copy_to_remote(detail::ptx::map_to_rank(detail::ptx::shared_address(&to), target.rank),
                                     detail::ptx::shared_address(&from), bytes,
                                     detail::ptx::map_to_rank(barrier.address, target.rank));
}

/// Waits until all but the issuer's newest Pending stores have read their tiles. A block must not exit before that.
template <int Pending = 0>
KITTENS_DEVICE void wait_for_reads(const issuer& /*me*/, KITTENS_CALLER) {
    detail::check::at(where);
    detail::ptx::bulk_wait_read<Pending>();
}

/// Waits until all but the issuer's newest Pending stores have reached global memory.
template <int Pending = 0>
KITTENS_DEVICE void wait_for_writes(const issuer& /*me*/, KITTENS_CALLER) {
    detail::check::at(where);
    detail::ptx::bulk_wait<Pending>();
}

}  // namespace tma
}  // namespace kittens

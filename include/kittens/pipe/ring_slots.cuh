// The kinds of a ring's slots, and where they lie.
#pragma once

#include <kittens/base/config.cuh>

namespace kittens {

/// A slot that holds the same tile in every block of the cluster. The blocks take turns to load it for all.
template <class Tile>
struct multicast {};

/// A slot that threads fill themselves, with cp.async or ordinary stores: a shared vector or tile, or a plain struct.
template <class Contents>
struct gathered {};

namespace detail {

enum class fill_by { tma, multicast, gather };
struct one_thread {};

template <class T>
concept place_in_tensor = requires(const T& place) {
    place.innermost_first;
};

template <class Tile, fill_by Fill>
struct slot_kind {
    using tile = Tile;
    static constexpr fill_by fill = Fill;
};
template <class Slot>
struct slot_traits : slot_kind<Slot, fill_by::tma> {};
template <class Tile>
struct slot_traits<multicast<Tile>> : slot_kind<Tile, fill_by::multicast> {};
template <class Contents>
struct slot_traits<gathered<Contents>> : slot_kind<Contents, fill_by::gather> {};

/// One array for each slot, so that a small slot is not padded to a large one's alignment in every stage. The
/// barriers come last. A constructor makes the padding behind them free for what follows a `[[no_unique_address]]`
/// ring.
template <int Stages, class... Tiles>
struct ring_storage {
    uint64_t full[Stages], empty[Stages];
};
template <int Stages, class Tile, class... Rest>
struct ring_storage<Stages, Tile, Rest...> {
    KITTENS_DEVICE ring_storage() {}

    Tile stages[Stages];
    [[no_unique_address]] ring_storage<Stages, Rest...> rest;
};

template <size_t Index, class Storage>
KITTENS_DEVICE auto& storage_from(Storage& storage) {
    if constexpr (Index == 0) {
        return storage;
    } else {
        return storage_from<Index - 1>(storage.rest);
    }
}
template <size_t Index, class Storage>
KITTENS_DEVICE auto& slot_at(Storage& storage, int stage) {
    return storage_from<Index>(storage).stages[stage];
}

struct stage_access {
    template <size_t Index, class Stage>
    static KITTENS_DEVICE auto& get(const Stage& stage) {
        return stage.template get<Index>();
    }
};

/// A place in the endless sequence of stages.
template <int Stages>
struct ring_cursor {
    int stage = 0;
    int parity = 0;

    KITTENS_HOST_DEVICE constexpr void advance() {
        const bool wraps = stage == Stages - 1;
        stage = wraps ? 0 : stage + 1;
        parity ^= wraps ? 1 : 0;
    }
};

}  // namespace detail

}  // namespace kittens

// What the simulator remembers of accesses: for each chunk of 16 bytes, those that a later one could conflict with.
#pragma once

#include <kittens/sim/clock.cuh>
#include <kittens/sim/interface.cuh>

#include <array>
#include <unordered_map>

namespace kittens::detail::sim {

/// A warp, as a report names it even after its block has gone.
struct actor {
    grid_index block_index;
    uint32_t block = 0;  // as in `agent`
    int warp = 0;
    check::role role = check::role::none;

    bool is(const actor& other) const { return block == other.block && warp == other.warp; }
};

/// A place in the source: the library call at `where` or, if there are `callers`, a plain access that came after it.
struct origin {
    site where{};
    const void* callers[3] = {};  // return addresses, innermost first

    bool operator==(const origin& other) const {
        return where.line == other.where.line && where.file == other.where.file && callers[0] == other.callers[0] &&
               callers[1] == other.callers[1] && callers[2] == other.callers[2];
    }
};

struct deed {
    actor by;
    origin from;
};

/// From `wgmma` on they are asynchronous, and all of those but the last belong to the async proxy.
enum class access_kind : uint8_t { ordinary, arrival, matrix, wgmma, tma_load, tma_store, tma_reduce, cp_async };

/// A point in the life of one of a warp's threads.
struct lane_time {
    int lane = 0;
    uint32_t time = never;
};

/// One instruction's use of memory, which lanes and chunks share. It ends at its lanes' `time` or with a barrier's
/// round; an asynchronous one has neither at first.
struct access : deed {
    access_kind kind;
    uint32_t time = never;
    moment on_barrier{};
    check::barrier_label barrier{};
    /// When an ordinary load from shared memory has surely reached its registers. An arrival does not wait for that,
    /// but a proxy fence does, and so does any instruction that may use the value.
    counted<lane_time> finished{};
    bool loads_tile = false;

    bool is_asynchronous() const { return kind >= access_kind::wgmma; }
    bool uses_async_proxy() const { return is_asynchronous() && kind != access_kind::cp_async; }
    /// Whether lanes make it together, and not each for itself.
    bool is_joint() const { return kind == access_kind::matrix || kind == access_kind::wgmma; }
};

/// A `rewrite` stores what an unordered write has stored already, so that it is all one which of them a reader sees.
enum class effect : uint8_t { read, atomic_read, atomic_write, rewrite, write };

inline bool modifies(effect what) { return what >= effect::atomic_write; }
inline bool is_atomic(effect what) { return what == effect::atomic_read || what == effect::atomic_write; }

inline constexpr uint32_t chunk_bytes = 16;
inline constexpr uint16_t whole_chunk = 0xFFFF;

/// What an access did to one chunk, with a bit for each lane and for each byte.
struct touch {
    counted<access> by;
    uint32_t lanes = 0;
    uint16_t bytes = 0;
    effect what = effect::read;
};

/// Those that modify come first, and then the reads; null if there are none. Chunks that have had the same accesses, as
/// a tile's have, share one.
using history = counted<std::vector<touch>>;

/// The histories of global memory. It has pages only where something was touched.
class global_shadow {
public:
    static constexpr uintptr_t page_bytes = 4096;
    using page = std::array<history, page_bytes / chunk_bytes>;

    history& at(uintptr_t address) {
        const uintptr_t start = address / page_bytes * page_bytes;
        if (last_ == nullptr || start != last_start_) turn_to(start);
        return (*last_)[address % page_bytes / chunk_bytes];
    }

    const std::vector<touch>* find(uintptr_t address) const {
        const auto found = pages_.find(address / page_bytes * page_bytes);
        if (found == pages_.end()) return nullptr;
        const history& touches = found->second[address % page_bytes / chunk_bytes];
        return touches ? &*touches : nullptr;
    }

    /// By their first addresses.
    const std::unordered_map<uintptr_t, page>& pages() const { return pages_; }

private:
    [[gnu::noinline]] void turn_to(uintptr_t start) {
        last_ = &pages_[start];
        last_start_ = start;
    }

    std::unordered_map<uintptr_t, page> pages_;
    page* last_ = nullptr;
    uintptr_t last_start_ = 0;
};

}  // namespace kittens::detail::sim

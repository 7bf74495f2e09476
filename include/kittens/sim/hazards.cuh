// Checks an access against a chunk's history, for those that no synchronisation has put behind it, and enters it there.
#pragma once

#include <kittens/sim/race_reports.cuh>

namespace kittens::detail::sim {

/// An access that is not over until someone gives it an end.
KITTENS_SIM_CALL counted<access> begin_access(const thread_state& me, access_kind kind) {
    return counted<access>({deed_of(me), kind});
}

/// An access that is over at once. The lanes of a warp share it.
[[gnu::always_inline]] inline const counted<access>& instant_access(const thread_state& me, access_kind kind,
                                                                    const origin& from) {
    warp_state& warp = *me.warp;
    uint64_t hash = from.where.line;
    for (const void* caller : from.callers) hash = 31 * hash + reinterpret_cast<uintptr_t>(caller);
    counted<access>& recent = warp.recent[hash * 0x9E3779B97F4A7C15 >> 58];
    if (!recent || recent->time != me.clock.now() || recent->kind != kind || recent->from != from) {
        recent = begin_access(me, kind);
        recent->from = from;
        recent->time = me.clock.now();
    }
    warp.has_open_accesses |= kind == access_kind::ordinary;
    return recent;
}

/// A plain store is checked before it happens, so its value is compared later: before the next write, or the next turn.
KITTENS_SIM_COLD void compare_rewrites(launch_state& launch) {
    for (pending_rewrite& write : launch.rewrites) {
        for (uint32_t bytes = write.earlier.bytes & write.later.bytes; bytes != 0; bytes &= bytes - 1) {
            const int byte = __builtin_ctz(bytes);
            if (write.chunk[byte] == write.before[byte]) continue;
            write.later.bytes = 1 << byte;
            report_different_values({*write.writer, write.owner, write.chunk, write.earlier, write.later});
        }
    }
    launch.rewrites.clear();
}
inline void finish_writes(launch_state& launch) {
    if (!launch.rewrites.empty()) compare_rewrites(launch);
}

KITTENS_SIM_COLD void land_stores(cluster_state& cluster) {
    for (size_t index = cluster.transfers.size(); index-- > 0;) {
        if (cluster.transfers[index].is_store) land_transfer(cluster, index);
    }
}

/// Applies one access to chunk after chunk of shared memory, which `owner` has, or else of global memory.
class access_checker {
public:
    /// `me` is one of the `lanes`, and what it knows stands for all of them.
    access_checker(const thread_state& me, const counted<access>& done, uint32_t lanes, effect what,
                   const block_state* owner)
        : me_(me), launch_(*me.launch), done_(done), lanes_(lanes), what_(what), owner_(owner) {
        if (!modifies(what)) return;
        finish_writes(launch_);
        me.last_read = {};
        if (!done->is_asynchronous()) finish_loads(me);
    }

    [[gnu::always_inline]] void visit(history& past, const unsigned char* chunk, uint16_t bytes = whole_chunk) const {
        if (bytes != whole_chunk || past.has_one_owner()) {
            update(past, chunk, bytes);
            return;
        }
        // A thread's knowledge only grows, so a check that this access has passed once need not be made again.
        const uint64_t hash = (past.identity() + 3 * done_.identity() + lanes_) * 0x9E3779B97F4A7C15;
        transition& known = launch_.transitions[hash >> 54];
        const touch& through = known.through;
        if (known.from == past && through.by == done_ && through.lanes == lanes_ && through.what == what_) {
            past = known.to;
        } else {
            update_and_remember(past, chunk, known);
        }
    }

    /// Calls `visit(address of a chunk, its bytes)` for a range.
    template <class Visit>
    static void for_each_chunk(uintptr_t start, size_t bytes, Visit&& visit) {
        for (const uintptr_t end = start + bytes; start < end;) {
            const uintptr_t first = start % chunk_bytes, count = std::min<uintptr_t>(end - start, chunk_bytes - first);
            visit(start - first, static_cast<uint16_t>(((1u << count) - 1) << first));
            start += count;
        }
    }

    /// Any overlap with a launch that may still be running counts, unless both only read.
    [[gnu::noinline]] void check_against_launch(const std::vector<touch>& past, const unsigned char* chunk,
                                                uint16_t bytes, size_t age) const {
        for (const touch& earlier : past) {
            if ((earlier.bytes & bytes) == 0 || !(modifies(earlier.what) || modifies(what_))) continue;
            report_early_access(conflict_with(earlier, chunk, bytes), age);
        }
    }

private:
    /// How many touches of one effect a chunk keeps, so that what everyone reads stays cheap.
    uint32_t most_touches() const { return owner_ != nullptr ? 160 : 32; }

    [[gnu::noinline]] void update_and_remember(history& past, const unsigned char* chunk, transition& known) const {
        known = {past, {}, {}};
        const size_t rewrites = launch_.rewrites.size();
        const uintptr_t from = past.identity();
        update(past, chunk, whole_chunk);
        // A rewrite's check depends on the values, and `update` may have used this place in the cache.
        if (launch_.rewrites.size() != rewrites || known.from.identity() != from) return;
        known.to = past;
        known.through = {done_, lanes_, whole_chunk, what_};
    }

    [[gnu::noinline]] void update(history& past, const unsigned char* chunk, uint16_t bytes) const {
        const uint16_t rewritten = past && what_ == effect::write ? find_rewritten(*past, chunk, bytes) : 0;
        if (past) check(*past, chunk, bytes & ~rewritten);
        if (past && what_ == effect::write && bytes == whole_chunk && rewritten == 0) {
            past = {};  // which lets chunks with different pasts share their history again
            visit(past, chunk);
            return;
        }
        if (rewritten != 0) enter(past.edit(), effect::rewrite, rewritten);
        if (rewritten != bytes) enter(past.edit(), what_, bytes & ~rewritten);
    }

    /// Threads often store one value in one place. Gives the bytes that unordered stores have written before.
    uint16_t find_rewritten(const std::vector<touch>& past, const unsigned char* chunk, uint16_t bytes) const {
        const auto stores = [](const access& done) {
            return !done.is_asynchronous() || done.kind == access_kind::tma_store;
        };
        if (!stores(*done_)) return 0;
        uint16_t rewritten = 0;
        for (const touch& earlier : past) {
            const uint16_t common = earlier.bytes & bytes & ~rewritten;
            if (common == 0 || earlier.what < effect::rewrite || !stores(*earlier.by)) continue;
            if (lanes_unknown(earlier, &times::visible, me_, lanes_) == 0) continue;
            expect_same_value(earlier, chunk, common);
            rewritten |= common;
        }
        return rewritten;
    }

    [[gnu::noinline]] void expect_same_value(const touch& earlier, const unsigned char* chunk, uint16_t bytes) const {
        if (earlier.by->is_asynchronous()) {
            for (cluster_state& cluster : launch_.resident) land_stores(cluster);
        }
        launch_.rewrites.push_back({&me_, owner_, chunk, earlier, {done_, lanes_, bytes, what_}, {}});
        for (uint32_t left = bytes; left != 0; left &= left - 1) {
            launch_.rewrites.back().before[__builtin_ctz(left)] = chunk[__builtin_ctz(left)];
        }
    }

    void check(const std::vector<touch>& past, const unsigned char* chunk, uint16_t bytes) const {
        for (const touch& earlier : past) {
            if (!modifies(earlier.what) && !modifies(what_)) break;
            if ((earlier.bytes & bytes) == 0 || !conflicts_with(earlier.what)) continue;
            if (!is_behind(earlier)) report_unless_rewritten(past, earlier, chunk, bytes);
            if (can_overtake(earlier)) report_overtaken_load(conflict_with(earlier, chunk, bytes));
        }
    }

    bool conflicts_with(effect earlier) const {
        if (is_atomic(earlier) && is_atomic(what_)) return false;
        return modifies(what_) || (modifies(earlier) && earlier != effect::rewrite);
    }

    /// TMA overwrites shared memory where it lies, so no cache can hide an earlier write from it.
    milestone order_needed(const touch& earlier) const {
        const bool refills = owner_ != nullptr && done_->kind == access_kind::tma_load;
        return modifies(earlier.what) && !refills ? &times::visible : &times::ended;
    }

    uint32_t lanes_unordered(const touch& earlier) const {
        const uint32_t lanes = lanes_unknown(earlier, order_needed(earlier), me_, lanes_);
        if (!done_->uses_async_proxy() || earlier.by->uses_async_proxy() || !modifies(earlier.what)) return lanes;
        const milestone fenced = fenced_in(owner_ != nullptr ? memory_space::shared : memory_space::global);
        return lanes | lanes_unknown(earlier, fenced, me_, lanes_);
    }

    /// A thread often reads many elements that one copy has written.
    bool is_behind(const touch& earlier) const {
        const bool is_plain_read = what_ == effect::read && done_->kind == access_kind::ordinary;
        if (is_plain_read && earlier.by == me_.last_seen_copy) return true;
        if (lanes_unordered(earlier) != 0) return false;
        if (is_plain_read && earlier.by->is_asynchronous()) me_.last_seen_copy = earlier.by;
        return true;
    }

    /// The library asks for a fence after the load of a tile, and after any load from a ring.
    bool can_overtake(const touch& earlier) const {
        if (done_->kind != access_kind::tma_load || owner_ == nullptr || earlier.what != effect::read) return false;
        const access& load = *earlier.by;
        return load.finished && (load.loads_tile || refills_a_ring(*done_)) &&
               !has_happened(load.by, *load.finished, me_);
    }

    /// A reader needs only one of several stores of the same value to be behind it.
    [[gnu::cold, gnu::noinline]] void report_unless_rewritten(const std::vector<touch>& past, const touch& earlier,
                                                              const unsigned char* chunk, uint16_t bytes) const {
        bool was_written = false;
        for (const touch& other : past) {
            was_written |= modifies(other.what);
            const bool stands_in = other.what == effect::rewrite && earlier.what == effect::write && !modifies(what_);
            if (stands_in && lanes_unordered(other) != other.lanes) bytes &= ~other.bytes;
        }
        if ((earlier.bytes & bytes) == 0) return;
        const conflict found = conflict_with(earlier, chunk, bytes);
        if (lanes_unknown(earlier, order_needed(earlier), me_, lanes_) == 0) report_missing_fence(found);
        report_race(found, was_written);
    }

    conflict conflict_with(const touch& earlier, const unsigned char* chunk, uint16_t bytes) const {
        launch_.reported = {done_, lanes_, bytes, what_};
        return {me_, owner_, chunk, earlier, launch_.reported};
    }

    /// Adds the touch, and drops those that it makes needless: whatever conflicts with them would conflict with it.
    [[gnu::noinline]] void add_touch(std::vector<touch>& past, effect what, uint16_t bytes) const {
        const milestone stage = modifies(what) ? &times::visible : &times::ended;
        for (touch& older : past) {
            if (what == effect::write) {
                if (older.by == done_ && older.what == what && older.lanes == lanes_) bytes |= older.bytes;
                older.bytes &= ~bytes;
            } else if (older.what == what && older.by != done_ && (older.bytes & ~bytes) == 0) {
                older.lanes = lanes_unknown_in_warp(older, stage, me_, lanes_);
            }
        }
        std::erase_if(past, [](const touch& older) { return older.bytes == 0 || older.lanes == 0; });
        const auto is_alike = [&](const touch& older) { return older.what == what; };
        if (past.size() >= most_touches() && std::count_if(past.begin(), past.end(), is_alike) >= most_touches()) {
            past.erase(std::find_if(past.begin(), past.end(), is_alike));
        }
        if (past.capacity() == 0) past.reserve(4);
        const auto is_change = [](const touch& older) { return modifies(older.what); };
        const auto place = modifies(what) ? std::partition_point(past.begin(), past.end(), is_change) : past.end();
        past.insert(place, {done_, lanes_, bytes, what});
    }

    /// The lanes of a warp mostly follow each other, and then share a touch.
    [[gnu::always_inline]] void enter(std::vector<touch>& past, effect what, uint16_t bytes) const {
        for (auto older = past.rbegin(); older != past.rend() && what != effect::write; ++older) {
            if (older->by != done_ || older->what != what || older->bytes != bytes) continue;
            older->lanes |= lanes_;
            return;
        }
        add_touch(past, what, bytes);
    }

    const thread_state& me_;
    launch_state& launch_;
    const counted<access>& done_;
    uint32_t lanes_;
    effect what_;
    const block_state* owner_;
};

}  // namespace kittens::detail::sim

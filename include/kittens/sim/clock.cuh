// Vector clocks, which tell whether synchronisation orders two accesses, whichever way the seed happened to run them.
#pragma once

#include <kittens/sim/counted.cuh>

#include <algorithm>
#include <vector>

namespace kittens::detail::sim {

/// Whatever has a time of its own. A thread's advances as it signals; a warp's stands for all of its lanes; an
/// mbarrier's is the number of rounds that have ended.
struct agent {
    uint32_t block = 0;  // in the order of admission
    uint32_t number = 0;

    static agent of_thread(uint32_t block, int warp, int lane) { return {block, 33u * warp + lane}; }
    static agent of_warp(uint32_t block, int warp) { return of_thread(block, warp, 32); }
    static agent of_mbarrier(uint32_t block, size_t index) { return {block, 33 * 32 + static_cast<uint32_t>(index)}; }
    bool operator==(const agent&) const = default;
};

inline constexpr uint32_t never = UINT32_MAX;

struct moment {
    agent of;
    uint32_t time = never;
};

/// Up to what time an agent's accesses are known to have passed each milestone.
struct times {
    uint32_t ended = 0;                             // so what they read may be overwritten
    uint32_t visible = 0;                           // what they wrote has been released and acquired
    uint32_t fenced_shared = 0, fenced_global = 0;  // and a proxy fence has shown it to TMA and WGMMA too

    bool operator==(const times&) const = default;
    times joined(const times& other) const {
        return {std::max(ended, other.ended), std::max(visible, other.visible),
                std::max(fenced_shared, other.fenced_shared), std::max(fenced_global, other.fenced_global)};
    }
    bool covers(const times& other) const { return joined(other) == *this; }
};

using milestone = uint32_t times::*;

struct block_range {
    uint32_t first = 0, count = UINT32_MAX;
    bool holds(uint32_t block) const { return block - first < count; }
};

/// A page for each block that it has heard from. Copies share their pages until they change, so that the lanes of a
/// warp have one clock between them, and what is known of other blocks costs little to pass around.
class vector_clock {
public:
    bool follows_prior_launch = false;

    /// Whether one is an unchanged copy of the other.
    bool operator==(const vector_clock&) const = default;

    times of(agent who) const {
        if (!pages_) return {};
        const auto page = find(*pages_, who.block);
        if (page == pages_->end() || page->key != who.block) return {};
        const auto entry = find(*page->entries, who.number);
        return entry != page->entries->end() && entry->key == who.number ? entry->known : times{};
    }
    bool has_passed(milestone stage, moment when) const {
        return when.time != never && of(when.of).*stage >= when.time;
    }
    bool has_heard_from(uint32_t block) const { return pages_ && holds(*pages_, block); }

    [[gnu::noinline]] void raise(agent who, const times& known) {
        if (of(who).covers(known)) return;
        times& mine = find_or_add(find_or_add(pages_.edit(), who.block).entries.edit(), who.number).known;
        mine = mine.joined(known);
    }

    [[gnu::noinline]] void join(const vector_clock& other) {
        follows_prior_launch |= other.follows_prior_launch;
        if (!pages_) pages_ = other.pages_;
        if (!other.pages_ || other.pages_ == pages_) return;
        for (const page& theirs : *other.pages_) {
            const auto mine = find(*pages_, theirs.key);
            const bool is_new = mine == pages_->end() || mine->key != theirs.key;
            if (!is_new && mine->entries == theirs.entries) continue;
            if (is_new || covers(*theirs.entries, *mine->entries)) {
                find_or_add(pages_.edit(), theirs.key) = theirs;
            } else if (!covers(*mine->entries, *theirs.entries)) {
                merge(find_or_add(pages_.edit(), theirs.key).entries.edit(), *theirs.entries);
            }
        }
    }

    /// Brings all that is visible of these blocks to the milestone `fenced`.
    [[gnu::noinline]] void fence(milestone fenced, block_range blocks) {
        const auto is_fenced = [&](const entry& each) { return each.known.*fenced >= each.known.visible; };
        for (size_t index = 0; pages_ && index < pages_->size(); ++index) {
            const page& old = (*pages_)[index];
            if (!blocks.holds(old.key) || std::all_of(old.entries->begin(), old.entries->end(), is_fenced)) continue;
            for (entry& each : pages_.edit()[index].entries.edit()) {
                each.known.*fenced = std::max(each.known.*fenced, each.known.visible);
            }
        }
    }

    /// What a signal within a cluster passes on if it has no release at that scope: an order, and no writes.
    [[gnu::noinline]] vector_clock without_writes(block_range cluster) const {
        vector_clock result;
        result.follows_prior_launch = follows_prior_launch;
        for (size_t index = 0; pages_ && index < pages_->size(); ++index) {
            if (!cluster.holds((*pages_)[index].key)) continue;
            for (entry& each : result.pages_.edit().emplace_back((*pages_)[index]).entries.edit()) {
                each.known.visible = each.known.fenced_global = 0;
            }
        }
        return result;
    }

private:
    // Both kinds of list are sorted by key.
    struct entry {
        uint32_t key;  // an agent's number
        times known;
    };
    struct page {
        uint32_t key;  // a block
        counted<std::vector<entry>> entries;
    };

    template <class Item>
    static typename std::vector<Item>::iterator find(std::vector<Item>& items, uint32_t key) {
        return std::partition_point(items.begin(), items.end(), [&](const Item& item) { return item.key < key; });
    }
    template <class Item>
    static bool holds(std::vector<Item>& items, uint32_t key) {
        const auto found = find(items, key);
        return found != items.end() && found->key == key;
    }
    template <class Item>
    static Item& find_or_add(std::vector<Item>& items, uint32_t key) {
        const auto found = find(items, key);
        return found != items.end() && found->key == key ? *found : *items.insert(found, {key, {}});
    }

    static bool covers(const std::vector<entry>& more, const std::vector<entry>& less) {
        auto mine = more.begin();
        for (const entry& theirs : less) {
            while (mine != more.end() && mine->key < theirs.key) ++mine;
            if (mine == more.end() || mine->key != theirs.key || !mine->known.covers(theirs.known)) return false;
        }
        return true;
    }

    static void merge(std::vector<entry>& into, const std::vector<entry>& other) {
        auto mine = into.begin();
        for (const entry& theirs : other) {
            while (mine != into.end() && mine->key < theirs.key) ++mine;
            if (mine == into.end() || mine->key != theirs.key) mine = into.insert(mine, theirs);
            mine->known = mine->known.joined(theirs.known);
        }
    }

    counted<std::vector<page>> pages_;
};

}  // namespace kittens::detail::sim

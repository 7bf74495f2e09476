// The ledger's rules. Each event applies itself to the counts of a barrier that needs `needed` arrivals a round.
#pragma once

#include <kittens/check/records.cuh>

namespace kittens::detail::check {

/// Moves on from a closed round. False if that round's bytes may still be on their way.
KITTENS_DEVICE bool begin_next_round(tally& counts, int needed) {
    if (!counts.is_closed(needed)) return true;
    if (counts.expected != 0 && counts.seen == 0) return false;
    tally next{};
    next.parity = counts.parity ^ 1;
    next.previous_seen = counts.seen;
    next.generation = counts.generation;
    counts = next;
    return true;
}

KITTENS_DEVICE int capped(int bytes) { return bytes < tally::max_bytes ? bytes : tally::max_bytes; }

struct arrival {
    int expected_bytes;

    KITTENS_DEVICE fault apply(tally& counts, int needed) const {
        if (!begin_next_round(counts, needed) || static_cast<int>(counts.arrived) == needed)
            return fault::extra_arrival;
        counts.arrived = counts.arrived + 1;
        counts.expected = capped(counts.expected + expected_bytes);
        if (static_cast<int>(counts.arrived) < needed) return fault::none;
        if (counts.issued > counts.expected) return fault::extra_bytes;
        return counts.previous_seen != 0 ? fault::none : fault::unseen_round;
    }
};

struct issued_copy {
    int bytes;

    KITTENS_DEVICE fault apply(tally& counts, int needed) const {
        begin_next_round(counts, needed);
        counts.issued = capped(counts.issued + bytes);
        const bool too_many = static_cast<int>(counts.arrived) == needed && counts.issued > counts.expected;
        return too_many ? fault::extra_bytes : fault::none;
    }
};

struct finished_wait {
    int parity;
    bool is_retry = false;

    KITTENS_DEVICE fault apply(tally& counts, int needed) {
        const bool is_current = static_cast<int>(counts.parity) == parity, is_closed = counts.is_closed(needed);
        // By a retry, another lane may have seen the round and gone on to close the next.
        if (!is_current && is_closed && !is_retry) return fault::wrong_phase;
        is_retry = true;
        if (!is_current) counts.previous_seen = 1;
        if (is_current && is_closed) counts.seen = 1;
        return fault::none;
    }
};

/// A warp at a hardware barrier, which opens once `warps` have come.
struct warp_arrival {
    int warps;
    int parity = 0;  // of the round that it joined

    KITTENS_DEVICE fault apply(tally& counts, int /*needed*/) {
        parity = counts.parity;
        const bool opens = static_cast<int>(counts.arrived) + 1 >= warps;
        counts.arrived = opens ? 0 : counts.arrived + 1;
        counts.parity = parity ^ (opens ? 1 : 0);
        return fault::none;
    }
};

}  // namespace kittens::detail::check

// The memory of a checked build: a ledger on the device, and a report in mapped host memory, which survives a trap.
#pragma once

#include <kittens/base/types.cuh>
#include <kittens/check/labels.cuh>

namespace kittens::detail::check {

/// What has been promised to an mbarrier's current round. It fits one word, so that it changes atomically.
struct tally {
    static constexpr int max_arrivals = (1 << 12) - 1;
    static constexpr int max_bytes = (1 << 20) - 1;

    uint64_t arrived : 12;
    uint64_t expected : 20;
    uint64_t issued : 20;
    uint64_t parity : 1;
    uint64_t seen : 1;           // a wait for this round has returned
    uint64_t previous_seen : 1;  // or one for the round before
    uint64_t generation : 9;     // of the entry's owners

    /// Whether the round will end with nothing more.
    KITTENS_HOST_DEVICE bool is_closed(int needed) const {
        return static_cast<int>(arrived) == needed && issued == expected;
    }
};

/// One mbarrier's page of the ledger.
struct ledger_entry {
    uint64_t key;  // from the top: the block, the barrier's address, and the arrivals that a round needs
    uint64_t counts;
    barrier_label label;
    site expected_at;
    int expected_by;
};

struct block_ledger {
    static constexpr int entry_count = 128;

    uint64_t block_with_roles;
    uint64_t exits;
    ledger_entry entries[entry_count];
};

/// Blocks share this out by number and never give it back. One that loses its part to a newer one goes on unaudited.
struct ledger {
    static constexpr int block_count = 2048;

    uint64_t reporting_cluster;
    uint64_t warp_has_reported[max_cluster_warps];
    block_ledger blocks[block_count];
};

enum class fault {
    none,
    stall,
    extra_arrival,
    unseen_round,
    extra_bytes,
    wrong_phase,
    no_such_peer,
    peer_gone,
    early_exit,
    leftover_release,
    unmet
};

/// The host cannot follow a device pointer after a trap, so text is copied.
struct copied_site {
    char file[64];
    int line;
};

/// What one warp has to say.
struct finding {
    fault kind;  // written last
    grid_index block;
    int warp;
    bool has_roles;
    copied_site where;
    char name[48];  // of the barrier, or of the value
    char rule[128];
    int64_t value;  // that breaks the rule, or a peer's rank, or a wait's parity or warps

    int needed;  // 0 if the ledger has no page for the barrier
    barrier_use use;
    int stage;
    tally counts;
    copied_site expected_at;
    int expected_by;
};

struct report {
    finding findings[max_cluster_warps];
};

/// What a launch tells its kernel.
struct context {
    static constexpr uint64_t default_wait_limit = 2'000'000'000;

    ledger* book;
    report* out;
    uint64_t wait_limit;  // in nanoseconds
};

}  // namespace kittens::detail::check

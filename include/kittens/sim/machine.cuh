// The state of a simulated launch: threads in warps in blocks in the clusters that are resident.
#pragma once

#include <kittens/sim/fiber.cuh>
#include <kittens/sim/in_flight.cuh>
#include <kittens/sim/released_word.cuh>

#include <bitset>
#include <list>
#include <optional>

/// Keeps the simulator's larger functions out of their callers, which would otherwise compile slowly.
#define KITTENS_SIM_CALL [[gnu::noinline]] inline
#define KITTENS_SIM_COLD [[gnu::cold, gnu::noinline]] inline

// runtime.cpp exports only the names that have these marks.
#ifndef KITTENS_SIM_EXPORTED
#define KITTENS_SIM_EXPORTED
#endif
#define KITTENS_SIM_ENTRY KITTENS_SIM_EXPORTED KITTENS_SIM_CALL

namespace kittens::detail::sim {

struct warp_state;
struct block_state;
struct launch_state;
class cluster_resources;

struct mbarrier_state {
    block_state* block = nullptr;
    agent self;
    check::barrier_label label{"", check::barrier_use::semaphore, 0};
    touch construction;
    bool construction_is_fenced = false;
    std::bitset<check::max_cluster_warps> users;  // that are known to come after the construction

    int needed = 0;
    uint32_t round = 0;
    int arrived = 0, expected = 0, issued = 0;
    int copies_in_flight = 0;
    std::bitset<check::max_cluster_warps> arrivers, previous_arrivers;
    deed last_arrival, last_expect, last_copy;
    std::vector<thread_state*> waiters;

    /// What any waiter learns, and what one at cluster scope learns besides.
    struct lessons {
        vector_clock for_all, from_peers;
    } gathering, released;
};

struct named_barrier_state {
    struct arrival : deed {
        uint32_t time;
    };

    int needed = 0;  // in threads, or 0 for all that have not exited
    std::vector<arrival> arrivals, previous_arrivals;
    uint32_t waiters = 0, previous_waiters = 0;
    vector_clock gathering;
};

/// What the lanes of a warp may assume of each other's earlier accesses after a collective.
enum class lane_order { none, ended, visible };

/// An instruction that a warp's lanes execute together.
struct collective {
    const char* name;
    bool needs_every_lane;
    lane_order order;
    bool uses_registers;           // which may hold what was loaded
    bool (*execute)(warp_state&);  // returns whether the lanes may go on
};

/// One lane's part in a collective.
struct lane_operands {
    uint32_t value, selector, result;
    const uint32_t* source;
    void* target;
    number_type types[2];
};

/// All that a thread knows. Its own warp is kept out of the vector clock, which thus changes seldom.
struct thread_clock {
    vector_clock others;
    times of_warp, of_self{1, 1};

    uint32_t now() const { return of_self.ended; }
    void move_to(uint32_t time) { of_self.ended = of_self.visible = time; }
};

/// A thread's atomic reads of a word since the launch last made progress.
struct polling {
    origin from;
    const void* word = nullptr;
    int64_t value = 0;
    std::optional<int> awaited_count;
    uint64_t progress = 0;
    int tries = 0;
};

/// A thread's last ordinary read.
struct repeated_read {
    const void* pointer = nullptr;
    size_t bytes = 0;
    uint32_t time = 0, repeats = 0;
};

enum class waiting_for { nothing, lanes, named_barrier, cluster_barrier, mbarrier, mbarrier_briefly, time, memory };

/// All that starts afresh when a fiber takes up another thread.
struct thread_life {
    launch_state* launch = nullptr;
    block_state* block = nullptr;
    warp_state* warp = nullptr;
    int index = 0;
    site where{};
    lane_operands operands{};
    thread_clock clock;

    waiting_for waits = waiting_for::nothing;
    int awaited = 0;  // a named barrier's id, or an index into the cluster's mbarriers
    uint32_t cluster_arrivals = 0;
    uint32_t products_issued = 0, product_groups = 0, store_groups = 0;

    counted<access> latest_copy;
    std::vector<grouped_access> store_reads, store_writes;
    std::vector<small_copy> small_copies;
    std::vector<counted<access>> small_copy_accesses;

    mutable counted<lane_time> unfinished_loads;  // those that it was the first of its warp to make
    mutable repeated_read last_read;
    mutable counted<access> last_seen_copy;  // a cache

    polling polls;
    std::optional<int> announced_count;
    vector_clock at_release_fence, for_acquire_fence;

    int lane() const { return index & 31; }
    uint32_t lane_bit() const { return 1u << lane(); }
};

struct thread_state : thread_life {
    fiber context;
};

/// The last change that a lane made to its clock. The warp's other lanes are about to make the same.
struct clock_change {
    vector_clock before, operand, after;
};

struct warp_state {
    block_state* block = nullptr;
    thread_state* lanes[32] = {};
    actor who;
    int index_in_cluster = 0;

    uint32_t alive = ~0u, runnable = ~0u, yielded = 0, converged = 0;  // sets of lanes
    const collective* converging_on = nullptr;

    uint32_t latest_time = 1;        // of any lane
    bool has_open_accesses = false;  // since its lanes last met
    clock_change last_join, last_fence[2];
    counted<access> recent[64];
    site last_early_wait{};  // a wait that named the round before one that it had not seen end
    agent last_early_wait_on;

    uint32_t products_retired = 0;
    std::vector<product> products;
    std::vector<accumulator> accumulators;

    int index() const { return who.warp; }
    thread_state& first_lane() const { return *lanes[__builtin_ctz(alive)]; }
};

struct block_state {
    cluster_state* cluster = nullptr;
    grid_index index;
    int rank = 0;
    warp_state* warps = nullptr;
    int warp_count = 0, live_warps = 0;

    unsigned char* memory = nullptr;
    uint32_t bytes = 0;
    std::vector<history> shadow;
    std::vector<int> mbarrier_index;  // for each 8 bytes: 1 more than an index into the cluster's mbarriers, or 0
    std::vector<touch> traffic;       // what must be over before the block exits

    named_barrier_state named_barriers[16];
    bool has_waited_for_prior = false, allows_dependents_early = false;
};

struct cluster_state {
    launch_state* launch = nullptr;
    cluster_resources* resources = nullptr;
    block_range serials;
    std::vector<block_state> blocks;
    std::vector<warp_state> warps;
    std::vector<mbarrier_state> mbarriers;
    std::vector<transfer> transfers;
    std::vector<thread_state*> pollers;

    int live_threads = 0, arrived_threads = 0;
    uint32_t barrier_round = 0;
    vector_clock gathering, released;

    uint32_t landing_odds = 1, preemption_odds = 1;
    uint64_t nanoseconds = 0;  // passes only while every thread waits
    int idle_steps = 0;        // of time, since a warp last executed a collective or a round ended

    int size() const { return static_cast<int>(blocks.size()); }
};

/// SplitMix64, so that a seed means the same everywhere.
struct random_numbers {
    uint64_t state;

    uint64_t next() {
        uint64_t bits = state += 0x9E3779B97F4A7C15;
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
        return (bits ^ bits >> 27) * 0x94D049BB133111EB;
    }
    uint32_t below(size_t bound) { return static_cast<uint32_t>((next() >> 32) * bound >> 32); }
    bool one_in(uint32_t odds) { return below(odds) == 0; }
};

/// A whole chunk's history before and after an access that has passed its checks there.
struct transition {
    history from, to;
    touch through;
};

/// A write whose bytes must turn out to be those that an unordered write left there.
struct pending_rewrite {
    const thread_state* writer;
    const block_state* owner;
    const unsigned char* chunk;
    touch earlier, later;
    unsigned char before[chunk_bytes];
};

struct launch_state : launch_request {
    check::report_text& report;
    uint64_t serial = 0;
    uint32_t cycles = 0;
    bool lacks_memory = false;
    fiber host{};
    void (*thread_main)() = nullptr;

    uint64_t clusters = 0, admitted = 0;
    uint64_t next_cluster = 0, cluster_stride = 1;
    std::list<cluster_state> resident{};
    std::list<cluster_state>::iterator turn{};

    random_numbers random{};
    uint32_t switching_odds = 1;
    bool switches_next = false, lanes_descend = false;
    uint64_t progress = 0;  // counts what could end a spin, or shows that a loop is more than one

    global_shadow shadow{};
    std::unordered_map<const void*, released_word> released_words{};
    std::vector<transition> transitions = std::vector<transition>(1024);  // a cache
    std::vector<pending_rewrite> rewrites{};
    touch reported{};  // kept here, as a report abandons its stack

    std::vector<global_shadow> unfinished_launches{};  // newest last
    bool has_waited_for_prior = false, holds_dependents_back = false;
};

/// The simulated thread that this host thread is running.
KITTENS_SIM_EXPORTED inline thread_local thread_state* running = nullptr;
/// In all host threads. It is quicker to read than `running`.
KITTENS_SIM_EXPORTED inline int launches_running = 0;

inline cluster_state& running_cluster() { return *running->block->cluster; }

KITTENS_SIM_CALL void land_transfer(cluster_state& cluster, size_t index) {
    std::swap(cluster.transfers[index], cluster.transfers.back());
    cluster.transfers.back().land(cluster, cluster.transfers.back());
    cluster.transfers.pop_back();
}

}  // namespace kittens::detail::sim

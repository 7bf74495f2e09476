// The state of a simulated launch: threads in warps in blocks in a cluster, and the work that they have in flight.
#pragma once

#include <kittens/check/wording.cuh>
#include <kittens/sim/clock.cuh>
#include <kittens/sim/fiber.cuh>

#include <bitset>

/// Keeps the simulator's larger functions out of kernels, which would otherwise compile slowly.
#define KITTENS_SIM_CALL [[gnu::noinline]] inline
#define KITTENS_SIM_COLD [[gnu::cold, gnu::noinline]] inline

namespace kittens::detail::sim {

struct thread_state;
struct warp_state;
struct block_state;
struct cluster_state;
struct launch_state;

/// An index into the cluster's accesses; 0 is none.
using access_id = uint32_t;

enum class access_kind : uint8_t { read, write, remote_arrival, wgmma_read, tma_read, tma_write, cp_async_write };

/// Some use of shared memory. It is over for whoever has seen either of its moments.
struct access {
    site where;
    const warp_state* by;
    access_kind kind;
    moment in_warp, on_barrier;
};

/// An access to some of a chunk's 16 bytes, with a bit for each.
struct touch {
    access_id id;
    uint16_t bytes;
};

struct chunk_history {
    touch write;
    uint64_t readers;  // a bit for each row of block_state::reads that holds a read since then
};

/// A warp and the place in the source where it did something.
struct deed {
    const warp_state* by = nullptr;
    site where{};
};

struct mbarrier_state {
    block_state* block = nullptr;
    uint32_t agent = 0;
    check::barrier_label label{"", check::barrier_use::semaphore, 0};
    int needed = 0;
    uint32_t round = 0;
    int arrived = 0, expected = 0, issued = 0;
    int copies_in_flight = 0;
    std::bitset<check::max_cluster_warps> arrivers, previous_arrivers;
    deed last_arrival, last_expect, last_copy;
    vector_clock gathering, released;
    std::vector<thread_state*> waiters;
};

struct named_barrier_state {
    int needed = 0, arrived = 0;  // in threads; `needed` is 0 for all that have not exited
    uint32_t arrivers = 0, waiters = 0;
    vector_clock gathering;
};

struct small_copy {
    unsigned char* target;
    const void* source;
    int bytes, source_bytes;
};

/// A copy that has been issued and has not finished.
struct transfer {
    void (*land)(cluster_state&, transfer&) = nullptr;
    const thread_state* issuer = nullptr;
    int barrier = 0;     // of a load: an index into the cluster's mbarriers
    uint32_t group = 0;  // of a store: its issuer's bulk group
    bool is_store = false, adds = false;
    unsigned char* shared = nullptr;
    unsigned char* other = nullptr;  // the far end of a copy without a tensor map
    int bytes = 0;
    const void* map = nullptr;
    int corner[5] = {};
    uint32_t address = 0;
    std::vector<unsigned char> payload;  // what a store has read
    std::vector<small_copy> small_copies;
};

/// The element type of a matrix operand.
struct number_format {
    const float* values;  // indexed by the element's bits
    int bytes;
};

/// The sixteen rows that a warp holds of one column.
struct matrix_column {
    alignas(16) float rows[16];
};

/// Registers that WGMMAs in flight are writing. Their values are here meanwhile.
struct accumulator {
    float* registers[32] = {};
    int users = 0;
    site where{};
    std::vector<matrix_column> columns;
};

struct wgmma_operands {
    int cols;
    number_format a_format, b_format;
    bool a_mn_major, b_mn_major, accumulate;
    uint64_t a, b;
};

/// One warp's quarter of a WGMMA in flight.
struct product {
    wgmma_operands operands;
    site where;
    uint32_t group;
    access_id reads;
    int accumulator_index;
    bool first_user;
    int lanes;
    const uint32_t* a_registers[32];  // null if a is in shared memory
    uint32_t a_words[32][4];
};

/// An instruction that a warp's lanes execute together.
struct collective {
    const char* name;
    bool needs_every_lane;
    bool (*execute)(warp_state&);  // returns whether the lanes may go on
};

/// One lane's part in a collective.
struct lane_operands {
    uint32_t value, selector, result;
    const uint32_t* source;
    void* target;
    number_format formats[2];
};

enum class waiting_for { nothing, lanes, named_barrier, cluster_barrier, mbarrier, mbarrier_briefly, time };

struct thread_state {
    fiber context;
    warp_state* warp = nullptr;
    block_state* block = nullptr;
    int index = 0;
    site where{};
    lane_operands operands{};

    waiting_for waits = waiting_for::nothing;
    int awaited = 0;  // a named barrier's id, or an index into the cluster's mbarriers
    uint32_t cluster_arrivals = 0;

    uint32_t products_issued = 0, product_groups = 0, store_groups = 0;
    std::vector<std::pair<uint32_t, access_id>> store_reads;  // with their bulk groups
    std::vector<small_copy> small_copies;
    std::vector<access_id> small_copy_writes;

    int lane() const { return index & 31; }
};

struct warp_state {
    block_state* block = nullptr;
    thread_state* lanes[32] = {};
    int index = 0;  // in the block
    uint32_t agent = 0;
    check::role role = check::role::none;

    uint32_t alive = ~0u, runnable = ~0u, yielded = 0, converged = 0;  // sets of lanes
    const collective* converging_on = nullptr;

    vector_clock clock;
    access_id recent[8] = {};
    deed last_early_wait;  // a wait that named the round before one that it had not seen end
    uint32_t last_early_wait_agent = 0;

    uint32_t products_retired = 0;
    std::vector<product> products;
    std::vector<accumulator> accumulators;

    moment now() const { return {agent, clock.time_of(agent)}; }
    /// Makes what follows distinguishable from what a signal or a fence has just covered.
    void tick() { clock.advance_to({agent, clock.time_of(agent) + 1}); }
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
    chunk_history* history = nullptr;
    touch* reads = nullptr;  // a row of chunks for each warp, and one for all other blocks
    uint32_t chunks = 0;
    std::vector<access_id> traffic;  // what must be over before the block exits

    named_barrier_state named_barriers[16];
};

struct cluster_state {
    launch_state* launch = nullptr;
    block_state blocks[8];
    int size = 0;
    std::vector<warp_state> warps;
    std::vector<mbarrier_state> mbarriers;
    std::vector<int> mbarrier_index;  // for each 8 bytes of each block; 1 more than the index, or 0
    std::vector<access> accesses;
    std::vector<transfer> transfers;

    int live_threads = 0, arrived_threads = 0;
    uint32_t barrier_round = 0;
    vector_clock gathering, released;
};

/// SplitMix64, so that a seed means the same everywhere.
struct random_numbers {
    uint64_t state;

    uint32_t below(size_t bound) {
        uint64_t bits = state += 0x9E3779B97F4A7C15;
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
        return static_cast<uint32_t>((bits >> 32) * bound >> 32);
    }
    bool one_in(uint32_t odds) { return below(odds) == 0; }
};

struct launch_state {
    void (*body)(const void*) = nullptr;
    const void* kernel = nullptr;
    grid_index grid;
    uint64_t serial = 0;

    uint64_t seed = 0;
    random_numbers random{};
    uint32_t landing_odds = 1, preemption_odds = 1;
    bool lanes_descend = false;
    uint64_t nanoseconds = 0;  // passes only while every thread waits
    int idle_steps = 0;        // of time, since a warp last executed a collective or a round ended

    fiber host;
    check::report_text report;
};

/// The simulated thread that this host thread is running.
inline thread_local thread_state* running = nullptr;

inline cluster_state& running_cluster() { return *running->block->cluster; }
inline launch_state& running_launch() { return *running_cluster().launch; }

}  // namespace kittens::detail::sim

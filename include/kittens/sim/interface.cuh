// All that kernels' code sees of the simulator. engine.cuh defines it: in the same translation unit, or with
// KITTENS_SIM_HOOKS in runtime.cpp, where the compiler does not instrument it.
#pragma once

#include <kittens/check/wording.cuh>

#include <cuda.h>

namespace kittens::detail::sim {

// grid.cuh and streams.cuh

struct launch_request {
    void (*body)(const void* kernel);
    const void* kernel;
    size_t kernel_bytes;
    grid_index grid;
    int warps, cluster_size;
    uint32_t shared_bytes;
    const void* stream;
    bool dependent;
    uint64_t seed;
    int free_sms;
    bool ignores_hooks, ignores_global_memory;
};

/// Runs the body in every thread, until the end or the first report. False if the host lacks the memory.
bool run_grid(const launch_request& request, check::report_text& report);
void synchronize_stream(const void* stream);
void wait_for_prior_grid();
void launch_dependents();

// identity.cuh

[[gnu::const]] int thread_index();
int block_threads();
grid_index block_index();
grid_index grid_size();
int cluster_rank();
int cluster_size();
uint64_t grid_serial();
uint64_t nanoseconds();
uint32_t cycles();
void set_site(site where);
void set_role(check::role role);

// report.cuh and scheduler.cuh

[[noreturn]] void report_unmet(site where, const char* name, int64_t value, const char* rule);
[[noreturn]] void report_trap();
void nap();

// warp_exchange.cuh and barriers.cuh

bool elect();
uint32_t shuffle(uint32_t value, int from_lane);
bool vote_any(bool value);
void sync_warp();
void load_matrices(uint32_t* words, uint32_t address, int count, bool transposed);
void store_matrices(uint32_t address, const uint32_t* words, int count, bool transposed);
uint32_t transpose_matrix(uint32_t word);

/// `threads` is 0 for the whole block.
void use_named_barrier(int id, int threads, bool waits);
void arrive_on_cluster_barrier(bool publishes);
void wait_on_cluster_barrier();

// shared_memory.cuh and global_memory.cuh

enum class reach { own_block, cluster };
enum class memory_space { shared, global };

void* shared_base();
uint32_t address_of(const void* pointer);
uint32_t address_in_rank(uint32_t address, int rank);
void load_shared(void* value, uint32_t address, uint32_t bytes, uint32_t alignment);
/// The same for a word, which is quicker.
uint32_t load_shared_word(uint32_t address, reach scope);
void store_shared(uint32_t address, const void* value, uint32_t bytes, uint32_t alignment, reach scope);
void fence_proxies(memory_space space);

/// Comes just before a plain load or store, which the caller then makes itself.
void before_plain_access(const void* pointer, size_t bytes, bool writes);

// atomics.cuh

enum class atomic_op {
    load,
    store,
    exchange,
    compare_and_swap,
    add,
    add_float,
    max_int,
    bit_and,
    bit_or,
    bit_xor,
    nand
};

/// Returns the old value. `order` is one of the compiler's __ATOMIC_ constants.
uint64_t atomic(atomic_op op, const void* target, int bytes, int order, uint64_t operand = 0, uint64_t expected = 0);
void announce_count_test(int least);

// mbarriers.cuh

void initialise_mbarrier(uint32_t address, int arrivals);
void label_mbarrier(uint32_t address, check::barrier_label label);
void fence_mbarrier_init();
void arrive_on_mbarrier(uint32_t address, int bytes, int count);
void arrive_on_remote_mbarrier(uint32_t address, int bytes, bool publishes);
/// A brief wait gives up, returning false, when nothing else can run.
bool wait_on_mbarrier(uint32_t address, int parity, reach writers, bool is_brief);

// transfers.cuh and tensor_map.cuh

enum class store_progress { source_read, target_written };

void check_box(const CUtensorMap* map, int rows, int row_bytes, int swizzle_bytes);
void start_tensor_load(uint32_t address, const CUtensorMap* map, int rank, const int* corner, uint32_t barrier);
void start_multicast(uint32_t address, const CUtensorMap* map, int rank, const int* corner, uint32_t barrier,
                     uint32_t blocks);
void start_tensor_store(const CUtensorMap* map, int rank, const int* corner, uint32_t address, bool adds);
void prefetch_tensor(const CUtensorMap* map, int rank, const int* corner);
void start_bulk_load(uint32_t address, const void* source, int bytes, uint32_t barrier);
void start_bulk_store(void* target, uint32_t address, int bytes, bool adds);
void start_copy_to_remote(uint32_t remote, uint32_t address, int bytes, uint32_t barrier);
void commit_stores();
/// Brings all but the thread's newest `pending` groups of stores this far.
void wait_for_stores(uint32_t pending, store_progress progress);

// small_copies.cuh

void start_small_copy(uint32_t address, const void* source, int bytes, int source_bytes);
void arrive_after_small_copies(uint32_t barrier);
void wait_for_small_copies();

// mma.cuh and wgmma.cuh

enum class number_type { bf16, fp16, e4m3, e5m2 };

template <class T>
inline constexpr number_type number_type_of = std::is_same_v<T, bf16>   ? number_type::bf16
                                              : std::is_same_v<T, fp16> ? number_type::fp16
                                              : std::is_same_v<T, e4m3> ? number_type::e4m3
                                                                        : number_type::e5m2;

struct wgmma_form {
    int cols;
    number_type a_type, b_type;
    bool a_mn_major, b_mn_major;
};

void multiply_in_warp(float* d, const uint32_t* a, uint32_t b_low, uint32_t b_high, number_type a_type,
                      number_type b_type);
/// `a_registers` is null if a is in shared memory.
void issue_wgmma(const wgmma_form& form, float* registers, const uint32_t* a_registers, uint64_t a, uint64_t b,
                 bool accumulate);
void commit_products();
uint32_t product_groups();
/// Checks that `newer` groups have been committed since there were `started`.
void check_product_wait(uint32_t started, int newer);
void wait_for_products(uint32_t pending);

/// What an accumulator's registers hold in flight: a signalling NaN, so that any arithmetic on them changes it.
inline constexpr uint32_t in_flight_bits = 0x7FA17F11;

inline bool comes_from_accumulator_in_flight(float value) {
    constexpr uint32_t quiet_and_sign = 0x80400000;
    return (bit_cast<uint32_t>(value) & ~quiet_and_sign) == in_flight_bits;
}
[[noreturn]] void report_early_accumulator_read();

}  // namespace kittens::detail::sim

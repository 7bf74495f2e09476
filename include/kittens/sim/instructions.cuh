// The functions of ptx/, on the simulator. Their contracts are documented there.
#pragma once

#include <kittens/sim/arithmetic.cuh>
#include <kittens/sim/barriers.cuh>
#include <kittens/sim/settings.cuh>
#include <kittens/sim/transfers.cuh>
#include <kittens/sim/wgmma.cuh>

namespace kittens::detail::ptx {

// thread.cuh

inline int thread_index() { return sim::running->index; }
inline int block_threads() { return 32 * sim::running->block->warp_count; }
inline grid_index block_index() { return sim::running->block->index; }
inline grid_index grid_size() { return sim::running_launch().grid; }
inline int cluster_rank() { return sim::running->block->rank; }
inline int cluster_size() { return sim::running_cluster().size; }

inline bool elect() { return sim::exchange(sim::election) != 0; }
inline uint32_t shuffle(uint32_t value, int from_lane) { return sim::exchange(sim::shuffle, value, from_lane); }
inline float shuffle_xor(float value, int lane_mask) {
    return bit_cast<float>(shuffle(bit_cast<uint32_t>(value), thread_index() ^ lane_mask));
}
inline bool vote_any(bool value) { return sim::exchange(sim::vote, value ? 1 : 0) != 0; }
inline void sync_warp() { sim::converge(sim::warp_sync); }
inline void sync_block() { sim::use_named_barrier(sim::bar_sync, 0, 0); }

inline void barrier_sync(int id, int threads) { sim::use_named_barrier(sim::bar_sync, id, threads); }
inline void barrier_arrive(int id, int threads) { sim::use_named_barrier(sim::bar_arrive, id, threads); }

inline void cluster_arrive() { sim::arrive_on_cluster_barrier(); }
inline void cluster_arrive_relaxed() { sim::arrive_on_cluster_barrier(); }
inline void cluster_wait() { sim::wait_on_cluster_barrier(); }

template <int Registers>
void grow_registers() {}
template <int Registers>
void shrink_registers() {}

inline int opaque(int value) { return value; }
inline void schedule_fence() {}

// A launch has ended before the next begins.
inline void wait_for_prior_grid() {}
inline void launch_dependents() {}

// memory.cuh

inline void* shared_base() { return sim::running->block->memory; }
inline uint32_t shared_address(const void* pointer) { return sim::address_of(pointer); }

template <class T>
T load_shared(uint32_t address) {
    T value;
    memcpy(static_cast<void*>(&value),
           sim::use_shared(*sim::running, sim::access_kind::read, address, sizeof(T), alignof(T)), sizeof(T));
    return value;
}
template <class T>
void store_shared(uint32_t address, const T& value) {
    memcpy(sim::use_shared(*sim::running, sim::access_kind::write, address, sizeof(T), alignof(T)), &value, sizeof(T));
}

inline uint32_t map_to_rank(uint32_t address, int rank) { return sim::address_in_rank(address, rank); }
inline uint32_t load_cluster(uint32_t address) {
    uint32_t word = 0;
    memcpy(&word, sim::use_shared(*sim::running, sim::access_kind::read, address, 4, 4, sim::reach::cluster), 4);
    return word;
}
inline void store_cluster(uint32_t address, uint32_t word) {
    memcpy(sim::use_shared(*sim::running, sim::access_kind::write, address, 4, 4, sim::reach::cluster), &word, 4);
}

template <int Count, bool Transpose>
void load_matrices(uint32_t* words, uint32_t address) {
    sim::exchange(sim::ldmatrix, address, 2 * Count + int{Transpose}, nullptr, words);
}
template <int Count, bool Transpose>
void store_matrices(uint32_t address, const uint32_t* words) {
    sim::exchange(sim::stmatrix, address, 2 * Count + int{Transpose}, words);
}
inline uint32_t transpose_matrix(uint32_t word) { return sim::exchange(sim::movmatrix, word); }

template <int Bytes, bool ThroughL1>
void copy_async(uint32_t address, const void* source, int source_bytes) {
    sim::start_small_copy(address, source, Bytes, source_bytes);
}
inline void copy_async_wait_all() { sim::wait_for_small_copies(); }
inline void fence_async_proxy() { sim::fence_proxies(); }

template <class T>
T atomic_add(T* target, T value) {
    sim::yield();
    return sim::add_atomically<T, std::conditional_t<std::is_integral_v<T>, uint32_t, T>>(target, value);
}
inline void atomic_max(float* target, float value) {
    sim::yield();
    float old = 0;
    __atomic_load(target, &old, __ATOMIC_RELAXED);
    while (bit_cast<int>(old) < bit_cast<int>(value) &&
           !__atomic_compare_exchange(target, &old, &value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
}
template <class Word>
Word load_acquire(const Word* source) {
    sim::yield();
    return __atomic_load_n(source, __ATOMIC_ACQUIRE);
}
inline void add_release(int* target, int value) { atomic_add(target, value); }

inline uint64_t load_relaxed(const uint64_t* source) {
    sim::yield();
    return __atomic_load_n(source, __ATOMIC_RELAXED);
}
inline void store_relaxed(uint64_t* target, uint64_t value) { __atomic_store_n(target, value, __ATOMIC_RELAXED); }
inline uint64_t compare_and_swap_relaxed(uint64_t* target, uint64_t expected, uint64_t desired) {
    sim::yield();
    __atomic_compare_exchange_n(target, &expected, desired, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
}
inline uint64_t add_acquire_release(uint64_t* target, uint64_t value) {
    sim::yield();
    return __atomic_fetch_add(target, value, __ATOMIC_ACQ_REL);
}

// mbarrier.cuh

inline void mbarrier_init(uint32_t barrier, int arrivals) { sim::initialise_mbarrier(barrier, arrivals); }
inline void fence_mbarrier_init() {}

inline void mbarrier_arrive(uint32_t barrier, int count = 1) {
    sim::arrive_on_mbarrier(barrier, 0, sim::reach::own_block, count);
}
inline void mbarrier_arrive_expect(uint32_t barrier, int bytes) {
    sim::arrive_on_mbarrier(barrier, bytes, sim::reach::own_block);
}
template <bool PublishWrites>
void mbarrier_arrive_remote(uint32_t remote) {
    sim::arrive_on_mbarrier(remote, 0, sim::reach::cluster);
}
inline void mbarrier_arrive_expect_remote(uint32_t remote, int bytes) {
    sim::arrive_on_mbarrier(remote, bytes, sim::reach::cluster);
}
inline void mbarrier_arrive_after_copies(uint32_t barrier) {
    sim::attach_small_copies(barrier);
    mbarrier_arrive(barrier);
}

template <bool FromCluster>
bool mbarrier_try_wait(uint32_t barrier, int parity) {
    return sim::wait_on_mbarrier(barrier, parity, sim::waiting_for::mbarrier_briefly);
}
template <bool FromCluster>
void mbarrier_wait(uint32_t barrier, int parity) {
    sim::wait_on_mbarrier(barrier, parity, sim::waiting_for::mbarrier);
}

// tma.cuh

template <int Rank>
void tensor_load(uint32_t address, const CUtensorMap* map, const int (&at)[5], uint32_t barrier, cache_hint /*hint*/) {
    sim::start_tensor_load(address, map, Rank, at, barrier);
}
template <int Rank>
void tensor_load_multicast(uint32_t address, const CUtensorMap* map, const int (&at)[5], uint32_t barrier,
                           uint16_t ranks, cache_hint /*hint*/) {
    sim::start_multicast(address, map, Rank, at, barrier, ranks);
}
template <int Rank>
void tensor_store(const CUtensorMap* map, const int (&at)[5], uint32_t address, cache_hint /*hint*/) {
    sim::start_tensor_store(map, Rank, at, address, false);
}
template <int Rank>
void tensor_reduce_add(const CUtensorMap* map, const int (&at)[5], uint32_t address, cache_hint /*hint*/) {
    sim::start_tensor_store(map, Rank, at, address, true);
}
template <int Rank>
void tensor_prefetch(const CUtensorMap* map, const int (&at)[5]) {
    sim::checked_tensor(map, Rank, at, sim::box_direction::load);
}
inline void prefetch_descriptor(const CUtensorMap* /*map*/) {}

inline void bulk_load(uint32_t address, const void* source, int bytes, uint32_t barrier) {
    sim::start_bulk_load(address, source, bytes, barrier);
}
inline void bulk_store(void* target, uint32_t address, int bytes) { sim::start_bulk_store(target, address, bytes); }
inline void bulk_reduce_add(float* target, uint32_t address, int bytes) {
    sim::start_bulk_store(target, address, bytes, true);
}
inline void bulk_copy_to_remote(uint32_t remote, uint32_t address, int bytes, uint32_t remote_barrier) {
    sim::start_copy_to_remote(remote, address, bytes, remote_barrier);
}

inline void bulk_commit() { ++sim::running->store_groups; }
template <int Pending>
void bulk_wait_read() {
    sim::wait_for_stores(Pending, sim::store_progress::source_read);
}
template <int Pending>
void bulk_wait() {
    sim::wait_for_stores(Pending, sim::store_progress::target_written);
}

// mma.cuh

template <class A, class B>
[[gnu::noinline]] void mma_sync(float* d, const uint32_t* a, uint32_t b_low, uint32_t b_high) {
    sim::running->operands.formats[0] = sim::format_of<A>();
    sim::running->operands.formats[1] = sim::format_of<B>();
    sim::exchange(sim::mma_sync, b_low, b_high, a, d);
}

// wgmma.cuh

inline void wgmma_fence() {}
inline void wgmma_commit() { ++sim::running->product_groups; }
template <int Pending>
void wgmma_wait() {
    sim::exchange(sim::wgmma_wait, Pending);
}

inline void pin(const float& /*value*/) {}
inline void pin(const uint32_t& /*value*/) {}

template <int N>
struct wgmma {
    static_assert(N % 8 == 0 && N >= 8 && N <= 256);

    template <class A, class B, bool AMnMajor, bool BMnMajor>
    [[gnu::noinline]] static void from_shared(float* d, uint64_t a, uint64_t b, bool accumulate) {
        sim::issue_wgmma({N, sim::format_of<A>(), sim::format_of<B>(), AMnMajor, BMnMajor, accumulate, a, b}, d,
                         nullptr);
    }
    template <class A, class B, bool BMnMajor>
    [[gnu::noinline]] static void from_registers(float* d, const uint32_t* a, uint64_t b, bool accumulate) {
        sim::issue_wgmma({N, sim::format_of<A>(), sim::format_of<B>(), false, BMnMajor, accumulate, 0, b}, d, a);
    }
};

}  // namespace kittens::detail::ptx

// The functions of ptx/, on the simulator. Their contracts are documented there.
#pragma once

#include <kittens/sim/arithmetic.cuh>
#include <kittens/sim/interface.cuh>
#include <kittens/sim/packed.cuh>
#include <kittens/sim/settings.cuh>

#ifndef KITTENS_SIM_HOOKS
#include <kittens/sim/engine.cuh>
#endif

// A host compiler would silently give each thread a variable of its own.
#undef __shared__
#define __shared__ \
    _Pragma("GCC error \"kittens: the simulator has no __shared__ variables; make it a member of shared\"")

namespace kittens::detail::ptx {

// thread.cuh

using sim::block_index, sim::block_threads, sim::cluster_rank, sim::cluster_size, sim::grid_size, sim::thread_index;
using sim::elect, sim::shuffle, sim::sync_warp, sim::vote_any;
using sim::launch_dependents, sim::wait_for_prior_grid;

inline float shuffle_xor(float value, int lane_mask) {
    return bit_cast<float>(shuffle(bit_cast<uint32_t>(value), thread_index() ^ lane_mask));
}
inline void sync_block() { sim::use_named_barrier(0, 0, true); }

inline void barrier_sync(int id, int threads) { sim::use_named_barrier(id, threads, true); }
inline void barrier_arrive(int id, int threads) { sim::use_named_barrier(id, threads, false); }

inline void cluster_arrive() { sim::arrive_on_cluster_barrier(true); }
inline void cluster_arrive_relaxed() { sim::arrive_on_cluster_barrier(false); }
inline void cluster_wait() { sim::wait_on_cluster_barrier(); }

template <int Registers>
void grow_registers() {}
template <int Registers>
void shrink_registers() {}

inline int opaque(int value) { return value; }
inline void schedule_fence() {}

// memory.cuh

using sim::shared_base, sim::transpose_matrix;

inline uint32_t shared_address(const void* pointer) { return sim::address_of(pointer); }

template <class T>
T load_shared(uint32_t address) {
    if constexpr (sizeof(T) <= 4 && alignof(T) >= 4) {
        return bit_cast<T>(sim::load_shared_word(address, sim::reach::own_block));
    } else {
        T value;
        sim::load_shared(&value, address, sizeof(T), alignof(T));
        return value;
    }
}
template <class T>
void store_shared(uint32_t address, const T& value) {
    const T copy = value;  // so that the hooks see the read
    sim::store_shared(address, &copy, sizeof(T), alignof(T), sim::reach::own_block);
}

inline uint32_t map_to_rank(uint32_t address, int rank) { return sim::address_in_rank(address, rank); }
inline uint32_t load_cluster(uint32_t address) { return sim::load_shared_word(address, sim::reach::cluster); }
inline void store_cluster(uint32_t address, uint32_t word) {
    sim::store_shared(address, &word, 4, 4, sim::reach::cluster);
}

template <int Count, bool Transpose>
void load_matrices(uint32_t* words, uint32_t address) {
    sim::load_matrices(words, address, Count, Transpose);
}
template <int Count, bool Transpose>
void store_matrices(uint32_t address, const uint32_t* words) {
    sim::store_matrices(address, words, Count, Transpose);
}

template <int Bytes, bool ThroughL1>
void copy_async(uint32_t address, const void* source, int source_bytes) {
    sim::start_small_copy(address, source, Bytes, source_bytes);
}
inline void copy_async_wait_all() { sim::wait_for_small_copies(); }
inline void fence_async_proxy() { sim::fence_proxies(sim::memory_space::shared); }

template <class T>
T atomic_add(T* target, T value) {
    constexpr auto op = std::is_integral_v<T> ? sim::atomic_op::add : sim::atomic_op::add_float;
    return bit_cast<T>(static_cast<uint32_t>(sim::atomic(op, target, 4, __ATOMIC_RELAXED, bit_cast<uint32_t>(value))));
}
inline void atomic_max(float* target, float value) {
    sim::atomic(sim::atomic_op::max_int, target, 4, __ATOMIC_RELAXED, bit_cast<uint32_t>(value));
}
template <class Word>
Word load_acquire(const Word* source) {
    const auto value = static_cast<Word>(sim::atomic(sim::atomic_op::load, source, sizeof(Word), __ATOMIC_ACQUIRE));
    sim::fence_proxies(sim::memory_space::global);
    return value;
}
inline void add_release(int* target, int value) {
    sim::fence_proxies(sim::memory_space::global);
    sim::atomic(sim::atomic_op::add, target, 4, __ATOMIC_RELEASE, value);
}

inline uint64_t load_relaxed(const uint64_t* source) {
    return sim::atomic(sim::atomic_op::load, source, 8, __ATOMIC_RELAXED);
}
inline void store_relaxed(uint64_t* target, uint64_t value) {
    sim::atomic(sim::atomic_op::store, target, 8, __ATOMIC_RELAXED, value);
}
inline uint64_t compare_and_swap_relaxed(uint64_t* target, uint64_t expected, uint64_t desired) {
    return sim::atomic(sim::atomic_op::compare_and_swap, target, 8, __ATOMIC_RELAXED, desired, expected);
}
inline uint64_t add_acquire_release(uint64_t* target, uint64_t value) {
    sim::fence_proxies(sim::memory_space::global);
    const uint64_t old = sim::atomic(sim::atomic_op::add, target, 8, __ATOMIC_ACQ_REL, value);
    sim::fence_proxies(sim::memory_space::global);
    return old;
}

// mbarrier.cuh

using sim::fence_mbarrier_init;

inline void mbarrier_init(uint32_t barrier, int arrivals) { sim::initialise_mbarrier(barrier, arrivals); }

inline void mbarrier_arrive(uint32_t barrier, int count = 1) { sim::arrive_on_mbarrier(barrier, 0, count); }
inline void mbarrier_arrive_expect(uint32_t barrier, int bytes) { sim::arrive_on_mbarrier(barrier, bytes, 1); }
template <bool PublishWrites>
void mbarrier_arrive_remote(uint32_t remote) {
    sim::arrive_on_remote_mbarrier(remote, 0, PublishWrites);
}
inline void mbarrier_arrive_expect_remote(uint32_t remote, int bytes) {
    sim::arrive_on_remote_mbarrier(remote, bytes, true);
}
inline void mbarrier_arrive_after_copies(uint32_t barrier) { sim::arrive_after_small_copies(barrier); }

template <bool FromCluster>
bool mbarrier_try_wait(uint32_t barrier, int parity) {
    return sim::wait_on_mbarrier(barrier, parity, FromCluster ? sim::reach::cluster : sim::reach::own_block, true);
}
template <bool FromCluster>
void mbarrier_wait(uint32_t barrier, int parity) {
    sim::wait_on_mbarrier(barrier, parity, FromCluster ? sim::reach::cluster : sim::reach::own_block, false);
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
    sim::prefetch_tensor(map, Rank, at);
}
inline void prefetch_descriptor(const CUtensorMap* /*map*/) {}

inline void bulk_load(uint32_t address, const void* source, int bytes, uint32_t barrier) {
    sim::start_bulk_load(address, source, bytes, barrier);
}
inline void bulk_load(uint32_t address, const void* source, int bytes, uint32_t barrier, cache_hint /*hint*/) {
    bulk_load(address, source, bytes, barrier);
}
inline void bulk_prefetch(const void* /*source*/, int /*bytes*/) {}
inline void bulk_store(void* target, uint32_t address, int bytes) {
    sim::start_bulk_store(target, address, bytes, false);
}
inline void bulk_reduce_add(float* target, uint32_t address, int bytes) {
    sim::start_bulk_store(target, address, bytes, true);
}
inline void bulk_copy_to_remote(uint32_t remote, uint32_t address, int bytes, uint32_t remote_barrier) {
    sim::start_copy_to_remote(remote, address, bytes, remote_barrier);
}

inline void bulk_commit() { sim::commit_stores(); }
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
void mma_sync(float* d, const uint32_t* a, uint32_t b_low, uint32_t b_high) {
    sim::multiply_in_warp(d, a, b_low, b_high, sim::number_type_of<A>, sim::number_type_of<B>);
}

// wgmma.cuh

inline void wgmma_fence() {}
inline void wgmma_commit() { sim::commit_products(); }
template <int Pending>
void wgmma_wait() {
    sim::wait_for_products(Pending);
}

inline void pin(const float& /*value*/) {}
inline void pin(const uint32_t& /*value*/) {}

template <int N>
struct wgmma {
    static_assert(N % 8 == 0 && N >= 8 && N <= 256);

    template <class A, class B, bool AMnMajor, bool BMnMajor>
    static constexpr sim::wgmma_form form{N, sim::number_type_of<A>, sim::number_type_of<B>, AMnMajor, BMnMajor};

    template <class A, class B, bool AMnMajor, bool BMnMajor>
    static void from_shared(float* d, uint64_t a, uint64_t b, bool accumulate) {
        sim::issue_wgmma(form<A, B, AMnMajor, BMnMajor>, d, nullptr, a, b, accumulate);
    }
    template <class A, class B, bool BMnMajor>
    static void from_registers(float* d, const uint32_t* a, uint64_t b, bool accumulate) {
        sim::issue_wgmma(form<A, B, false, BMnMajor>, d, a, 0, b, accumulate);
    }
};

}  // namespace kittens::detail::ptx

// Shared memory, local and remote, and cp.async. Addresses are 32-bit offsets into the shared window.
#pragma once

#include <kittens/base/types.cuh>

namespace kittens::detail::ptx {

/// The block's dynamic shared memory.
KITTENS_DEVICE void* shared_base() {
    extern __shared__ __align__(1024) unsigned char kittens_shared[];
    return kittens_shared;
}

KITTENS_DEVICE uint32_t shared_address(const void* pointer) {
    return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

template <class T>
KITTENS_DEVICE T load_shared(uint32_t address) {
    return *static_cast<const T*>(__cvta_shared_to_generic(address));
}
template <class T>
KITTENS_DEVICE void store_shared(uint32_t address, const T& value) {
    *static_cast<T*>(__cvta_shared_to_generic(address)) = value;
}

/// The same place in the shared memory of the cluster's block `rank`.
KITTENS_DEVICE uint32_t map_to_rank(uint32_t address, int rank) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
    return address;
}
KITTENS_DEVICE uint32_t load_cluster(uint32_t address) {
    uint32_t word;
    asm volatile("ld.shared::cluster.b32 %0, [%1];" : "=r"(word) : "r"(address) : "memory");
    return word;
}
KITTENS_DEVICE void store_cluster(uint32_t address, uint32_t word) {
    asm volatile("st.shared::cluster.b32 [%0], %1;" ::"r"(address), "r"(word) : "memory");
}

template <bool Transpose>
struct matrix_order {
    static constexpr char text[] = "";
};
template <>
struct matrix_order<true> {
    static constexpr char text[] = ".trans";
};

/// Loads Count (2 or 4) 8x8 matrices of 16-bit elements. Lane 8i + r gives the address of matrix i's row r.
template <int Count, bool Transpose>
KITTENS_DEVICE void load_matrices(uint32_t* words, uint32_t address) {
    if constexpr (Count == 4) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4%5.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                     : "r"(address), "C"(matrix_order<Transpose>::text)
                     : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x2%3.shared.b16 {%0, %1}, [%2];"
                     : "=r"(words[0]), "=r"(words[1])
                     : "r"(address), "C"(matrix_order<Transpose>::text)
                     : "memory");
    }
}

template <int Count, bool Transpose>
KITTENS_DEVICE void store_matrices(uint32_t address, const uint32_t* words) {
    if constexpr (Count == 4) {
        asm volatile("stmatrix.sync.aligned.m8n8.x4%5.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address), "r"(words[0]),
                     "r"(words[1]), "r"(words[2]), "r"(words[3]), "C"(matrix_order<Transpose>::text)
                     : "memory");
    } else {
        asm volatile("stmatrix.sync.aligned.m8n8.x2%3.shared.b16 [%0], {%1, %2};" ::"r"(address), "r"(words[0]),
                     "r"(words[1]), "C"(matrix_order<Transpose>::text)
                     : "memory");
    }
}

/// Transposes an 8x8 matrix of 16-bit elements that is spread over the warp.
KITTENS_DEVICE uint32_t transpose_matrix(uint32_t word) {
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(word));
    return word;
}

/// Starts to copy Bytes (4 or 16), of which only the first `source_bytes` are read and the rest are zero.
template <int Bytes, bool ThroughL1>
KITTENS_DEVICE void copy_async(uint32_t address, const void* source, int source_bytes) {
    const size_t from = __cvta_generic_to_global(source);
    if constexpr (!ThroughL1) {
        static_assert(Bytes == 16);
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(source_bytes)
                     : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(address), "l"(from), "r"(source_bytes),
                     "n"(Bytes)
                     : "memory");
    }
}
KITTENS_DEVICE void copy_async_wait_all() { asm volatile("cp.async.wait_all;" ::: "memory"); }

/// Orders this thread's ordinary shared-memory accesses before later ones by TMA and WGMMA.
KITTENS_DEVICE void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

template <class T>
KITTENS_DEVICE T atomic_add(T* target, T value) {
    return atomicAdd(target, value);
}
/// Floats that are not negative are ordered as their bits are.
KITTENS_DEVICE void atomic_max(float* target, float value) {
    atomicMax(reinterpret_cast<int*>(target), bit_cast<int>(value));
}

/// Both order TMA's accesses to global memory too.
KITTENS_DEVICE int load_acquire(const int* source) {
    int value;
    asm volatile("ld.acquire.gpu.global.s32 %0, [%1]; fence.proxy.async.global;"
                 : "=r"(value)
                 : "l"(__cvta_generic_to_global(source))
                 : "memory");
    return value;
}
KITTENS_DEVICE uint64_t load_acquire(const uint64_t* source) {
    uint64_t value;
    asm volatile("ld.acquire.gpu.global.u64 %0, [%1]; fence.proxy.async.global;"
                 : "=l"(value)
                 : "l"(__cvta_generic_to_global(source))
                 : "memory");
    return value;
}
KITTENS_DEVICE void add_release(int* target, int value) {
    asm volatile("fence.proxy.async.global; red.release.gpu.global.add.s32 [%0], %1;"
                 :
                 : "l"(__cvta_generic_to_global(target)), "r"(value)
                 : "memory");
}

/// Atomic on the whole GPU, but they order no other access.
KITTENS_DEVICE uint64_t load_relaxed(const uint64_t* source) {
    uint64_t value;
    asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
                 : "=l"(value)
                 : "l"(__cvta_generic_to_global(source))
                 : "memory");
    return value;
}
KITTENS_DEVICE void store_relaxed(uint64_t* target, uint64_t value) {
    asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(target)), "l"(value) : "memory");
}
KITTENS_DEVICE uint64_t compare_and_swap_relaxed(uint64_t* target, uint64_t expected, uint64_t desired) {
    return atomicCAS(reinterpret_cast<unsigned long long*>(target), expected, desired);
}

/// Returns the old value. It orders TMA's accesses to global memory too.
KITTENS_DEVICE uint64_t add_acquire_release(uint64_t* target, uint64_t value) {
    asm volatile("fence.proxy.async.global; atom.acq_rel.gpu.global.add.u64 %0, [%1], %0; fence.proxy.async.global;"
                 : "+l"(value)
                 : "l"(__cvta_generic_to_global(target))
                 : "memory");
    return value;
}

}  // namespace kittens::detail::ptx

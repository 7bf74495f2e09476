// Build requirements, and the qualifiers that let one source compile for the GPU and for the simulator.
#pragma once

#if __cplusplus < 202002L
#error "kittens needs C++20: compile with -std=c++20"
#endif
#if defined(__CUDA_ARCH__) && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
#error "kittens needs Hopper's sm_90a target and no other: compile with -gencode arch=compute_90a,code=sm_90a"
#endif
#if defined(KITTENS_CHECKED) && defined(KITTENS_RACECHECK)
#error "kittens: define KITTENS_CHECKED or KITTENS_RACECHECK, not both"
#endif

#ifdef __CUDACC_RTC__
#include <kittens/base/nvrtc.cuh>
#else
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>
#endif

#ifdef __CUDACC__
#define KITTENS_DEVICE __device__ __forceinline__
#define KITTENS_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define KITTENS_SIMULATED 1
#define KITTENS_DEVICE inline
#define KITTENS_HOST_DEVICE inline
#endif

#ifdef __CUDA_ARCH__
#define KITTENS_UNROLL _Pragma("unroll")
#define KITTENS_ROLLED _Pragma("unroll 1")
#else
#define KITTENS_UNROLL
#define KITTENS_ROLLED
#endif

namespace kittens {

/// The most shared memory that one block can have on Hopper.
inline constexpr int max_shared_bytes = 227 * 1024;

namespace detail {

/// Racecheck orders a thread's accesses only by its own mbarrier arrivals, and by hardware barriers that it waits at.
/// In a build for it, every thread arrives where one would have spoken for its warp, and the relay always waits.
#ifdef KITTENS_RACECHECK
inline constexpr bool for_racecheck = true;
#else
inline constexpr bool for_racecheck = false;
#endif

}  // namespace detail

}  // namespace kittens

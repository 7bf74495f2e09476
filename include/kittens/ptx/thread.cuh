// Who a thread is, and how threads meet.
#pragma once

#include <kittens/base/types.cuh>

namespace kittens::detail::ptx {

KITTENS_DEVICE int thread_index() { return static_cast<int>(threadIdx.x); }
KITTENS_DEVICE int block_threads() { return static_cast<int>(blockDim.x); }
KITTENS_DEVICE grid_index block_index() { return {int(blockIdx.x), int(blockIdx.y), int(blockIdx.z)}; }
KITTENS_DEVICE grid_index grid_size() { return {int(gridDim.x), int(gridDim.y), int(gridDim.z)}; }
KITTENS_DEVICE int cluster_rank() { return static_cast<int>(__clusterRelativeBlockRank()); }
KITTENS_DEVICE int cluster_size() { return static_cast<int>(__clusterSizeInBlocks()); }

/// True in one lane of the warp, the same one every time.
KITTENS_DEVICE bool elect() {
    uint32_t elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected != 0;
}

KITTENS_DEVICE uint32_t shuffle(uint32_t value, int from_lane) { return __shfl_sync(~0u, value, from_lane); }
KITTENS_DEVICE float shuffle_xor(float value, int lane_mask) { return __shfl_xor_sync(~0u, value, lane_mask); }
KITTENS_DEVICE bool vote_any(bool value) { return __any_sync(~0u, value); }
KITTENS_DEVICE void sync_warp() { __syncwarp(); }
KITTENS_DEVICE void sync_block() { __syncthreads(); }

KITTENS_DEVICE void barrier_sync(int id, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}
KITTENS_DEVICE void barrier_arrive(int id, int threads) {
    asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

KITTENS_DEVICE void cluster_arrive() { asm volatile("barrier.cluster.arrive;" ::: "memory"); }
KITTENS_DEVICE void cluster_arrive_relaxed() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
KITTENS_DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

template <int Registers>
KITTENS_DEVICE void grow_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}
template <int Registers>
KITTENS_DEVICE void shrink_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}

/// The same value, of whose bits the optimiser knows nothing.
KITTENS_DEVICE int opaque(int value) {
    asm("" : "+r"(value));
    return value;
}

/// A one-cycle event for the performance monitor, which ptxas moves no instruction across.
KITTENS_DEVICE void schedule_fence() { asm volatile("pmevent 0;" ::: "memory"); }

KITTENS_DEVICE void wait_for_prior_grid() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
KITTENS_DEVICE void launch_dependents() { asm volatile("griddepcontrol.launch_dependents;"); }

}  // namespace kittens::detail::ptx

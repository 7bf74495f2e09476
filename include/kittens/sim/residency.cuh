// Which clusters are on the GPU: their admission, their threads and memory, and their retirement.
#pragma once

#include <kittens/sim/machine.cuh>

#include <cstdlib>
#include <numeric>

namespace kittens::detail::sim {

/// The fibers and shared memory of one resident cluster.
class cluster_resources {
public:
    /// A block's memory lies between unused margins, so that a pointer which strays from it is still recognised.
    static constexpr size_t margin_bytes = size_t{128} << 10, block_bytes = size_t{512} << 10;

    bool is_in_use = false;

    cluster_resources() = default;
    cluster_resources(const cluster_resources&) = delete;
    cluster_resources& operator=(const cluster_resources&) = delete;
    ~cluster_resources() {
        for (const thread_state* thread : threads_) delete thread;
        free(memory_);
    }

    [[gnu::cold]] bool reserve(size_t threads, int blocks, void (*thread_main)()) {
        while (threads_.size() < threads) {
            threads_.push_back(new thread_state);
            threads_.back()->context.restart(thread_main);
        }
        for (size_t index = 0; index < threads; ++index) {
            if (!threads_[index]->context.allocate_stack()) return false;
        }
        if (blocks <= blocks_) return true;
        free(memory_);
        memory_ = static_cast<unsigned char*>(aligned_alloc(1024, blocks * block_bytes));
        blocks_ = memory_ != nullptr ? blocks : 0;
        return memory_ != nullptr;
    }

    /// After a report, which leaves the fibers anywhere.
    void restart(void (*thread_main)()) {
        for (thread_state* thread : threads_) thread->context.restart(thread_main);
        is_in_use = false;
    }

    thread_state& thread(int index) { return *threads_[index]; }
    unsigned char* memory(int rank) { return memory_ + rank * block_bytes + margin_bytes; }

private:
    std::vector<thread_state*> threads_;
    unsigned char* memory_ = nullptr;
    int blocks_ = 0;
};

/// Each host thread keeps its own between launches, because making them takes system calls.
KITTENS_SIM_ENTRY std::list<cluster_resources>& resource_pool() {
    static thread_local std::list<cluster_resources> pool;
    return pool;
}

/// Each block takes a whole SM, as it may on the GPU, where that depends on its registers too.
inline size_t room_for_clusters(const launch_state& launch) {
    return std::max(launch.free_sms / launch.cluster_size, 1);
}

/// The hardware tends to start clusters in order, and promises nothing: odd seeds keep that order, and even ones do
/// not.
inline void choose_order_of_admission(launch_state& launch) {
    const auto [x, y, z] = launch.grid;
    launch.clusters = static_cast<uint64_t>(x / launch.cluster_size) * y * z;
    if (launch.seed % 2 == 1) return;
    const bool is_reversed = launch.seed % 4 == 2;
    launch.next_cluster = is_reversed ? launch.clusters - 1 : launch.random.next() % launch.clusters;
    launch.cluster_stride = is_reversed ? launch.clusters - 1 : launch.random.next() % launch.clusters;
    while (std::gcd(launch.cluster_stride, launch.clusters) != 1) ++launch.cluster_stride;
}

/// The index of the next cluster's first block.
inline grid_index take_next_cluster(launch_state& launch) {
    const uint64_t first = launch.next_cluster * launch.cluster_size, row = first / launch.grid.x;
    launch.next_cluster = (launch.next_cluster + launch.cluster_stride) % launch.clusters;
    ++launch.admitted;
    return {static_cast<int>(first % launch.grid.x), static_cast<int>(row % launch.grid.y),
            static_cast<int>(row / launch.grid.y)};
}

inline void start_warp(block_state& block, int index) {
    cluster_state& cluster = *block.cluster;
    warp_state& warp = block.warps[index];
    warp.block = &block;
    warp.who = {block.index, cluster.serials.first + block.rank, index};
    warp.index_in_cluster = block.rank * block.warp_count + index;
    for (int lane = 0; lane < 32; ++lane) {
        thread_state& thread = cluster.resources->thread(32 * warp.index_in_cluster + lane);
        static_cast<thread_life&>(thread) = {};
        thread.launch = cluster.launch;
        thread.block = &block;
        thread.warp = &warp;
        thread.index = 32 * index + lane;
        warp.lanes[lane] = &thread;
    }
}

inline void start_block(cluster_state& cluster, int rank, grid_index first) {
    const launch_state& launch = *cluster.launch;
    block_state& block = cluster.blocks[rank];
    block.cluster = &cluster;
    block.index = {first.x + rank, first.y, first.z};
    block.rank = rank;
    block.warps = &cluster.warps[rank * launch.warps];
    block.warp_count = block.live_warps = launch.warps;
    block.memory = cluster.resources->memory(rank);
    block.bytes = launch.shared_bytes;
    const size_t chunks = (block.bytes + chunk_bytes - 1) / chunk_bytes;
    memset(block.memory, 0xFF, chunks * chunk_bytes);  // NaN in every floating-point type
    block.shadow.resize(chunks);
    block.mbarrier_index.resize(2 * chunks);
    for (int index = 0; index < launch.warps; ++index) start_warp(block, index);
}

/// Starts the next cluster and gives it the turn, unless the host lacks the memory.
KITTENS_SIM_CALL void admit_cluster(launch_state& launch) {
    std::list<cluster_resources>& pool = resource_pool();
    const auto unused = std::find_if(pool.begin(), pool.end(), [](const auto& each) { return !each.is_in_use; });
    cluster_resources& resources = unused != pool.end() ? *unused : pool.emplace_back();
    const size_t warps = static_cast<size_t>(launch.warps) * launch.cluster_size;
    launch.lacks_memory = !resources.reserve(32 * warps, launch.cluster_size, launch.thread_main);
    if (launch.lacks_memory) return;
    resources.is_in_use = true;

    launch.turn = launch.resident.emplace(launch.resident.end());
    cluster_state& cluster = *launch.turn;
    cluster.launch = &launch;
    cluster.resources = &resources;
    cluster.serials = {static_cast<uint32_t>(launch.admitted * launch.cluster_size),
                       static_cast<uint32_t>(launch.cluster_size)};
    cluster.live_threads = static_cast<int>(32 * warps);
    cluster.warps.resize(warps);
    cluster.blocks.resize(launch.cluster_size);
    const grid_index first = take_next_cluster(launch);
    for (int rank = 0; rank < launch.cluster_size; ++rank) start_block(cluster, rank, first);
    // Each cluster gets its own temper: copies that land soon or very late, warps that run in step or far apart.
    cluster.landing_odds = 2u << 2 * launch.random.below(4);
    cluster.preemption_odds = 1u << 2 * launch.random.below(4);
}

/// Takes the cluster whose turn it is off the GPU, and passes the turn on.
KITTENS_SIM_CALL void retire_cluster(launch_state& launch) {
    launch.turn->resources->is_in_use = false;
    launch.turn = launch.resident.erase(launch.turn);
    ++launch.progress;
}

}  // namespace kittens::detail::sim

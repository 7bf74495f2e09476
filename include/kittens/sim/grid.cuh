// Running a grid: its clusters one after another, and the life of each thread.
#pragma once

#include <kittens/sim/barriers.cuh>
#include <kittens/sim/mbarriers.cuh>
#include <kittens/sim/settings.cuh>

namespace kittens::detail::sim {

KITTENS_SIM_COLD void check_warpgroups_agree(const block_state& block) {
    for (int index = 0; index < block.warp_count; ++index) {
        const warp_state &warp = block.warps[index], &first = block.warps[index & ~3];
        if (warp.products_retired == first.products_retired) continue;
        open_report("divergent warpgroup", block)
            .add("\n  warp %d ran %u WGMMAs and warp %d ran %u; all four warps must run each", first.index,
                 first.products_retired, warp.index, warp.products_retired);
        abandon_launch();
    }
}

/// A ring's writer has waited for every release by now, so any arrival that is left is one too many.
KITTENS_SIM_COLD void check_rings_are_drained(const block_state& block) {
    for (const mbarrier_state& barrier : block.cluster->mbarriers) {
        if (barrier.block != &block || barrier.label.use != check::barrier_use::ring_empty) continue;
        if (barrier.arrived > 0) report_extra_arrival(barrier, barrier.last_arrival, check::arrivals_left);
    }
}

KITTENS_SIM_COLD void exit_warp(const warp_state& warp) {
    block_state& block = *warp.block;
    if (!warp.products.empty()) {
        open_report("exit with traffic in flight", block);
        add_deed(block, {&warp, warp.products.back().where}, "starts a WGMMA")
            .add("\n  it exits without waiting for it");
        abandon_launch();
    }
    --block.live_warps;
    open_if_complete(block, block.named_barriers[0]);
    if (block.live_warps > 0) return;
    check_warpgroups_agree(block);
    check_traffic_is_over(block);
    check_rings_are_drained(block);
}

/// Whoever waits for all threads no longer waits for this one.
inline void exit_thread(thread_state& me) {
    warp_state& warp = *me.warp;
    cluster_state& cluster = *me.block->cluster;
    me.waits = waiting_for::nothing;
    warp.alive &= ~(1u << me.lane());
    warp.runnable &= warp.alive;
    --cluster.live_threads;
    if (me.cluster_arrivals > cluster.barrier_round) --cluster.arrived_threads;
    open_cluster_barrier_if_complete(cluster);
    if (warp.alive == 0) {
        exit_warp(warp);
    } else if (warp.converged == warp.alive) {
        execute_collective(warp);
    }
}

/// A fiber serves one thread of each cluster in turn.
[[noreturn]] inline void run_threads() {
    while (true) {
        const launch_state& launch = running_launch();
        launch.body(launch.kernel);
        exit_thread(*running);
        reschedule();
    }
}

/// The fibers and memory of a host thread, kept between launches because making them takes system calls.
class workspace {
public:
    workspace() = default;
    workspace(const workspace&) = delete;
    workspace& operator=(const workspace&) = delete;
    ~workspace() {
        for (const thread_state* thread : threads_) delete thread;
        free(memory_);
    }

    [[gnu::cold]] bool reserve(size_t threads, size_t bytes) {
        while (threads_.size() < threads) {
            threads_.push_back(new thread_state);
            threads_.back()->context.restart(run_threads);
        }
        for (size_t index = 0; index < threads; ++index) {
            if (!threads_[index]->context.allocate_stack()) return false;
        }
        if (bytes <= bytes_) return true;
        free(memory_);
        memory_ = static_cast<unsigned char*>(aligned_alloc(1024, bytes));
        bytes_ = memory_ != nullptr ? bytes : 0;
        return memory_ != nullptr;
    }

    void restart_fibers() {
        for (thread_state* thread : threads_) thread->context.restart(run_threads);
    }

    thread_state& thread(int index) { return *threads_[index]; }
    unsigned char* memory() { return memory_; }

private:
    std::vector<thread_state*> threads_;
    unsigned char* memory_ = nullptr;
    size_t bytes_ = 0;
};

struct block_shape {
    int warps, cluster_size;
    uint32_t shared_bytes;

    size_t padded_bytes() const { return (size_t{shared_bytes} + 1023) / 1024 * 1024; }
    size_t chunks() const { return padded_bytes() / 16; }
    /// A block's shared memory, its history and its reads; a multiple of 1024.
    size_t footprint() const {
        return padded_bytes() + chunks() * (sizeof(chunk_history) + (warps + 2) / 2 * 2 * sizeof(touch));
    }
};

inline void start_thread(thread_state& thread, warp_state& warp, int lane) {
    warp.lanes[lane] = &thread;
    thread.warp = &warp;
    thread.block = warp.block;
    thread.index = 32 * warp.index + lane;
    thread.where = {};
    thread.waits = waiting_for::nothing;
    thread.cluster_arrivals = thread.products_issued = thread.product_groups = thread.store_groups = 0;
    thread.store_reads.clear();
    thread.small_copies.clear();
    thread.small_copy_writes.clear();
}

inline void start_block(block_state& block, block_shape shape, workspace& space) {
    block.warp_count = block.live_warps = shape.warps;
    block.bytes = shape.shared_bytes;
    block.chunks = static_cast<uint32_t>(shape.chunks());
    block.memory = space.memory() + block.rank * shape.footprint();
    block.history = reinterpret_cast<chunk_history*>(block.memory + shape.padded_bytes());
    block.reads = reinterpret_cast<touch*>(block.history + block.chunks);
    memset(block.memory, 0xFF, shape.padded_bytes());  // NaN in every floating-point type
    memset(block.history, 0, block.chunks * sizeof(chunk_history));
    const int first_agent = block.rank * shape.warps;
    block.warps = &block.cluster->warps[first_agent];
    for (int index = 0; index < shape.warps; ++index) {
        warp_state& warp = block.warps[index];
        warp.block = &block;
        warp.index = index;
        warp.agent = first_agent + index;
        warp.clock.advance_to({warp.agent, 1});
        for (int lane = 0; lane < 32; ++lane) start_thread(space.thread(32 * (first_agent + index) + lane), warp, lane);
    }
}

KITTENS_SIM_COLD void run_cluster(launch_state& launch, grid_index first, block_shape shape, workspace& space) {
    cluster_state cluster;
    cluster.launch = &launch;
    cluster.size = shape.cluster_size;
    cluster.live_threads = 32 * shape.warps * cluster.size;
    cluster.warps = std::vector<warp_state>(static_cast<size_t>(shape.warps) * cluster.size);
    cluster.mbarrier_index = std::vector<int>(2 * shape.chunks() * cluster.size);
    cluster.accesses.push_back({});
    for (int rank = 0; rank < cluster.size; ++rank) {
        block_state& block = cluster.blocks[rank];
        block.cluster = &cluster;
        block.index = {first.x + rank, first.y, first.z};
        block.rank = rank;
        start_block(block, shape, space);
    }
    // Each cluster gets its own temper: copies that land soon or very late, warps that run in step or far apart.
    launch.landing_odds = 2u << 2 * launch.random.below(4);
    launch.preemption_odds = 1u << 2 * launch.random.below(4);
    launch.idle_steps = 0;
    running = choose_warp(cluster)->lanes[0];
    launch.host.switch_to(running->context);
    running = nullptr;
}

/// Runs `launch.body` in every thread, until the end or the first report. False if the host lacks the memory.
KITTENS_SIM_COLD bool run_grid(launch_state& launch, block_shape shape) {
    static thread_local workspace space;
    static thread_local uint64_t launches = 0;
    const auto blocks = static_cast<size_t>(shape.cluster_size);
    if (!space.reserve(blocks * shape.warps * 32, blocks * shape.footprint())) return false;
    launch.serial = ++launches;
    launch.seed = kittens::sim::seed();
    launch.random = {launch.seed};
    for (int z = 0; z < launch.grid.z; ++z) {
        for (int y = 0; y < launch.grid.y; ++y) {
            for (int x = 0; x < launch.grid.x; x += shape.cluster_size) {
                run_cluster(launch, {x, y, z}, shape, space);
                if (launch.report.empty()) continue;
                space.restart_fibers();
                return true;
            }
        }
    }
    return true;
}

}  // namespace kittens::detail::sim

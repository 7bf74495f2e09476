// Finds shared-memory accesses that conflict with earlier ones which no synchronisation has put behind them.
#pragma once

#include <kittens/sim/report.cuh>

namespace kittens::detail::sim {

inline bool is_asynchronous(access_kind kind) { return kind >= access_kind::wgmma_read; }
inline bool is_write(access_kind kind) { return kind == access_kind::write || kind >= access_kind::tma_write; }
inline bool uses_async_proxy(access_kind kind) { return is_asynchronous(kind) && kind != access_kind::cp_async_write; }

inline bool is_over(const access& earlier, const vector_clock& clock) {
    return clock.has_seen(earlier.in_warp) || clock.has_seen(earlier.on_barrier);
}

/// An access that is not over until someone gives it a moment.
KITTENS_SIM_CALL access_id begin_access(const thread_state& thread, access_kind kind) {
    std::vector<access>& accesses = thread.block->cluster->accesses;
    accesses.push_back({thread.where, thread.warp, kind, {}, {}});
    return static_cast<access_id>(accesses.size() - 1);
}

/// An access that is over at once. The lanes of a warp share it.
inline access_id instant_access(const thread_state& thread, access_kind kind) {
    std::vector<access>& accesses = thread.block->cluster->accesses;
    access_id& id = thread.warp->recent[(2 * thread.where.line + static_cast<int>(kind)) % 8];
    const access& recent = accesses[id];
    const moment now = thread.warp->now();
    if (recent.in_warp.time != now.time || recent.kind != kind || recent.where.line != thread.where.line ||
        recent.where.file != thread.where.file) {
        id = begin_access(thread, kind);
        accesses[id].in_warp = now;
    }
    return id;
}

KITTENS_SIM_COLD const mbarrier_state* barrier_that_ends(const access& done) {
    const cluster_state& cluster = *done.by->block->cluster;
    if (done.on_barrier.time == moment::never) return nullptr;
    return &cluster.mbarriers[done.on_barrier.agent - cluster.warps.size()];
}

KITTENS_SIM_COLD bool refills_a_ring(const access& load) {
    const mbarrier_state* const barrier = barrier_that_ends(load);
    return barrier != nullptr && barrier->label.use == check::barrier_use::ring_full && load.on_barrier.time > 1;
}

inline constexpr char early_release[] = "the stage is being refilled: its reader released it too early";

KITTENS_SIM_COLD report_text& add_access(const block_state& home, const access& done) {
    constexpr const char* verbs[] = {"reads",
                                     "writes",
                                     "arrives",
                                     "starts a WGMMA",
                                     "starts a TMA store",
                                     "starts a TMA load",
                                     "starts a cp.async load"};
    report_text& report = add_deed(home, {done.by, done.where}, verbs[static_cast<int>(done.kind)]);
    if (const mbarrier_state* barrier = barrier_that_ends(done)) {
        report.add(", for round %u of %s", done.on_barrier.time - 1, name_of(*barrier).c_str());
    }
    return report;
}

KITTENS_SIM_COLD void explain_early_read(const block_state& block, const access& load, const access& read) {
    add_access(block, read);
    report_text& report = add_access(block, load);
    const warp_state& reader = *read.by;
    if (refills_a_ring(load)) {
        report.add("\n  %s", early_release);
    } else if (reader.last_early_wait.by != nullptr && reader.last_early_wait_agent == load.on_barrier.agent) {
        report.add("\n  the wait at %s names the wrong phase: it passes on the round before",
                   name_of(reader.last_early_wait.where).c_str());
    } else {
        report.add("\n  the reader has not waited for that load");
    }
}

/// `was_written` says whether anything had been written there before `later`.
[[noreturn]] KITTENS_SIM_COLD void report_conflict(const block_state& block, uint32_t chunk, const access& earlier,
                                                   const access& later, bool was_written) {
    const bool read_too_early = is_asynchronous(earlier.kind) && is_write(earlier.kind) && !is_write(later.kind);
    const bool loaded_too_late = is_asynchronous(later.kind) && is_write(later.kind) && !was_written;
    report_text& report = block.cluster->launch->report;
    if (read_too_early || loaded_too_late) {
        open_report("read before the load has landed", block);
        explain_early_read(block, read_too_early ? earlier : later, read_too_early ? later : earlier);
    } else {
        const bool overwrites =
            !is_write(earlier.kind) && (is_asynchronous(earlier.kind) || is_asynchronous(later.kind));
        open_report(overwrites ? "overwritten while still being read" : "shared-memory race", block);
        add_access(block, earlier);
        add_access(block, later);
        const char* why = "no barrier comes between the end of the first and the second";
        if (earlier.in_warp.time == moment::never) why = "nothing has waited for the first to finish";
        report.add("\n  %s", overwrites && refills_a_ring(later) ? early_release : why);
        if (earlier.by != later.by && earlier.by->block == later.by->block && later.by->role == check::role::consumer &&
            earlier.by->index / 4 == later.by->index / 4) {
            report.add("\n  they are the consumer's warps %d and %d", earlier.by->index % 4, later.by->index % 4);
        }
    }
    report.add("\n  both touch byte %u of shared memory", 16 * chunk);
    abandon_launch();
}

[[noreturn]] KITTENS_SIM_COLD void report_missing_fence(const block_state& block, const access& write,
                                                        const access& read) {
    open_report("missing proxy fence", block);
    add_access(block, write);
    add_access(block, read).add("\n  TMA and WGMMA see ordinary writes only after publish(scope)");
    abandon_launch();
}

/// Checks one access, a chunk of 16 bytes at a time, and enters it in the block's history.
class access_checker {
public:
    access_checker(block_state& block, access_id id)
        : block_(block), accesses_(block.cluster->accesses.data()), id_(id), mine_(accesses_[id]) {}

    void read(uint32_t chunk, uint16_t bytes = 0xFFFF) {
        chunk_history& history = block_.history[chunk];
        if ((history.write.bytes & bytes) != 0 && history.write.id != cleared_write_) check_read(chunk);
        const int row = mine_.by->block == &block_ ? mine_.by->index : block_.warp_count;
        touch& last = block_.reads[row * block_.chunks + chunk];
        if ((history.readers >> row & 1) == 0 || is_asynchronous(mine_.kind)) {
            last = {id_, bytes};
        } else if (last.id == id_) {
            last.bytes |= bytes;
        } else if (!is_asynchronous(accesses_[last.id].kind) || is_over(accesses_[last.id], mine_.by->clock)) {
            last = {id_, bytes};
        }
        history.readers |= uint64_t{1} << row;
    }

    [[gnu::noinline]] void write(uint32_t chunk, uint16_t bytes = 0xFFFF) {
        chunk_history& history = block_.history[chunk];
        for (uint64_t rows = history.readers; rows != 0; rows &= rows - 1) {
            const touch last = block_.reads[__builtin_ctzll(rows) * block_.chunks + chunk];
            if ((last.bytes & bytes) != 0) require_over(last.id, chunk);
        }
        // Threads often write the same value to one place, so two ordinary writes do not count as a conflict.
        if ((history.write.bytes & bytes) != 0 && history.write.id != id_ &&
            (is_asynchronous(mine_.kind) || is_asynchronous(accesses_[history.write.id].kind))) {
            require_over(history.write.id, chunk);
        }
        history.write = {id_, static_cast<uint16_t>(history.write.id == id_ ? history.write.bytes | bytes : bytes)};
        if (bytes == 0xFFFF) history.readers = 0;
    }

private:
    void require_over(access_id earlier, uint32_t chunk) const {
        if (is_over(accesses_[earlier], mine_.by->clock)) return;
        report_conflict(block_, chunk, accesses_[earlier], mine_, block_.history[chunk].write.id != 0);
    }

    [[gnu::noinline]] void check_read(uint32_t chunk) {
        cleared_write_ = block_.history[chunk].write.id;
        require_over(cleared_write_, chunk);
        const access& write = accesses_[cleared_write_];
        if (!uses_async_proxy(mine_.kind) || uses_async_proxy(write.kind)) return;
        const vector_clock& clock = mine_.by->clock;
        if (!clock.has_fenced(write.in_warp) && !clock.has_fenced(write.on_barrier)) {
            report_missing_fence(block_, write, mine_);
        }
    }

    block_state& block_;
    const access* accesses_;
    access_id id_;
    const access& mine_;
    access_id cleared_write_ = 0;
};

/// Notes an access that the block must outlive. It replaces an older one of its sort, which ends no later.
KITTENS_SIM_CALL void add_traffic(block_state& block, access_id id) {
    const std::vector<access>& accesses = block.cluster->accesses;
    const access& added = accesses[id];
    if (block.live_warps == 0) {
        open_report("exit with traffic in flight", block);
        add_access(block, added).add("\n  this block has exited before its cluster; sync(this_cluster()) first");
        abandon_launch();
    }
    for (access_id& older : block.traffic) {
        const access& other = accesses[older];
        // A cp.async learns its barrier only later.
        const bool same_end =
            added.on_barrier.time == moment::never || other.on_barrier.agent == added.on_barrier.agent;
        if (other.by == added.by && other.kind == added.kind && same_end) {
            older = id;
            return;
        }
    }
    block.traffic.push_back(id);
}

/// Called as the block's last thread exits.
KITTENS_SIM_CALL void check_traffic_is_over(const block_state& block) {
    for (const access_id id : block.traffic) {
        const access& traffic = block.cluster->accesses[id];
        bool over = false;
        for (int index = 0; index < block.warp_count; ++index) over |= is_over(traffic, block.warps[index].clock);
        if (over) continue;
        open_report("exit with traffic in flight", block);
        add_access(block, traffic)
            .add("\n  %s", traffic.by->block == &block
                               ? "the block exits without waiting for it"
                               : "this block may exit before its cluster; sync(this_cluster()) first");
        abandon_launch();
    }
}

}  // namespace kittens::detail::sim

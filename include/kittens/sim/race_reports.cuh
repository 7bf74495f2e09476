// The reports for two accesses that conflict: what they are, and what is missing between them.
#pragma once

#include <kittens/sim/ordering.cuh>
#include <kittens/sim/report.cuh>

namespace kittens::detail::sim {

KITTENS_SIM_COLD const char* verb_of(const touch& done) {
    switch (done.by->kind) {
        case access_kind::arrival:
            return "arrives";
        case access_kind::wgmma:
            return "starts a WGMMA";
        case access_kind::tma_load:
            return "starts a TMA load";
        case access_kind::tma_store:
            return "starts a TMA store";
        case access_kind::tma_reduce:
            return "starts a TMA reduction";
        case access_kind::cp_async:
            return "starts a cp.async load";
        default:
            if (is_atomic(done.what)) return modifies(done.what) ? "writes atomically" : "reads atomically";
            return modifies(done.what) ? "writes" : "reads";
    }
}

KITTENS_SIM_COLD report_text& add_access(const block_state& home, const touch& done) {
    report_text& report = add_deed(home, *done.by, verb_of(done));
    if (done.by->on_barrier.time == never) return report;
    return report.add(", for round %u of %s", done.by->on_barrier.time - 1,
                      check::barrier_phrase(done.by->barrier).c_str());
}

/// Two touches of one chunk, in the order in which they ran.
struct conflict {
    const thread_state& by;    // of the later
    const block_state* owner;  // of the shared memory, or null for global memory
    const unsigned char* chunk;
    const touch &earlier, &later;

    const block_state& home() const { return owner != nullptr ? *owner : *by.block; }
    const char* race() const { return owner != nullptr ? "shared-memory race" : "global-memory race"; }

    report_text& open(const char* fault) const {
        open_report(fault, home());
        add_access(home(), earlier);
        return add_access(home(), later);
    }

    [[noreturn]] void close() const {
        const unsigned char* const byte = chunk + __builtin_ctz(earlier.bytes & later.bytes);
        report_text& report = by.launch->report;
        if (owner != nullptr) {
            report.add("\n  both touch byte %td of shared memory", byte - owner->memory);
        } else {
            report.add("\n  both touch address %p", static_cast<const void*>(byte));
            if (find_in_modules(byte).path != nullptr) report.add(", in a static variable, which all blocks share");
        }
        abandon_launch();
    }
};

inline bool refills_a_ring(const access& load) {
    return load.on_barrier.time != never && load.barrier.use == check::barrier_use::ring_full &&
           load.on_barrier.time > 1;
}

inline constexpr char early_release[] = "the stage is being refilled: its reader released it too early";

/// Whether a wait at cluster scope, on one of the block's mbarriers, would have shown the write.
KITTENS_SIM_COLD bool needs_cluster_scope(const touch& write, const block_state& block) {
    for (const mbarrier_state& barrier : block.cluster->mbarriers) {
        if (lanes_unknown_to(barrier.released.from_peers, write, &times::visible, write.lanes) == 0) return true;
    }
    return false;
}

KITTENS_SIM_COLD phrase why_unordered(const conflict& found) {
    const access& first = *found.earlier.by;
    const thread_state& me = found.by;
    const milestone stage = modifies(found.earlier.what) ? &times::visible : &times::ended;
    const bool same_block = first.by.block == me.warp->who.block;
    phrase why;
    if (first.time == never && first.on_barrier.time == never) {
        const bool is_store = found.owner == nullptr && first.uses_async_proxy();
        return why.add("nothing has waited for the first to finish%s", is_store ? ", with tma::wait_for_writes" : "");
    }
    if (first.by.is(me.warp->who) && first.time != never) {
        return why.add("they are lanes %d and %d of one warp, and no sync comes between the first's end and the second",
                       __builtin_ctz(lanes_unknown(found.earlier, stage, me, found.later.lanes) | 1u << 31), me.lane());
    }
    if (same_block) return why.add("no barrier comes between the end of the first and the second");
    if (const thread_state* witness = find_witness(found.earlier, stage, *me.block)) {
        return why.add("thread %d has waited for the first, but no sync passes that on to thread %d", witness->index,
                       me.index);
    }
    if (has_passed(found.earlier, &times::ended, me) && me.block->cluster->serials.holds(first.by.block)) {
        return why.add("%s", needs_cluster_scope(found.earlier, *me.block)
                                 ? "the wait between them has block scope; a peer's writes need wait(cluster, round)"
                                 : "the signal between them does not publish the first to another block; that takes a "
                                   "sync of the writers, and then a semaphore's arrive(me, peer)");
    }
    if (me.block->cluster->serials.holds(first.by.block)) {
        return why.add("no barrier of the cluster comes between the end of the first and the second");
    }
    if (me.clock.others.has_heard_from(first.by.block)) {
        return why.add("the first's block has signalled, but not after the first; sync before a counter is raised");
    }
    return why.add(
        "no release and acquire come between them: a global_counter or an arrival_counter orders blocks, "
        "and atomic_add does not");
}

[[noreturn]] KITTENS_SIM_COLD void report_early_read(const conflict& found, const touch& load, const touch& read) {
    const block_state& block = *found.owner;
    open_report("read before the load has landed", block);
    add_access(block, read);
    report_text& report = add_access(block, load);
    const actor& who = read.by->by;
    const warp_state& reader = block.cluster->blocks[who.block - block.cluster->serials.first].warps[who.warp];
    if (refills_a_ring(*load.by)) {
        report.add("\n  %s", early_release);
    } else if (reader.last_early_wait.file != nullptr && reader.last_early_wait_on == load.by->on_barrier.of) {
        report.add("\n  the wait at %s names the wrong phase: it passes on the round before",
                   name_of(reader.last_early_wait).c_str());
    } else {
        report.add("\n  the reader has not waited for that load");
    }
    found.close();
}

/// `was_written` says whether anything had been written to the chunk before the later access.
[[noreturn]] KITTENS_SIM_COLD void report_race(const conflict& found, bool was_written) {
    const access &first = *found.earlier.by, &second = *found.later.by;
    const bool first_writes = modifies(found.earlier.what), second_writes = modifies(found.later.what);
    const bool is_shared = found.owner != nullptr;
    if (is_shared && first.is_asynchronous() && !second_writes) report_early_read(found, found.earlier, found.later);
    if (is_shared && second.is_asynchronous() && !was_written) report_early_read(found, found.later, found.earlier);

    const bool overwrites = is_shared && !first_writes && (first.is_asynchronous() || second.is_asynchronous());
    report_text& report = found.open(overwrites ? "overwritten while still being read" : found.race());
    report.add("\n  %s", overwrites && refills_a_ring(second) ? early_release : why_unordered(found).c_str());
    if (first.by.block == second.by.block && first.by.warp != second.by.warp &&
        second.by.role == check::role::consumer && first.by.warp / 4 == second.by.warp / 4) {
        report.add("\n  they are the consumer's warps %d and %d", first.by.warp % 4, second.by.warp % 4);
    }
    found.close();
}

[[noreturn]] KITTENS_SIM_COLD void report_different_values(const conflict& found) {
    found.open(found.race()).add("\n  they write different values\n  %s", why_unordered(found).c_str());
    found.close();
}

[[noreturn]] KITTENS_SIM_COLD void report_missing_fence(const conflict& found) {
    found.open("missing proxy fence")
        .add("\n  %s", found.owner != nullptr
                           ? "TMA and WGMMA see ordinary writes only after publish(scope)"
                           : "TMA sees ordinary writes to global memory only after a global_counter's or an "
                             "arrival_counter's signal; publish covers shared memory alone");
    found.close();
}

[[noreturn]] KITTENS_SIM_COLD void report_overtaken_load(const conflict& found) {
    found.open("missing proxy fence")
        .add("\n  the reader signals before it has used what it read, and TMA can overtake the load; %s",
             refills_a_ring(*found.later.by) ? "use release(), which has a fence" : "publish(scope) after the read");
    found.close();
}

/// `age` is 1 for the stream's previous launch, and more for those before it.
[[noreturn]] KITTENS_SIM_COLD void report_early_access(const conflict& found, size_t age) {
    const access& first = *found.earlier.by;
    open_report("access before the dependency wait", found.home())
        .add("\n  in %s, %s of %s %s %s", age == 1 ? "the previous launch" : "an earlier launch",
             check::actor_phrase(first.by.role, first.by.warp).c_str(),
             check::block_phrase(first.by.block_index).c_str(), verb_of(found.earlier), place_of(first.from).c_str());
    add_access(found.home(), found.later)
        .add("\n  that launch may still be running%s; call wait_for_prior_launch() first",
             age == 1 ? "" : ", as those between call allow_dependent_launch() before they wait");
    found.close();
}

}  // namespace kittens::detail::sim

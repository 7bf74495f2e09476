// Ending a launch with a report.
#pragma once

#include <kittens/sim/source_lines.cuh>

namespace kittens::detail::sim {

using check::report_text;

inline deed deed_of(const thread_state& thread) { return {thread.warp->who, {thread.where}}; }

KITTENS_SIM_COLD phrase name_of(site where) { return check::site_phrase(where.file, where.line); }

/// Names the warp's block too, unless that is `home`.
KITTENS_SIM_COLD phrase name_of(const actor& who, const block_state& home) {
    phrase name = check::actor_phrase(who.role, who.warp);
    if (who.block != home.warps->who.block) name.add(" of %s", check::block_phrase(who.block_index).c_str());
    return name;
}

KITTENS_SIM_COLD phrase name_of(const mbarrier_state& barrier) { return check::barrier_phrase(barrier.label); }

/// Starts the report with its first line.
KITTENS_SIM_COLD report_text& open_report(const char* fault, const block_state& block) {
    const launch_state& launch = *block.cluster->launch;
    return launch.report.add("kittens: %s in %s, seed %llu", fault, check::block_phrase(block.index).c_str(),
                             static_cast<unsigned long long>(launch.seed));
}

/// Adds a line such as "consumer 1 reads at file:line".
KITTENS_SIM_COLD report_text& add_deed(const block_state& home, const deed& done, const char* verb) {
    return home.cluster->launch->report.add("\n  %s %s %s", name_of(done.by, home).c_str(), verb,
                                            place_of(done.from).c_str());
}

/// Returns to the host, abandoning every fiber where it is. So no caller's local variable may own memory.
[[noreturn]] KITTENS_SIM_COLD void abandon_launch() {
    running->context.switch_to(running->launch->host);
    __builtin_unreachable();
}

/// Reports a fault that a thread of the block commits by itself. `detail` follows "who, where: ".
[[noreturn]] KITTENS_SIM_COLD void fail(const block_state& block, const deed& done, const char* fault,
                                        const phrase& detail) {
    open_report(fault, block)
        .add("\n  %s, %s: %s", name_of(done.by, block).c_str(), place_of(done.from).c_str(), detail.c_str());
    abandon_launch();
}
[[noreturn]] KITTENS_SIM_COLD void fail(const thread_state& thread, const char* fault, const phrase& detail) {
    fail(*thread.block, deed_of(thread), fault, detail);
}

KITTENS_SIM_ENTRY void report_unmet(site where, const char* name, int64_t value, const char* rule) {
    running->where = where;
    fail(*running, check::unmet_requirement, check::requirement_phrase(name, value, rule));
}

KITTENS_SIM_ENTRY void report_trap() { fail(*running, "trap", phrase().add("the kernel stops itself")); }

KITTENS_SIM_COLD phrase byte_account(const mbarrier_state& barrier, const block_state& home) {
    const deed& expect = barrier.last_expect;
    return check::bytes_phrase(name_of(expect.by, home), name_of(expect.from.where), barrier.expected, barrier.issued);
}

/// A count as reports give it, in which a gatherer is one arrival.
inline int as_reported(const mbarrier_state& barrier, int count) {
    if (barrier.label.use != check::barrier_use::ring_full) return count;
    return count / check::gatherer_weight + std::min(count % check::gatherer_weight, 1);
}

}  // namespace kittens::detail::sim

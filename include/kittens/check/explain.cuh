// The host's side of a checked build: its setting, and the sentences for a report.
#pragma once

#include <kittens/check/records.cuh>
#include <kittens/check/wording.cuh>

#include <cstdlib>
#include <initializer_list>

namespace kittens::detail::check {

/// KITTENS_WAIT_LIMIT_MS, in nanoseconds.
inline uint64_t wait_limit_from_environment() {
    const char* const text = getenv("KITTENS_WAIT_LIMIT_MS");  // NOLINT(concurrency-mt-unsafe)
    const uint64_t milliseconds = text != nullptr ? strtoull(text, nullptr, 10) : 0;
    constexpr uint64_t a_day = 86'400'000;
    return milliseconds == 0 ? context::default_wait_limit : (milliseconds < a_day ? milliseconds : a_day) * 1'000'000;
}

inline phrase actor_of(const finding& found, int warp) {
    return actor_phrase(!found.has_roles ? role::none : warp < 4 ? role::producer : role::consumer, warp);
}

inline phrase barrier_of(const finding& found) {
    return found.needed == 0 ? phrase().add("a barrier") : barrier_phrase({found.name, found.use, found.stage});
}

inline phrase byte_account(const finding& found) {
    return bytes_phrase(actor_of(found, found.expected_by), site_phrase(found.expected_at.file, found.expected_at.line),
                        static_cast<int>(found.counts.expected), static_cast<int>(found.counts.issued));
}

inline bool lacks_only_bytes(const finding& found) {
    return found.needed != 0 && static_cast<int>(found.counts.arrived) == found.needed &&
           found.counts.expected != found.counts.issued;
}

inline phrase why_stalled(const finding& found) {
    if (found.needed == 0) return phrase().add("the ledger has no page for it");
    if (found.use == barrier_use::hardware) {
        return warps_phrase(static_cast<int>(found.counts.arrived), static_cast<int>(found.value));
    }
    if (lacks_only_bytes(found)) return byte_account(found);
    const bool closed = found.counts.is_closed(found.needed);
    if (closed && found.value == found.counts.parity) return phrase().add("a copy that was issued has not landed");
    phrase why = arrivals_phrase(closed ? 0 : static_cast<int>(found.counts.arrived), found.needed);
    if (found.counts.expected != found.counts.issued) why.add("; %s", byte_account(found).c_str());
    if ((closed ? found.counts.seen : found.counts.previous_seen) == 0) why.add("; %s", missed_round);
    return why;
}

inline void add_stall(report_text& text, const finding& found, const finding& first) {
    phrase actor = actor_of(found, found.warp);
    if (found.block.x != first.block.x) actor.add(" of %s", block_phrase(found.block).c_str());
    add_wait(text, actor, site_phrase(found.where.file, found.where.line), barrier_of(found), why_stalled(found));
}

inline report_text explain_fault(const finding& found) {
    const phrase block = block_phrase(found.block), actor = actor_of(found, found.warp), barrier = barrier_of(found);
    const phrase where = site_phrase(found.where.file, found.where.line);
    report_text text;
    const auto open = [&](const char* fault, const char* verb, const char* preposition) -> report_text& {
        return text.add("kittens: %s in %s\n  %s %s at %s %s %s", fault, block.c_str(), actor.c_str(), verb,
                        where.c_str(), preposition, barrier.c_str());
    };
    switch (found.kind) {
        case fault::extra_arrival:
        case fault::unseen_round:
            return open("too many arrivals", "arrives", "on")
                .add(", which counts %d a round\n  %s", found.needed,
                     found.kind == fault::extra_arrival ? round_is_full : round_is_unseen);
        case fault::extra_bytes:
            return open("too many bytes", "counts bytes", "on").add("\n  %s", byte_account(found).c_str());
        case fault::wrong_phase:
            return open("wrong phase", "waits", "for").add("\n  the wait passes on the round before the one under way");
        case fault::no_such_peer:
            return text.add(
                "kittens: no such block in %s\n  %s, at %s: the rank is %d, which the cluster does not have",
                block.c_str(), actor.c_str(), where.c_str(), static_cast<int>(found.value));
        case fault::peer_gone:
            return open("exit with traffic in flight", "signals", "to")
                .add(" in the block of rank %d\n  that block has exited before its cluster; sync(this_cluster()) first",
                     static_cast<int>(found.value));
        case fault::early_exit:
            return text.add("kittens: exit with traffic in flight in %s\n  nobody waits for %d bytes on %s",
                            block.c_str(), static_cast<int>(found.counts.issued), barrier.c_str());
        case fault::leftover_release:
            return text.add("kittens: too many arrivals in %s\n  on %s\n  %s", block.c_str(), barrier.c_str(),
                            arrivals_left);
        default:
            return text.add("kittens: %s in %s\n  %s, at %s: %s", unmet_requirement, block.c_str(), actor.c_str(),
                            where.c_str(), requirement_phrase(found.name, found.value, found.rule).c_str());
    }
}

/// Empty if the report has no finding. Any other fault comes before stalls, and a wrong byte count before other stalls.
[[gnu::cold]] inline report_text explain(const report& filed, uint64_t wait_limit) {
    for (const finding& found : filed.findings) {
        if (found.kind != fault::none && found.kind != fault::stall) return explain_fault(found);
    }
    report_text text;
    const finding* first = nullptr;
    for (const bool causes : {true, false}) {
        for (const finding& found : filed.findings) {
            if (found.kind != fault::stall || lacks_only_bytes(found) != causes) continue;
            if (first == nullptr) {
                first = &found;
                text.add("kittens: stalled for %g s in %s", static_cast<double>(wait_limit) / 1e9,
                         block_phrase(found.block).c_str());
            }
            add_stall(text, found, *first);
        }
    }
    return text;
}

}  // namespace kittens::detail::check

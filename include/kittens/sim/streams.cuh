// Dependent launches. A launch has ended when the host goes on, but on the GPU it might not have, so its accesses are
// kept for the next in its stream to be checked against.
#pragma once

#include <kittens/sim/machine.cuh>

#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>

namespace kittens::detail::sim {

struct stream_state {
    std::vector<global_shadow> unfinished_launches;
    uint64_t fingerprint = 0;
};

/// The calling host thread's streams.
KITTENS_SIM_ENTRY std::unordered_map<const void*, stream_state>& streams() {
    static thread_local std::unordered_map<const void*, stream_state> all;
    return all;
}

/// A hash of all the memory that the launches touched. It reads through the system, as some may have been unmapped.
KITTENS_SIM_CALL uint64_t fingerprint_of(const std::vector<global_shadow>& launches) {
    const pid_t process = getpid();
    uint64_t hash = 0;
    for (const global_shadow& launch : launches) {
        for (const auto& [start, histories] : launch.pages()) {
            uint64_t words[global_shadow::page_bytes / 8];
            const iovec to{words, sizeof(words)}, from{reinterpret_cast<void*>(start), sizeof(words)};
            if (process_vm_readv(process, &to, 1, &from, 1, 0) < 0) {
                hash += errno == EFAULT ? 1 : 0;
                continue;
            }
            for (size_t word = 0; word < std::size(words); ++word) {
                if (histories[word * 8 / chunk_bytes])
                    hash = ((hash << 23 | hash >> 41) ^ words[word]) * 0x9E3779B97F4A7C15;
            }
        }
    }
    return hash;
}

/// A host that has since changed or freed any of the launches' memory must have waited for them.
inline void inherit_unfinished_launches(launch_state& launch) {
    auto stream = streams().extract(launch.stream);
    if (stream.empty() || !launch.dependent) return;
    stream_state& before = stream.mapped();
    if (fingerprint_of(before.unfinished_launches) != before.fingerprint) return;
    launch.unfinished_launches = std::move(before.unfinished_launches);
}

/// The next launch starts only when every block of this one has allowed it or exited. If one does so only after its own
/// wait, all earlier launches have ended by then.
inline void leave_unfinished_launches(launch_state& launch) {
    constexpr size_t most_kept = 4;
    std::vector<global_shadow>& kept = launch.unfinished_launches;
    if (launch.holds_dependents_back) kept.clear();
    if (kept.size() == most_kept) kept.erase(kept.begin());
    kept.push_back(std::move(launch.shadow));
    const uint64_t fingerprint = fingerprint_of(kept);
    streams()[launch.stream] = {std::move(kept), fingerprint};
}

KITTENS_SIM_ENTRY void synchronize_stream(const void* stream) {
    // The default stream waits for other streams too, unless they were made not to.
    stream == nullptr ? streams().clear() : static_cast<void>(streams().erase(stream));
}

KITTENS_SIM_ENTRY void wait_for_prior_grid() {
    thread_state& me = *running;
    me.clock.others.follows_prior_launch = me.block->has_waited_for_prior = me.launch->has_waited_for_prior = true;
}

KITTENS_SIM_ENTRY void launch_dependents() {
    running->block->allows_dependents_early |= !running->clock.others.follows_prior_launch;
}

}  // namespace kittens::detail::sim

// Vector clocks, which tell whether synchronisation orders two accesses, whichever way the seed happened to run them.
//
// The agents are a cluster's warps, whose time advances as they signal, and its mbarriers, whose time is the number of
// rounds that have ended.
#pragma once

#include <kittens/base/config.cuh>

#include <vector>

namespace kittens::detail::sim {

struct moment {
    static constexpr uint32_t never = UINT32_MAX;
    uint32_t agent = 0;
    uint32_t time = never;
};

class vector_clock {
public:
    bool has_seen(moment when) const { return when.agent < agents_.size() && agents_[when.agent].seen >= when.time; }

    /// Whether a proxy fence lies between then and now.
    bool has_fenced(moment when) const {
        return when.agent < agents_.size() && agents_[when.agent].fenced >= when.time;
    }

    uint32_t time_of(uint32_t agent) const { return agents_[agent].seen; }

    void advance_to(moment when) {
        if (when.agent >= agents_.size()) grow(when.agent + 1);
        agents_[when.agent].seen = when.time;
    }

    void fence() {
        for (times& agent : agents_) agent.fenced = agent.seen;
    }

    [[gnu::noinline]] void join(const vector_clock& other) {
        if (other.agents_.size() > agents_.size()) grow(other.agents_.size());
        times* mine = agents_.data();
        for (const times& theirs : other.agents_) {
            mine->seen = mine->seen > theirs.seen ? mine->seen : theirs.seen;
            mine->fenced = mine->fenced > theirs.fenced ? mine->fenced : theirs.fenced;
            ++mine;
        }
    }

private:
    struct times {
        uint32_t seen, fenced;
    };

    [[gnu::cold, gnu::noinline]] void grow(size_t agents) { agents_.resize(agents); }

    std::vector<times> agents_;
};

}  // namespace kittens::detail::sim

// What an atomic word passes on from its releases to its acquires.
#pragma once

#include <kittens/sim/shadow.cuh>

namespace kittens::detail::sim {

/// A release stays with its word through later read-modify-writes, until a store replaces it.
class released_word {
public:
    struct update {
        actor by;
        lane_time when;
        int count_before, count_after;
        vector_clock released;
    };

    const vector_clock& all() const { return all_; }

    void add(update latest) {
        all_.join(latest.released);
        if (recent_.size() == most_recent) {
            before_recent_.join(recent_.front().released);
            recent_.erase(recent_.begin());
        }
        recent_.push_back(std::move(latest));
    }

    /// A wait that finds `count` could have ended as soon as that reached `least`, so it may not rely on the updates
    /// since then, unless `has_happened(update)` says that it knew of them before.
    template <class HasHappened>
    vector_clock promised(int least, int count, HasHappened&& has_happened) const {
        auto end = recent_.end();
        for (; end != recent_.begin(); count = (--end)->count_before) {
            const update& last = end[-1];
            if (last.count_after != count || last.count_before < least || has_happened(last)) break;
        }
        if (end == recent_.end()) return all_;
        vector_clock result = before_recent_;
        for (auto each = recent_.begin(); each != end; ++each) result.join(each->released);
        return result;
    }

private:
    static constexpr size_t most_recent = 32;

    vector_clock all_, before_recent_;
    std::vector<update> recent_;
};

}  // namespace kittens::detail::sim

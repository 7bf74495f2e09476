// The order in which consumer warpgroups use the tensor cores.
#pragma once

#include <kittens/exec/scope.cuh>

namespace kittens {

/// Consumers take turns in index order, so that one's matrix products run during the others' arithmetic. Each makes
/// one turnstile and takes the same number of turns.
template <class Team>
class turnstile {
public:
    KITTENS_DEVICE explicit turnstile(warpgroup consumer, KITTENS_CALLER) : index_(consumer.index()), opened_(where) {
        if (index_ == count - 1) pass(where);
    }
    turnstile(const turnstile&) = delete;
    turnstile& operator=(const turnstile&) = delete;

    /// Takes the last pass, so that no barrier is left half counted.
    KITTENS_DEVICE ~turnstile() {
        if (index_ == 0) wait(opened_);
    }

    KITTENS_DEVICE void wait([[maybe_unused]] KITTENS_CALLER) const {
        if constexpr (takes_turns) {
            detail::check::before_named_barrier(detail::first_turnstile_barrier + index_, 8, true, where);
            const uint32_t began = detail::trace::now();
            detail::ptx::barrier_sync(detail::first_turnstile_barrier + index_, 256);
            detail::trace::record(detail::trace::kind::turn, began);
        }
    }

    KITTENS_DEVICE void pass([[maybe_unused]] KITTENS_CALLER) const {
        if constexpr (takes_turns) {
            const int next = index_ == count - 1 ? 0 : index_ + 1;
            detail::check::before_named_barrier(detail::first_turnstile_barrier + next, 8, false, where);
            detail::ptx::barrier_arrive(detail::first_turnstile_barrier + next, 256);
        }
    }

private:
    static constexpr int count = Team::consumer_count;
    // Racecheck takes no order from a turn, and one that has been passed but not taken can hide other barriers from it.
    static constexpr bool takes_turns = count > 1 && !detail::for_racecheck;
    int index_;
    detail::site opened_;
};

}  // namespace kittens

// Atomic operations: the order that releases and acquires make, and threads that spin on a word.
#pragma once

#include <kittens/sim/global_memory.cuh>
#include <kittens/sim/scheduler.cuh>

namespace kittens::detail::sim {

inline bool acquires(int order) { return order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE; }
inline bool releases(int order) { return order >= __ATOMIC_RELEASE; }

struct atomic_request {
    atomic_op op;
    const void* target;
    int bytes, order;
    uint64_t operand = 0, expected = 0;

    uint64_t result_from(uint64_t old) const {
        const auto as_float = [](uint64_t bits) { return bit_cast<float>(static_cast<uint32_t>(bits)); };
        switch (op) {
            case atomic_op::load:
                return old;
            case atomic_op::compare_and_swap:
                return old == expected ? operand : old;
            case atomic_op::add:
                return old + operand;
            case atomic_op::add_float:
                return bit_cast<uint32_t>(as_float(old) + as_float(operand));
            case atomic_op::max_int:
                return static_cast<int>(old) < static_cast<int>(operand) ? operand : old;
            case atomic_op::bit_and:
                return old & operand;
            case atomic_op::bit_or:
                return old | operand;
            case atomic_op::bit_xor:
                return old ^ operand;
            case atomic_op::nand:
                return ~(old & operand);
            default:
                return operand;
        }
    }

    /// Whether a thread could use it to wait, if it changes nothing.
    bool can_poll() const { return op != atomic_op::store && op != atomic_op::add_float && op != atomic_op::max_int; }
};

struct atomic_outcome {
    uint64_t old = 0;
    bool writes = false, changes = false;
};

template <class Word>
atomic_outcome perform_on(const atomic_request& request) {
    auto* const word = static_cast<Word*>(const_cast<void*>(request.target));
    Word old = __atomic_load_n(word, __ATOMIC_SEQ_CST);
    while (true) {
        const bool fails = request.op == atomic_op::compare_and_swap && old != request.expected;
        if (request.op == atomic_op::load || fails) return {old};
        const auto result = static_cast<Word>(request.result_from(old));
        if (__atomic_compare_exchange_n(word, &old, result, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
            return {old, true, result != old};
        }
    }
}

/// It is atomic on the host too, since launches from other host threads may use the same word.
KITTENS_SIM_CALL atomic_outcome perform(const atomic_request& request) {
    if (request.bytes <= 2) return request.bytes == 1 ? perform_on<uint8_t>(request) : perform_on<uint16_t>(request);
    return request.bytes == 4 ? perform_on<uint32_t>(request) : perform_on<uint64_t>(request);
}

/// Lets others reach the word first. A thread that keeps polling sleeps until a word changes or all else is stuck.
KITTENS_SIM_CALL void yield_before_atomic(thread_state& me) {
    if (me.polls.progress != me.launch->progress || me.polls.tries < 4) return yield(me);
    me.block->cluster->pollers.push_back(&me);
    suspend(me, waiting_for::memory);
}

inline void count_poll(thread_state& me, const atomic_request& request, uint64_t value, const origin& from) {
    polling& polls = me.polls;
    polls.tries = polls.progress == me.launch->progress ? polls.tries + 1 : 1;
    polls.progress = me.launch->progress;
    polls.from = from;
    polls.word = request.target;
    polls.value = request.bytes == 4 ? static_cast<int>(value) : static_cast<int64_t>(value);
}

inline void acquire_word(thread_state& me, const atomic_request& request, int count) {
    const auto found = me.launch->released_words.find(request.target);
    if (found == me.launch->released_words.end()) return;
    const released_word& word = found->second;
    if (!acquires(request.order)) {
        me.for_acquire_fence.join(word.all());
    } else if (const std::optional<int> least = me.polls.awaited_count) {
        const auto is_known = [&](const released_word::update& each) { return has_happened(each.by, each.when, me); };
        acquire(me, word.promised(*least, count, is_known));
    } else {
        acquire(me, word.all());
    }
}

inline void release_word(thread_state& me, const atomic_request& request, uint64_t old) {
    released_word::update update{me.warp->who,
                                 {me.lane(), me.clock.now()},
                                 static_cast<int>(old),
                                 static_cast<int>(request.result_from(old)),
                                 me.at_release_fence};
    if (releases(request.order)) release_into(update.released, me);
    auto& words = me.launch->released_words;
    if (update.released != vector_clock{} || words.contains(request.target))
        words[request.target].add(std::move(update));
}

/// Enters an atomic operation that has just had, or is just about to have, this outcome.
KITTENS_SIM_CALL void record_atomic(thread_state& me, const atomic_request& request, atomic_outcome outcome,
                                    const origin& from) {
    me.polls.awaited_count = std::exchange(me.announced_count, {});
    if (request.op == atomic_op::store) me.launch->released_words.erase(request.target);
    acquire_word(me, request, static_cast<int>(outcome.old));
    touch_through_pointer(me, request.target, request.bytes,
                          outcome.writes ? effect::atomic_write : effect::atomic_read, from);
    if (outcome.writes) release_word(me, request, outcome.old);
    if (outcome.changes) {
        ++me.launch->progress;
        wake_pollers(*me.launch);
    } else if (request.can_poll()) {
        count_poll(me, request, outcome.old, from);
    }
}

inline uint64_t run_atomic(thread_state& me, const atomic_request& request, const origin& from) {
    yield_before_atomic(me);
    const atomic_outcome outcome = perform(request);
    record_atomic(me, request, outcome, from);
    return outcome.old;
}

KITTENS_SIM_ENTRY uint64_t atomic(atomic_op op, const void* target, int bytes, int order, uint64_t operand,
                                  uint64_t expected) {
    return run_atomic(*running, {op, target, bytes, order, operand, expected}, {running->where});
}

/// Makes the thread's earlier relaxed reads acquires, and its later relaxed writes releases.
KITTENS_SIM_CALL void fence_memory(thread_state& me, int order) {
    if (acquires(order)) acquire(me, me.for_acquire_fence);
    if (releases(order)) release_into(me.at_release_fence, me);
}

KITTENS_SIM_ENTRY void announce_count_test(int least) { running->announced_count = least; }

}  // namespace kittens::detail::sim

// The functions of ptx/checked.cuh, on the simulator. Each host thread has its own ledger, so nothing need be atomic.
#pragma once

#include <kittens/check/explain.cuh>
#include <kittens/sim/interface.cuh>

namespace kittens::detail::sim {

/// This host thread's ledger, with an empty report. As on the GPU, the ledger keeps the pages of earlier launches.
[[gnu::cold]] inline check::context fresh_check_context() {
    struct memory {
        check::ledger* book = static_cast<check::ledger*>(calloc(1, sizeof(check::ledger)));
        check::report filed{};
        ~memory() { free(book); }
    };
    static thread_local memory mine;
    if (mine.book != nullptr) memset(mine.book, 0, offsetof(check::ledger, blocks));
    mine.filed = {};
    return {mine.book, &mine.filed, check::wait_limit_from_environment()};
}

}  // namespace kittens::detail::sim

namespace kittens::detail::ptx {

using sim::cycles, sim::grid_serial, sim::nanoseconds, sim::nap;

[[gnu::no_sanitize_thread]] inline void store_if(bool wanted, void* word, uint64_t value) {
    if (wanted) memcpy(word, &value, sizeof(value));
}
[[noreturn]] inline void trap() { sim::report_trap(); }

template <class T>
T& module_variable() {
    static thread_local constinit T value{};
    return value;
}

inline uint64_t load_word(const uint64_t* word) { return *word; }
inline uint64_t compare_and_swap(uint64_t* word, uint64_t expected, uint64_t desired) {
    return *word == expected ? std::exchange(*word, desired) : *word;
}
inline uint64_t add_to_word(uint64_t* word, uint64_t value) { return std::exchange(*word, *word + value); }

inline void fence_device() {}
inline void fence_system() {}

}  // namespace kittens::detail::ptx

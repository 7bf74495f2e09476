// The simulator's settings. They hold for the whole process, and each launch reads them as it starts.
#pragma once

#include <kittens/base/config.cuh>

#include <cstdlib>

namespace kittens {

namespace detail::sim {

inline uint64_t from_environment(const char* name, uint64_t otherwise) {
    const char* const text = getenv(name);  // NOLINT(concurrency-mt-unsafe)
    return text != nullptr && *text != '\0' ? strtoull(text, nullptr, 10) : otherwise;
}

struct settings {
    uint64_t seed = from_environment("KITTENS_SIM_SEED", 1);
    int sm_count = static_cast<int>(from_environment("KITTENS_SIM_SMS", 4));
    bool requirements = from_environment("KITTENS_SIM_REQUIRE", 1) != 0;
    int busy_sms = static_cast<int>(from_environment("KITTENS_SIM_BUSY_SMS", 0));
};

inline settings& process_settings() {
    static settings values;
    return values;
}

}  // namespace detail::sim

namespace sim {

/// Chooses the order in which blocks start, warps run and copies land. The default is KITTENS_SIM_SEED, or 1.
inline void set_seed(uint64_t seed) { __atomic_store_n(&detail::sim::process_settings().seed, seed, __ATOMIC_RELAXED); }
inline uint64_t seed() { return __atomic_load_n(&detail::sim::process_settings().seed, __ATOMIC_RELAXED); }

/// Sets what `count_sms` gives. The default is KITTENS_SIM_SMS, or 4, so that small problems make persistent kernels
/// loop.
inline void set_sm_count(int count) {
    __atomic_store_n(&detail::sim::process_settings().sm_count, count, __ATOMIC_RELAXED);
}
inline int sm_count() { return __atomic_load_n(&detail::sim::process_settings().sm_count, __ATOMIC_RELAXED); }

/// Sets whether `require` reports; if not, a kernel goes on as a release build does, and the races in global
/// memory that bad values may cause go unreported too. The default is KITTENS_SIM_REQUIRE, or true.
inline void set_requirements(bool tested) {
    __atomic_store_n(&detail::sim::process_settings().requirements, tested, __ATOMIC_RELAXED);
}
inline bool requirements() { return __atomic_load_n(&detail::sim::process_settings().requirements, __ATOMIC_RELAXED); }

/// Sets how many of the SMs other kernels hold; one cluster always fits. The default is KITTENS_SIM_BUSY_SMS, or 0.
inline void set_busy_sms(int count) {
    __atomic_store_n(&detail::sim::process_settings().busy_sms, count, __ATOMIC_RELAXED);
}
inline int busy_sms() { return __atomic_load_n(&detail::sim::process_settings().busy_sms, __ATOMIC_RELAXED); }

}  // namespace sim
}  // namespace kittens

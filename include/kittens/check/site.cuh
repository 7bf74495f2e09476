// Where in the user's source an operation was called. Empty unless a report could use it.
#pragma once

#include <kittens/base/config.cuh>

namespace kittens::detail {

#if defined(KITTENS_CHECKED) || defined(KITTENS_SIMULATED)
struct site {
    const char* file;
    int line;

    KITTENS_HOST_DEVICE static constexpr site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
        return {file, line};
    }
};
#else
struct site {
    KITTENS_HOST_DEVICE static constexpr site here() { return {}; }
};
#endif

}  // namespace kittens::detail

/// The last parameter of every operation that can appear in a report.
#define KITTENS_CALLER ::kittens::detail::site where = ::kittens::detail::site::here()

// A check of a value that only the device can see.
#pragma once

#include <kittens/check/hooks.cuh>

#if defined(KITTENS_DEVICE_ASSERTS) && !defined(__CUDACC_RTC__)
#include <cassert>
#endif

namespace kittens {

/// Unless `holds`, ends the kernel with the report "`name` is `value`; `rule`". The simulator and checked builds test
/// it, and KITTENS_DEVICE_ASSERTS makes it an `assert`; otherwise it costs nothing.
///
///     require(group < groups, "m_indices", group, "it must be less than the number of groups");
KITTENS_DEVICE void require([[maybe_unused]] bool holds, [[maybe_unused]] const char* name,
                            [[maybe_unused]] int64_t value, [[maybe_unused]] const char* rule,
                            [[maybe_unused]] KITTENS_CALLER) {
#if defined(KITTENS_CHECKED)
    if (holds) return;
    detail::check::finding* const found = detail::check::begin_finding(where, value);
    if (found != nullptr) {
        detail::check::copy_text(found->name, name);
        detail::check::copy_text(found->rule, rule);
    }
    detail::check::stop(found, detail::check::fault::unmet);
#elif defined(KITTENS_SIMULATED)
    if (!holds && sim::requirements()) detail::sim::report_unmet(where, name, value, rule);
#elif defined(KITTENS_DEVICE_ASSERTS)
    assert(holds);
#endif
}

}  // namespace kittens

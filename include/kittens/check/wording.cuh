// The phrases that the simulator's reports and a checked build's share. Host code.
#pragma once

#include <kittens/base/types.cuh>
#include <kittens/check/labels.cuh>

#include <cstdarg>
#include <cstdio>

namespace kittens::detail::check {

/// Text of a bounded length; what does not fit is dropped.
template <int Capacity>
class bounded_text {
public:
    [[gnu::cold, gnu::noinline, gnu::format(printf, 2, 3)]] bounded_text& add(const char* format, ...) {
        va_list arguments;
        va_start(arguments, format);
        const size_t used = strlen(characters_);
        vsnprintf(characters_ + used, Capacity - used, format, arguments);
        va_end(arguments);
        return *this;
    }

    const char* c_str() const { return characters_; }
    bool empty() const { return characters_[0] == '\0'; }
    bool contains(const char* part) const { return strstr(characters_, part) != nullptr; }

private:
    char characters_[Capacity] = {};
};

using phrase = bounded_text<160>;
using report_text = bounded_text<1020>;

[[gnu::cold]] inline phrase site_phrase(const char* file, int line) {
    if (file == nullptr || *file == '\0') return phrase().add("the kernel's start");
    const char* const slash = strrchr(file, '/');
    return phrase().add("%s:%d", slash != nullptr ? slash + 1 : file, line);
}

[[gnu::cold]] inline phrase block_phrase(grid_index block) {
    return phrase().add("block (%d,%d,%d)", block.x, block.y, block.z);
}

/// `warp` counts in the block, whose first warpgroup is the producer if it has roles.
[[gnu::cold]] inline phrase actor_phrase(role kind, int warp) {
    if (kind == role::producer) return phrase().add("the producer");
    return kind == role::consumer ? phrase().add("consumer %d", warp / 4 - 1) : phrase().add("warp %d", warp);
}

[[gnu::cold]] inline phrase barrier_phrase(barrier_label label) {
    if (label.use == barrier_use::semaphore) return phrase().add("semaphore \"%s\"", label.name);
    const char* const what = label.use == barrier_use::ring_empty ? "the release of " : "";
    return phrase().add("%sring \"%s\", stage %d", what, label.name, label.stage);
}

/// `actor` and `site` say who last expected bytes in the round, and where.
[[gnu::cold]] inline phrase bytes_phrase(const phrase& actor, const phrase& site, int expected, int issued) {
    if (expected == 0) return phrase().add("%d bytes were issued but none expected", issued);
    return phrase().add("%s expected %d bytes at %s but issued %d", actor.c_str(), expected, site.c_str(), issued);
}

[[gnu::cold]] inline phrase arrivals_phrase(long long round, int arrived, int needed) {
    return phrase().add("round %lld has %d of its %d arrival%s", round, arrived, needed, needed == 1 ? "" : "s");
}

}  // namespace kittens::detail::check

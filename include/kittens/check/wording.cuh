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

using phrase = bounded_text<256>;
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
    if (kind == role::producer && warp > 0) return phrase().add("the producer's warp %d", warp);
    if (kind == role::producer) return phrase().add("the producer");
    return kind == role::consumer ? phrase().add("consumer %d", warp / 4 - 1) : phrase().add("warp %d", warp);
}

[[gnu::cold]] inline phrase barrier_phrase(barrier_label label) {
    if (label.use == barrier_use::hardware) return phrase().add("hardware barrier %d", label.stage);
    if (label.use == barrier_use::semaphore) return phrase().add("semaphore \"%s\"", label.name);
    const char* const what = label.use == barrier_use::ring_empty ? "the release of " : "";
    return phrase().add("%sring \"%s\", stage %d", what, label.name, label.stage);
}

/// `actor` and `site` say who last expected bytes in the round, and where.
[[gnu::cold]] inline phrase bytes_phrase(const phrase& actor, const phrase& site, int expected, int issued) {
    if (expected == 0) return phrase().add("%d bytes were issued but none expected", issued);
    return phrase().add("%s expected %d bytes at %s but issued %d", actor.c_str(), expected, site.c_str(), issued);
}

[[gnu::cold]] inline phrase arrivals_phrase(int arrived, int needed) {
    return phrase().add("the round has %d of its %d arrival%s", arrived, needed, needed == 1 ? "" : "s");
}

[[gnu::cold]] inline phrase warps_phrase(int arrived, int needed) {
    return phrase().add("it has %d of its %d warps", arrived, needed);
}

[[gnu::cold]] inline phrase requirement_phrase(const char* name, long long value, const char* rule) {
    return phrase().add("%s is %lld; %s", name, value, rule);
}

inline constexpr char unmet_requirement[] = "requirement not met";
inline constexpr char round_is_full[] = "the round has all of its arrivals and waits only for bytes";
inline constexpr char round_is_unseen[] = "this ends a round while the one before may not have been waited for";
inline constexpr char arrivals_left[] = "the block exits with releases left over";
inline constexpr char missed_round[] = "the round before ended unseen, so the wait may name the wrong phase";

/// Adds a line for a wait and one for why it lasts, unless another actor's lines already say the same.
[[gnu::cold]] inline void add_wait(report_text& report, const phrase& actor, const phrase& site, const phrase& what,
                                   const phrase& why) {
    report_text wait;
    wait.add(" waits at %s for %s\n  %s", site.c_str(), what.c_str(), why.c_str());
    if (!report.contains(wait.c_str())) report.add("\n  %s%s", actor.c_str(), wait.c_str());
}

}  // namespace kittens::detail::check

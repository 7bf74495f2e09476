// Is included first in every source of a mutation build, where each mutable call asks `kittens_is_mutant` what to do.
#pragma once

#include <cstdio>
#include <cstdlib>

/// Whether `id` is KITTENS_MUTANT. If KITTENS_MUTANT_LOG names a file, each id that is asked about is noted there.
[[gnu::noinline, gnu::no_sanitize_thread]] inline bool kittens_is_mutant(int id) {
    static int chosen = -2;
    static bool was_asked[1 << 14];
    if (chosen == -2) chosen = getenv("KITTENS_MUTANT") != nullptr ? strtol(getenv("KITTENS_MUTANT"), nullptr, 10) : -1;
    if (!was_asked[id] && getenv("KITTENS_MUTANT_LOG") != nullptr) {
        FILE* const log = fopen(getenv("KITTENS_MUTANT_LOG"), "a");
        fprintf(log, "%d\n", id);
        fclose(log);
    }
    was_asked[id] = true;
    return id == chosen;
}

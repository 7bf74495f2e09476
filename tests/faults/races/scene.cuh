// What the bugs that only the simulator can see have in common.
//
// Each is a function that launches kernels. With `planted` off it is the corrected twin. The report must cite the lines
// that are marked `// <-`, and no others of its file.
#pragma once

#include <kittens/kittens.cuh>

namespace kittens::faults {

inline constexpr int width = 128;
using row = shared_vector<float, width>;

/// Global memory, which starts as zeros.
struct alignas(128) tensors {
    float in[width], partial[4][width], out[4][width];
    int counts[8];
    uint64_t word;
};

struct nothing {};

struct row_storage {
    row values;
    semaphore<> landed{"landed"};
};

template <class Team, class Shared, class Body, bool StartsEarly>
struct kernel_of {
    using team = Team;
    using shared = Shared;
    static constexpr bool starts_early = StartsEarly;
    Body body;

    KITTENS_DEVICE void operator()(shared& memory) const { body(memory); }
};

/// Launches `body(Shared&)`.
template <class Shared = nothing, class Team = warps<4>, class Body>
status run(int blocks, const Body& body) {
    return launch(kernel_of<Team, Shared, Body, false>{body}, {.blocks = {blocks}});
}

/// The same as a dependent launch of one block, whose body does its own waiting.
template <class Shared = nothing, class Body>
status run_early(const Body& body, cudaStream_t stream = nullptr) {
    return launch(kernel_of<warps<4>, Shared, Body, true>{body}, {.blocks = {1}, .stream = stream, .dependent = true});
}

KITTENS_DEVICE int my_block() { return this_block().index().x; }
KITTENS_DEVICE int my_thread() { return this_block().thread(); }

/// Runs `action(me)` in the block's first thread.
template <class Action>
KITTENS_DEVICE void once(Action&& action) {
    elect(this_block(), action);
}

}  // namespace kittens::faults

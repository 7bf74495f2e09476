// The work that threads have started and not yet waited for: copies and matrix products.
#pragma once

#include <kittens/sim/shadow.cuh>

namespace kittens::detail::sim {

struct thread_state;
struct cluster_state;

struct small_copy {
    unsigned char* target;
    const void* source;
    int bytes, source_bytes;
};

/// A copy that has been issued and has not finished.
struct transfer {
    void (*land)(cluster_state&, transfer&) = nullptr;
    const thread_state* issuer = nullptr;
    int barrier = 0;     // of a load: an index into the cluster's mbarriers
    uint32_t group = 0;  // of a store: its issuer's bulk group
    bool is_store = false, adds = false;
    unsigned char* shared = nullptr;
    unsigned char* other = nullptr;  // the far end of a copy without a tensor map
    int bytes = 0;
    const void* map = nullptr;
    int corner[5] = {};
    uint32_t address = 0;
    std::vector<unsigned char> payload;  // what a store has read
    std::vector<small_copy> small_copies;
};

/// One end of a TMA store, which lasts until its issuer waits for its group.
struct grouped_access {
    uint32_t group;
    counted<access> pending;
};

/// The sixteen rows that a warp holds of one column.
struct matrix_column {
    alignas(16) float rows[16];
};

/// Registers that WGMMAs in flight are writing. Their values are here meanwhile.
struct accumulator {
    float* registers[32] = {};
    int users = 0;
    site where{};
    std::vector<matrix_column> columns;
};

struct wgmma_operands : wgmma_form {
    uint64_t a, b;
    bool accumulate;
};

/// One warp's quarter of a WGMMA in flight.
struct product {
    wgmma_operands operands;
    site where;
    uint32_t group;
    counted<access> reads;
    int accumulator_index;
    bool first_user;
    int lanes;
    const uint32_t* a_registers[32];  // null if a is in shared memory
    uint32_t a_words[32][4];
};

}  // namespace kittens::detail::sim

// Who the running thread is, where in the source, and when.
#pragma once

#include <kittens/sim/machine.cuh>

namespace kittens::detail::sim {

KITTENS_SIM_ENTRY int thread_index() { return running->index; }
KITTENS_SIM_ENTRY int block_threads() { return 32 * running->block->warp_count; }
KITTENS_SIM_ENTRY grid_index block_index() { return running->block->index; }
KITTENS_SIM_ENTRY grid_index grid_size() { return running->launch->grid; }
KITTENS_SIM_ENTRY int cluster_rank() { return running->block->rank; }
KITTENS_SIM_ENTRY int cluster_size() { return running->launch->cluster_size; }
KITTENS_SIM_ENTRY uint64_t grid_serial() { return running->launch->serial; }

KITTENS_SIM_ENTRY uint64_t nanoseconds() { return running_cluster().nanoseconds; }
/// Counts its own calls, which keeps events in order and measures nothing.
KITTENS_SIM_ENTRY uint32_t cycles() { return ++running->launch->cycles; }

KITTENS_SIM_ENTRY void set_site(site where) { running->where = where; }
KITTENS_SIM_ENTRY void set_role(check::role role) { running->warp->who.role = role; }

}  // namespace kittens::detail::sim

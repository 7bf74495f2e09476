// The definitions of all that interface.cuh declares.
#pragma once

#include <kittens/sim/atomics.cuh>
#include <kittens/sim/grid.cuh>
#include <kittens/sim/identity.cuh>
#include <kittens/sim/small_copies.cuh>
#include <kittens/sim/transfers.cuh>
#include <kittens/sim/wgmma.cuh>

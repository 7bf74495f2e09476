// The instruction layer, `kittens::detail::ptx`: real instructions under nvcc, the simulator's under a host compiler.
#pragma once

#include <kittens/base/config.cuh>

#ifdef KITTENS_SIMULATED
#include <kittens/sim/instructions.cuh>
#else
#include <kittens/ptx/arithmetic.cuh>
#include <kittens/ptx/mbarrier.cuh>
#include <kittens/ptx/memory.cuh>
#include <kittens/ptx/mma.cuh>
#include <kittens/ptx/packed.cuh>
#include <kittens/ptx/thread.cuh>
#include <kittens/ptx/tma.cuh>
#include <kittens/ptx/wgmma.cuh>
#endif

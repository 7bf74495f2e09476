// Measured choices in place of the cost models'. Any C++20 compiler can include this; link kittens::kernels.
#pragma once

#include <kittens/host/status.cuh>

namespace kittens {

/// Makes `gemm` and `attention` use, from now on and in every thread, the choices in a file that
/// `kittens-profiler tune --save` wrote. They replace any that were loaded before, and a null path forgets those. A
/// file that is refused changes nothing.
status load_tuning(const char* path);

}  // namespace kittens

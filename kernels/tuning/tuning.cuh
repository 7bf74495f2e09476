// Measured choices in place of the cost models'. Any C++20 compiler can include this; link kittens::kernels.
#pragma once

#include <kittens/host/status.cuh>

namespace kittens {

/// Makes the calls use, from now on and in every thread, the choices in a file that `kittens-profiler tune --save`
/// wrote, and compiles those that are not prebuilt, as `prepare` does. They replace any that were loaded before, and a
/// null path forgets those. A file that is refused changes no choice.
status load_tuning(const char* path);

}  // namespace kittens

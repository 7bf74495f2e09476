// What the profiler needs of a machine, and what it finds.
#pragma once

#include <tools/profiler/core/plan.cuh>

namespace kittens::profiler::detail {

std::vector<finding> examine_machine(const build_options& options);

}  // namespace kittens::profiler::detail

// The shapes that a command is for: from flags, a preset or a CSV file.
#pragma once

#include <tools/profiler/core/request.cuh>

namespace kittens::profiler::detail {

/// The error begins with `source`.
int64_t parse_number(const std::string& source, const std::string& given, int64_t least, int64_t most);

/// Each row of the preset or file, with every combination of the flags' values.
std::vector<shape> shapes_of(const request& asked);

}  // namespace kittens::profiler::detail

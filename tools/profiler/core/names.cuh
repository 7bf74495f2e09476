// Names in messages, and what a mistyped one may have meant.
#pragma once

#include <string>
#include <vector>

namespace kittens::profiler::detail {

std::string joined(const std::vector<std::string>& parts, const char* separator = ", ");

/// In lower case, without surrounding spaces.
std::string folded(const std::string& text);

/// "--tile-n" for "tile_n".
std::string flag_for(const std::string& name);

/// The choice that `given` is, apart from case. Nothing else is accepted; the error begins with `source`.
std::string choose_name(const std::string& source, const std::string& given, const std::vector<std::string>& choices);

}  // namespace kittens::profiler::detail

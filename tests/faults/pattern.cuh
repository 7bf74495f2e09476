// Matching the text of a report.
#pragma once

#include <string_view>

namespace kittens::faults {

/// Whether the text contains the pattern, in which `*` stands for any text.
inline bool matches(std::string_view text, std::string_view pattern) {
    while (true) {
        const std::string_view part = pattern.substr(0, pattern.find('*'));
        const size_t found = text.find(part);
        if (found == std::string_view::npos) return false;
        if (part.size() == pattern.size()) return true;
        text.remove_prefix(found + part.size());
        pattern.remove_prefix(part.size() + 1);
    }
}

}  // namespace kittens::faults

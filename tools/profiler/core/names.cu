#include <tools/profiler/core/names.cuh>
#include <tools/profiler/core/plan.cuh>

#include <algorithm>
#include <numeric>
#include <utility>

namespace kittens::profiler::detail {
namespace {

size_t edit_distance(const std::string& from, const std::string& to) {
    std::vector<size_t> costs(to.size() + 1);
    std::iota(costs.begin(), costs.end(), 0);
    for (const char letter : from) {
        size_t diagonal = costs[0]++;
        for (size_t at = 0; at < to.size(); ++at) {
            const size_t least = std::min({costs[at] + 1, costs[at + 1] + 1, diagonal + (letter == to[at] ? 0 : 1)});
            diagonal = std::exchange(costs[at + 1], least);
        }
    }
    return costs.back();
}

bool could_mean(const std::string& name, const std::string& choice) {
    if (name == "f8" || name == "fp8" || name == "float8") return choice == "e4m3" || choice == "e5m2";
    return !name.empty() && choice.find(name) != std::string::npos;
}

}  // namespace

std::string joined(const std::vector<std::string>& parts, const char* separator) {
    std::string text;
    for (const std::string& part : parts) text += (&part == parts.data() ? "" : separator) + part;
    return text;
}

std::string folded(const std::string& text) {
    const size_t first = text.find_first_not_of(" \t"), last = text.find_last_not_of(" \t");
    std::string result = first == std::string::npos ? "" : text.substr(first, last + 1 - first);
    for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return result;
}

std::string flag_for(const std::string& name) {
    std::string flag = "--" + name;
    std::replace(flag.begin(), flag.end(), '_', '-');
    return flag;
}

std::string choose_name(const std::string& source, const std::string& given, const std::vector<std::string>& choices) {
    std::string name = folded(given);
    if (std::find(choices.begin(), choices.end(), name) != choices.end()) return name;
    std::vector<std::string> meanings;
    std::copy_if(choices.begin(), choices.end(), std::back_inserter(meanings),
                 [&](const std::string& choice) { return could_mean(name, choice); });
    const std::string start = source + ": \"" + given + "\" is ";
    if (meanings.size() > 1) throw usage_error(start + "ambiguous; it could be " + joined(meanings, " or "));
    const auto nearer = [&](const std::string& one, const std::string& other) {
        return edit_distance(name, one) < edit_distance(name, other);
    };
    const std::string nearest =
        meanings.empty() ? *std::min_element(choices.begin(), choices.end(), nearer) : meanings[0];
    throw usage_error(start + "not one of " + joined(choices) + "; the nearest is " + nearest);
}

}  // namespace kittens::profiler::detail

#include <tools/profiler/core/names.cuh>
#include <tools/profiler/core/selection.cuh>
#include <tools/profiler/core/shapes.cuh>
#include <tools/profiler/device/device.cuh>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kittens::profiler::detail {
namespace {

/// `matching` have passed the filters so far, valid or not, and `valid` are those that may be used.
void require_value(const plan& described, const std::vector<size_t>& matching, const std::vector<size_t>& valid,
                   const setting& wanted, const std::string& earlier) {
    int64_t nearest = value_in(described.variants[valid[0]].configuration, wanted.name);
    for (const size_t index : valid) {
        const int64_t value = value_in(described.variants[index].configuration, wanted.name);
        if (std::abs(value - wanted.value) < std::abs(nearest - wanted.value)) nearest = value;
    }
    if (nearest == wanted.value) return;
    const std::string flag = flag_for(wanted.name);
    std::string message = flag + " " + std::to_string(wanted.value) + " matches none of the " +
                          std::to_string(valid.size()) + " configurations" +
                          (earlier.empty() ? "" : " left by" + earlier);
    for (const size_t index : matching) {
        if (value_in(described.variants[index].configuration, wanted.name) != wanted.value) continue;
        message += ": " + described.variants[index].why_invalid;
        break;
    }
    throw usage_error(message + "; the nearest is " + flag + " " + std::to_string(nearest));
}

void keep_prebuilt(const plan& described, std::vector<size_t>& kept, const std::string& cause) {
    const settings wanted = described.variants[kept[0]].configuration;
    const size_t before = kept.size();
    std::erase_if(kept, [&](size_t index) { return !described.variants[index].prebuilt; });
    if (!kept.empty()) return;
    std::string nearest = "nothing is prebuilt for these types";
    double least = HUGE_VAL;
    for (const variant& candidate : described.variants) {
        double distance = 0;
        for (const setting& one : wanted) {
            distance += std::abs(std::log1p(value_in(candidate.configuration, one.name)) - std::log1p(one.value));
        }
        if (!candidate.prebuilt || distance >= least) continue;
        least = distance;
        nearest = "the nearest that is prebuilt is " + to_text(candidate.configuration);
    }
    throw usage_error(cause + " matches none of the " + std::to_string(before) + " configurations left; " + nearest);
}

}  // namespace

plan plan_for(const request& asked, const shape& values) {
    plan described;
    described.values = values;
    for (const std::string& name : asked.family->setting_names) {
        filter wanted{name, {}};
        for (const std::string& given : asked.given.at(name)) {
            wanted.values.push_back(parse_number(flag_for(name), given, 0, 1 << 20));
        }
        if (!wanted.values.empty()) described.filters.push_back(wanted);
    }
    asked.family->describe(described);
    return described;
}

bool is_filtered(const request& asked) {
    const std::vector<std::string>& names = asked.family->setting_names;
    const auto is_given = [&](const std::string& name) { return !asked.given.at(name).empty(); };
    return asked.prebuilt || asked.all || std::any_of(names.begin(), names.end(), is_given);
}

std::vector<size_t> select_variants(const request& asked, const plan& described, bool to_run) {
    std::vector<size_t> matching(described.variants.size());
    std::iota(matching.begin(), matching.end(), 0);
    std::vector<size_t> kept = matching;
    if (!asked.invalid) std::erase_if(kept, [&](size_t at) { return !described.variants[at].why_invalid.empty(); });
    if (kept.empty()) throw usage_error("no configuration is valid: " + described.variants[0].why_invalid);

    std::string earlier;
    for (const filter& wanted : described.filters) {
        for (const int64_t value : wanted.values)
            require_value(described, matching, kept, {wanted.name, value}, earlier);
        const auto fails = [&](size_t index) {
            const int64_t value = value_in(described.variants[index].configuration, wanted.name);
            return std::find(wanted.values.begin(), wanted.values.end(), value) == wanted.values.end();
        };
        std::erase_if(matching, fails);
        std::erase_if(kept, fails);
        earlier += " " + flag_for(wanted.name) + " " + joined(asked.given.at(wanted.name), ",");
    }
    if (asked.prebuilt) keep_prebuilt(described, kept, "--prebuilt");
    if (to_run && device::is_simulated())
        keep_prebuilt(described, kept, "the simulator runs only what is prebuilt, which");
    return kept;
}

size_t default_variant(const plan& described) {
    if (!described.choose) return 0;
    settings chosen = described.choose();
    if (chosen.empty()) {
        double least = HUGE_VAL;
        for (const variant& one : described.variants) {
            const double cycles =
                one.why_invalid.empty() && one.searched ? described.estimate(one.configuration) : HUGE_VAL;
            if (cycles < least) chosen = one.configuration, least = cycles;
        }
    }
    for (size_t index = 0; index < described.variants.size(); ++index) {
        if (described.variants[index].configuration == chosen) return index;
    }
    throw std::logic_error("the host call takes " + to_text(chosen) + ", which the profiler does not list");
}

std::optional<size_t> single_variant(const request& asked, const plan& described, const std::string& purpose) {
    const std::vector<size_t> selected = select_variants(asked, described, true);
    if (!is_filtered(asked)) return {};
    if (selected.size() == 1) return selected[0];
    std::string message =
        purpose + " takes one configuration, and the filters leave " + std::to_string(selected.size());
    for (size_t index = 0; index < std::min<size_t>(selected.size(), 12); ++index) {
        message += "\n  " + to_text(described.variants[selected[index]].configuration);
    }
    throw usage_error(message + (selected.size() > 12 ? "\n  ..." : ""));
}

bool needs_nvrtc(const request& asked, const variant& chosen) {
    // The simulator's kernels always record traces and check what `require` asks.
    const bool special = (asked.build.traced || asked.build.device_asserts) && !device::is_simulated();
    return chosen.on_demand && (!chosen.prebuilt || special);
}

start_function start_of(const request& asked, const variant& chosen) {
    return needs_nvrtc(asked, chosen) ? chosen.on_demand->load(asked.build) : chosen.prebuilt;
}

}  // namespace kittens::profiler::detail

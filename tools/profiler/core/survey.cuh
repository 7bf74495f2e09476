// What the commands do before they touch a device.
#pragma once

#include <tools/profiler/core/request.cuh>

namespace kittens::profiler::detail {

/// Which of a plan's variants a command will use.
using picker = std::function<std::vector<size_t>(const plan&)>;

struct survey {
    /// With "auto" replaced.
    std::vector<shape> shapes;
    /// What the picked variants need from NVRTC, by source.
    std::map<std::string, recipe> recipes;
};

/// Goes through all the shapes, so that a mistake in the last shows before the first is run.
survey survey_of(const request& asked, const picker& pick);

/// Refuses to time a tracing build, and says so if the times will be the simulator's.
void prepare_to_time(const request& asked);

/// "prebuilt" or "nvrtc".
const char* origin_of(const request& asked, const variant& chosen);

}  // namespace kittens::profiler::detail

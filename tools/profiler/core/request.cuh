// What the command line asks for, and the commands that do it.
#pragma once

#include <tools/profiler/core/plan.cuh>

namespace kittens::profiler::detail {

struct request {
    const program* subject = nullptr;
    const operation_family* family = nullptr;

    /// The flags that name a parameter or a setting.
    std::map<std::string, std::vector<std::string>> given;
    std::string preset, shapes_file;
    bool prebuilt = false, all = false, invalid = false, compile = false;

    std::string format = "table", output, save, times, tuning;
    build_options build;
    int jobs = 0;

    uint64_t seed = 1;
    bool sustained = false, once = false, no_baseline = false;
    int timeout_seconds = 60;
    int blocks = 2, events = 16384;
};

// Each returns whether all went well.
bool list_command(const request& asked);
bool run_command(const request& asked);
bool tune_command(const request& asked);
bool trace_command(const request& asked);
bool doctor_command(const request& asked);

}  // namespace kittens::profiler::detail

#include <tools/profiler/core/selection.cuh>
#include <tools/profiler/core/shapes.cuh>
#include <tools/profiler/core/survey.cuh>
#include <tools/profiler/device/device.cuh>

#include <iostream>

namespace kittens::profiler::detail {

survey survey_of(const request& asked, const picker& pick) {
    survey result;
    for (const shape& values : shapes_of(asked)) {
        const plan described = plan_for(asked, values);
        for (const size_t index : pick(described)) {
            const variant& picked = described.variants[index];
            if (needs_nvrtc(asked, picked) || (asked.compile && picked.on_demand)) {
                result.recipes.emplace(picked.on_demand->source, *picked.on_demand);
            }
        }
        result.shapes.push_back(described.values);
    }
    return result;
}

void prepare_to_time(const request& asked) {
    if (device::is_simulated()) {
        std::cerr << "note: this is the CPU simulator; its times are the CPU's, and say nothing of a GPU's\n";
    } else if (asked.subject->traced) {
        throw usage_error("this is a tracing build, which is slower; time one built without KITTENS_TRACED");
    }
}

const char* origin_of(const request& asked, const variant& chosen) {
    return needs_nvrtc(asked, chosen) ? "nvrtc" : "prebuilt";
}

}  // namespace kittens::profiler::detail

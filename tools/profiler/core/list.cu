// The commands that start no kernel: list and doctor.
#include <tools/profiler/core/processes.cuh>
#include <tools/profiler/core/selection.cuh>
#include <tools/profiler/core/survey.cuh>

namespace kittens::profiler::detail {

bool list_command(const request& asked) {
    const picker pick = [&](const plan& described) { return select_variants(asked, described, false); };
    const survey surveyed = survey_of(asked, pick);
    report results(asked.format, "--output", asked.output);
    results.factor_out(surveyed.shapes);
    if (asked.compile) compile_in_parallel(asked, surveyed.recipes);

    bool all_compiled = true;
    for (const shape& values : surveyed.shapes) {
        const plan described = plan_for(asked, values);
        for (const size_t index : pick(described)) {
            const variant& listed = described.variants[index];
            const bool valid = listed.why_invalid.empty();
            row cells = row_for(asked, values, listed.configuration);
            cells["prebuilt"] = listed.prebuilt != nullptr;
            cells["searched"] = valid && listed.searched;
            cells["status"] = valid ? "valid" : "invalid";
            cells["note"] = listed.why_invalid;
            try {
                if (asked.compile && listed.on_demand) {
                    cells["note"] = listed.on_demand->compile(asked.build);
                    cells["status"] = "compiled";
                }
            } catch (const std::exception& error) {
                cells["status"] = "failed";
                cells["note"] = error.what();
                all_compiled = false;
            }
            results.add(cells);
        }
    }
    results.finish();
    return all_compiled;
}

bool doctor_command(const request& asked) {
    report results(asked.format, "--output", asked.output);
    bool can_time = true;
    for (const finding& one : asked.subject->examine(asked.build)) {
        row cells;
        cells["subject"] = one.subject;
        cells["status"] = one.advice.empty() ? "ok" : one.blocks_timing ? "problem" : "note";
        cells["finding"] = one.advice.empty() ? one.found : one.found + ". " + one.advice;
        results.add(cells);
        can_time = can_time && (one.advice.empty() || !one.blocks_timing);
    }
    results.finish();
    return can_time;
}

}  // namespace kittens::profiler::detail

// The run command: verify, then time.
#include <tools/profiler/core/bench.cuh>
#include <tools/profiler/core/processes.cuh>
#include <tools/profiler/core/selection.cuh>
#include <tools/profiler/core/survey.cuh>
#include <tools/profiler/device/device.cuh>

#include <iostream>

namespace kittens::profiler::detail {
namespace {

// cuBLASLt may round partial sums to the result's type.
constexpr double baseline_slack = 4;

struct outcome {
    /// Ours and then, if it ran, cuBLASLt's.
    std::vector<timing> times;
    int64_t compared = 0;
    std::string failure, note;
};

row run_row(const request& asked, const plan& described, const variant* chosen, const outcome& result) {
    row cells = row_for(asked, described.values, chosen == nullptr ? settings{} : chosen->configuration);
    cells["device"] = device::name();
    cells["origin"] = chosen == nullptr ? "" : origin_of(asked, *chosen);
    for (const char* name : {"us", "spread", "tflops", "gbps", "cublaslt_us", "vs_cublaslt"}) cells[name] = nullptr;
    if (!result.times.empty()) {
        const timing& ours = result.times[0];
        cells["us"] = ours.median;
        cells["spread"] = (ours.most - ours.least) / ours.median;
        if (described.flops > 0) cells["tflops"] = described.flops / ours.median * 1e-6;
        cells["gbps"] = described.bytes / ours.median * 1e-3;
    }
    if (result.times.size() > 1) {
        cells["cublaslt_us"] = result.times[1].median;
        cells["vs_cublaslt"] = result.times[1].median / result.times[0].median;
    }
    cells["compared"] = result.compared;
    cells["status"] = result.failure.empty() ? "ok" : "failed";
    cells["note"] = result.failure.empty() ? result.note : result.failure;
    return cells;
}

void run_shape(const request& asked, const shape& values, const worker_link& link) {
    const plan described = plan_for(asked, values);
    std::vector<size_t> chosen = select_variants(asked, described, true);
    std::optional<bench> data;
    outcome common;
    common.failure = link.attempt("making the inputs", [&] {
        data.emplace(described, asked.seed, true);
        if (!is_filtered(asked)) chosen = {default_variant(described)};
    });
    if (!common.failure.empty()) return link.send("row", run_row(asked, described, nullptr, common));

    const method how = asked.sustained ? sustained_load : rested_bursts;
    std::optional<contestant> baseline;
    if (described.baseline && !asked.no_baseline) {
        const std::string refusal =
            link.attempt("cuBLASLt", [&] { baseline = data->verified(described.baseline(), how, baseline_slack); });
        if (!refusal.empty()) common.note = "cuBLASLt: " + refusal;
    }
    for (size_t index = link.already_sent("row"); index < chosen.size(); ++index) {
        const variant& timed = described.variants[chosen[index]];
        const std::string step = std::to_string(index + 1) + " of " + std::to_string(chosen.size());
        outcome result = common;
        result.failure = link.attempt(step + ", " + to_text(timed.configuration), [&] {
            std::vector<contestant> contestants{data->verified(start_of(asked, timed), how)};
            if (baseline) contestants.push_back(*baseline);
            result.times = race(contestants, how);
            result.compared = data->compared();
            const std::string slowed = needs_nvrtc(asked, timed) ? timed.on_demand->compile(asked.build) : "";
            if (!slowed.empty()) result.note = slowed + (result.note.empty() ? "" : "; " + result.note);
        });
        link.send("row", run_row(asked, described, &timed, result));
    }
}

/// It stays in this process, which is the one that a profiler watches.
bool run_once(const request& asked, const std::vector<shape>& shapes, report& results) {
    if (shapes.size() > 1) throw usage_error("--once takes one shape, not " + std::to_string(shapes.size()));
    const plan described = plan_for(asked, shapes[0]);
    const std::optional<size_t> only = single_variant(asked, described, "--once");
    device::name();
    const bench data(described, asked.seed, false);
    const variant& chosen = described.variants[only ? *only : default_variant(described)];
    const start_function start = start_of(asked, chosen);
    data.poison_outputs();
    device::run_marked(start);
    data.check_outputs();
    results.add(run_row(asked, described, &chosen, {{}, data.compared(), "", "one launch, not timed"}));
    results.finish();
    return true;
}

}  // namespace

bool run_command(const request& asked) {
    const survey surveyed = survey_of(asked, [&](const plan& described) {
        const std::vector<size_t> selected = select_variants(asked, described, true);
        return is_filtered(asked) ? selected : std::vector<size_t>{};
    });
    if (!asked.tuning.empty()) {
        const status loaded = asked.subject->load_tuning(asked.tuning.c_str());
        if (!loaded.ok()) throw usage_error(std::string("--tuning: ") + loaded.message());
    }
    report results(asked.format, "--output", asked.output);
    results.factor_out(surveyed.shapes);
    if (asked.once) return run_once(asked, surveyed.shapes, results);

    prepare_to_time(asked);
    if (!surveyed.recipes.empty()) require_device();
    compile_in_parallel(asked, surveyed.recipes);
    int failures = 0;
    sweep::run(
        surveyed.shapes.size(), asked.timeout_seconds,
        [&](size_t index, const worker_link& link) { run_shape(asked, surveyed.shapes[index], link); },
        [&](const std::string& /*channel*/, const row& cells) {
            results.add(cells);
            failures += cells["status"] == "ok" ? 0 : 1;
        });
    results.finish();
    if (failures > 0) std::cerr << failures << " failed\n";
    return failures == 0;
}

}  // namespace kittens::profiler::detail

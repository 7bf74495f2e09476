// The tune command: a short burst of every configuration, then a full race between the best.
#include <tools/profiler/core/bench.cuh>
#include <tools/profiler/core/names.cuh>
#include <tools/profiler/core/processes.cuh>
#include <tools/profiler/core/selection.cuh>
#include <tools/profiler/core/survey.cuh>
#include <tools/profiler/device/device.cuh>

#include <cmath>
#include <filesystem>
#include <iostream>

namespace kittens::profiler::detail {
namespace {

constexpr size_t fastest_in_final = 3;

std::vector<size_t> searched_variants(const request& asked, const plan& described) {
    const std::vector<size_t> selected = select_variants(asked, described, true);
    std::vector<size_t> searched = selected;
    if (!asked.all) std::erase_if(searched, [&](size_t index) { return !described.variants[index].searched; });
    return searched.empty() ? selected : searched;
}

struct trial {
    const variant* tried = nullptr;
    start_function start = {};
    std::string failure = {};
    std::optional<double> first_us = {}, final_us = {};
};

class shape_tuner {
public:
    shape_tuner(const request& asked, const shape& values, const worker_link& link)
        : asked_(asked), described_(plan_for(asked, values)), link_(link) {}

    void tune() {
        std::vector<size_t> searched = searched_variants(asked_, described_);
        failure_ = link_.attempt("making the inputs", [&] {
            data_.emplace(described_, asked_.seed, true);
            const size_t usual = default_variant(described_);
            std::erase_if(searched, [&](size_t index) { return index == usual || !fits(described_.variants[index]); });
            searched.insert(searched.begin(), usual);
        });
        if (failure_.empty()) {
            for (const size_t index : searched) try_briefly(described_.variants[index], searched.size());
            hold_final();
        }
        for (const trial& one : trials_) link_.send("trial", trial_row(one));
        send_result();
    }

private:
    /// A cluster may need more SMs than the device has.
    bool fits(const variant& one) const {
        return !described_.estimate || std::isfinite(described_.estimate(one.configuration));
    }

    void try_briefly(const variant& tried, size_t total) {
        const std::string step = std::to_string(trials_.size() + 1) + " of " + std::to_string(total);
        trial& current = trials_.emplace_back(trial{&tried});
        current.failure = link_.attempt(step + ", " + to_text(tried.configuration), [&] {
            current.start = start_of(asked_, tried);
            current.first_us = race({data_->verified(current.start, brief_bursts)}, brief_bursts)[0].median;
        });
    }

    /// Between the fastest, the fastest that are prebuilt, and the default, which is the first trial.
    void hold_final() {
        std::vector<trial*> ranked, finalists;
        for (trial& one : trials_) {
            if (one.first_us) ranked.push_back(&one);
        }
        std::sort(ranked.begin(), ranked.end(),
                  [](trial* one, trial* other) { return one->first_us < other->first_us; });
        int prebuilt = 0;
        for (trial* one : ranked) {
            const bool leads_prebuilt = one->tried->prebuilt && ++prebuilt <= 2;
            if (finalists.size() >= fastest_in_final && !leads_prebuilt && one != trials_.data()) continue;
            finalists.push_back(one);
        }
        failure_ = finalists.empty() ? trials_[0].failure : link_.attempt("the final", [&] {
            const method how = asked_.sustained ? sustained_load : rested_bursts;
            std::vector<contestant> contestants;
            contestants.reserve(finalists.size());
            for (const trial* one : finalists) contestants.push_back(data_->verified(one->start, how));
            const std::vector<timing> times = race(contestants, how);
            for (size_t index = 0; index < times.size(); ++index) finalists[index]->final_us = times[index].median;
        });
    }

    const trial* fastest(bool prebuilt_only) const {
        const trial* best = nullptr;
        for (const trial& one : trials_) {
            const bool eligible = one.final_us && (one.tried->prebuilt || !prebuilt_only);
            if (eligible && (best == nullptr || one.final_us < best->final_us)) best = &one;
        }
        return best;
    }

    static row or_null(std::optional<double> value) { return value ? row(*value) : row(); }

    row start_row(const trial* of) const {
        row cells = row_for(asked_, described_.values, of == nullptr ? settings{} : of->tried->configuration);
        cells["device"] = device::name();
        cells["origin"] = of == nullptr ? "" : origin_of(asked_, *of->tried);
        cells["us"] = of == nullptr ? row() : or_null(of->final_us);
        return cells;
    }

    row trial_row(const trial& one) const {
        row cells = start_row(&one);
        cells["brief_us"] = or_null(one.first_us);
        cells["model_cycles"] =
            described_.estimate && one.first_us ? row(described_.estimate(one.tried->configuration)) : row();
        cells["is_default"] = &one == trials_.data();
        cells["status"] = one.failure.empty() ? "ok" : "failed";
        cells["note"] = one.failure;
        return cells;
    }

    void send_result() const {
        const trial *best = fastest(false), *prebuilt = fastest(true);
        const trial* usual = !trials_.empty() && trials_[0].final_us ? trials_.data() : nullptr;
        row cells = start_row(best);
        cells["default_us"] = usual == nullptr ? row() : or_null(usual->final_us);
        cells["default_gap"] =
            usual == nullptr ? row() : row(usual->final_us.value_or(0) / best->final_us.value_or(0) - 1);
        cells["prebuilt_us"] = prebuilt == nullptr ? row() : or_null(prebuilt->final_us);
        cells["tried"] = trials_.size();
        cells["default"] = trials_.empty() ? "" : to_text(trials_[0].tried->configuration);
        cells["status"] = failure_.empty() ? "ok" : "failed";
        cells["note"] = failure_;
        link_.send("row", cells);

        if (best == nullptr || !described_.tuning_line) return;
        link_.send("line", described_.tuning_line(best->tried->configuration));
    }

    const request& asked_;
    const plan described_;
    const worker_link& link_;
    std::optional<bench> data_;
    std::vector<trial> trials_;
    std::string failure_;
};

/// Replaces the file in one step, so that an application never reads half of it.
void save_tuning(const std::string& path, const std::vector<std::string>& lines) {
    const std::string draft = path + ".partial";
    if (!(open_output("--save", draft) << joined(lines, "\n") << '\n').flush()) {
        throw std::runtime_error("--save: cannot write " + draft + ": " + strerror(errno));
    }
    std::filesystem::rename(draft, path);
}

void require_savable(const std::string& path) {
    if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path)) {
        throw usage_error("--save: " + path + " is not a regular file; name one");
    }
    open_output("--save", path + ".partial");
    std::filesystem::remove(path + ".partial");
}

}  // namespace

bool tune_command(const request& asked) {
    const survey surveyed =
        survey_of(asked, [&](const plan& described) { return searched_variants(asked, described); });
    if (!asked.save.empty()) require_savable(asked.save);
    report results(asked.format, "--output", asked.output);
    results.factor_out(surveyed.shapes);
    std::optional<report> trials;
    if (!asked.times.empty()) trials.emplace("csv", "--times", asked.times);
    prepare_to_time(asked);
    if (!surveyed.recipes.empty()) require_device();
    compile_in_parallel(asked, surveyed.recipes);

    std::vector<std::string> lines;
    int failures = 0, gaps = 0;
    double log_sum = 0;
    const auto receive = [&](const std::string& channel, const row& message) {
        if (channel == "line") {
            lines.push_back(message.get<std::string>());
            if (!asked.save.empty()) save_tuning(asked.save, lines);
            return;
        }
        failures += message["status"] == "ok" ? 0 : 1;
        if (channel == "trial") {
            if (trials) trials->add(message);
            if (message["status"] == "ok") return;
            clear_progress();
            std::cerr << "failed: " << to_json(message) << '\n';
            return;
        }
        results.add(message);
        if (lines.empty())
            lines = {asked.subject->tuning_header, "# measured on " + message["device"].get<std::string>()};
        if (!message["default_gap"].is_null()) log_sum += std::log1p(message["default_gap"].get<double>()), ++gaps;
    };
    sweep::run(
        surveyed.shapes.size(), asked.timeout_seconds,
        [&](size_t index, const worker_link& link) { shape_tuner(asked, surveyed.shapes[index], link).tune(); },
        receive);
    results.finish();
    if (trials) trials->finish();
    if (gaps > 0) {
        fprintf(stderr, "the default takes %.1f%% longer than the best, as a geometric mean over %d shape%s\n",
                100 * std::expm1(log_sum / gaps), gaps, gaps == 1 ? "" : "s");
    }
    return failures == 0;
}

}  // namespace kittens::profiler::detail

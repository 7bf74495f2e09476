// Fits the GEMM's cost model to times from `kittens-profiler tune gemm --times FILE`, and prints its constants:
//
//     fit_gemm_cost_sim TIMES.csv [OTHER_TIMES.csv ...]
//
// Only the first file is fitted. For each, it reports how much longer the model's choice takes than the best.
#include <kittens/kernels/gemm/host/cost.cuh>

#include <array>
#include <bit>
#include <fstream>
#include <map>
#include <numeric>
#include <sstream>
#include <vector>

namespace {

using namespace kittens;
using namespace kittens::kernels;

struct trial {
    gemm_key key;
    double cycles;
};
struct timed_shape {
    gemm_problem problem;
    std::vector<trial> trials;
    double least = HUGE_VAL;
};
using sweep = std::map<std::string, timed_shape>;

/// The constants' logarithms, so that they stay positive and are all of one scale.
constexpr size_t count = sizeof(gemm_costs) / sizeof(double);
using point = std::array<double, count>;

gemm_costs costs_at(point logs) {
    for (double& value : logs) value = std::exp(value);
    return std::bit_cast<gemm_costs>(logs);
}

/// Only the last column, a note, can be quoted.
std::vector<std::string> cells_of(const std::string& line) {
    std::vector<std::string> cells;
    std::istringstream text(line);
    for (std::string cell; std::getline(text, cell, ',');) cells.push_back(cell);
    return cells;
}

template <class Enum, class Names>
Enum named(const Names& names, const std::string& name) {
    const auto found = std::find(std::begin(names), std::end(names), name);
    if (found == std::end(names)) throw std::runtime_error("\"" + name + "\" is no type, summing or grouping");
    return static_cast<Enum>(found - std::begin(names));
}

void add_row(sweep& to, const std::map<std::string, std::string>& row) {
    const auto text = [&](const std::string& name) {
        if (!row.contains(name)) throw std::runtime_error("a row has no column " + name);
        return row.at(name);
    };
    const auto number = [&](const char* name) { return std::stoi(text(name)); };
    if (text("status") != "ok" || text("brief_us").empty()) return;
    std::string title;
    for (const char* name : {"dtype", "d_dtype", "summing", "grouping", "groups", "m", "n", "k"})
        title += " " + text(name);
    timed_shape& shape = to[title];
    gemm_problem& problem = shape.problem;
    const auto type = named<dtype>(dtype_names, text("dtype"));
    problem.kind = {type, type, named<dtype>(dtype_names, text("d_dtype")),
                    named<gemm_summing>(summing_names, text("summing"))};
    problem.by = named<grouping>(grouping_names, text("grouping"));
    problem.groups = number("groups"), problem.expected_m = number("m"), problem.n = number("n"),
    problem.k = number("k");
    const bool shares_rows = problem.by == grouping::contiguous || problem.by == grouping::ragged;
    problem.m = problem.expected_m * (shares_rows ? problem.groups : 1);
    problem.where = {.sms = 132, .capacity = {132, {0, 132, 66, 0, 30, 0, 0, 0, 14}}};  // an H100 SXM
    problem.workspace_bytes = SIZE_MAX;
    const gemm_config config{number("tile_m"), number("tile_n"), number("stages"),  number("cluster"),
                             number("split"),  number("swap"),   number("stream_k")};
    shape.trials.push_back({{config, problem.kind}, std::stod(text("brief_us")) * cycles_per_microsecond});
    shape.least = std::min(shape.least, shape.trials.back().cycles);
}

sweep read_sweep(const char* path) {
    std::ifstream file(path);
    std::string line;
    if (!std::getline(file, line)) throw std::runtime_error(std::string("cannot read ") + path);
    const std::vector<std::string> names = cells_of(line);
    sweep shapes;
    while (std::getline(file, line)) {
        const std::vector<std::string> cells = cells_of(line);
        std::map<std::string, std::string> row;
        for (size_t index = 0; index < std::min(names.size(), cells.size()); ++index) row[names[index]] = cells[index];
        add_row(shapes, row);
    }
    if (shapes.empty()) throw std::runtime_error(std::string(path) + " has no times");
    return shapes;
}

/// Each trial's error, as a logarithm. Only the order of a shape's trials matters, so most of the error that they share
/// is forgiven, and those near the best weigh most. A constant that the times say little about stays near its value.
std::vector<double> errors_at(const point& logs, const sweep& shapes) {
    const gemm_costs costs = costs_at(logs);
    std::vector<double> errors;
    for (const auto& [title, shape] : shapes) {
        const auto weight = [least = shape.least](const trial& one) {
            return least * least * least / (one.cycles * one.cycles * one.cycles);
        };
        const size_t first = errors.size();
        double sum = 0, total = 0;
        for (const trial& one : shape.trials) {
            errors.push_back(std::log(estimated_cycles(one.key, shape.problem, costs) / one.cycles));
            sum += weight(one) * errors.back(), total += weight(one);
        }
        for (size_t index = first; index < errors.size(); ++index) {
            errors[index] =
                (errors[index] - 0.7 * sum / total) * weight(shape.trials[index - first]) / std::sqrt(total);
        }
    }
    const auto before = std::bit_cast<point>(gemm_costs{});
    for (size_t index = 0; index < count; ++index) errors.push_back(0.04 * (logs[index] - std::log(before[index])));
    return errors;
}

double dot(const std::vector<double>& a, const std::vector<double>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// One step of the Levenberg-Marquardt method, by Gauss-Jordan elimination.
point stepped(point logs, const sweep& shapes, double damping) {
    constexpr double nudge = 1e-3;
    const std::vector<double> errors = errors_at(logs, shapes);
    std::array<std::vector<double>, count> slopes;
    for (size_t i = 0; i < count; ++i) {
        point moved = logs;
        moved[i] += nudge;
        slopes[i] = errors_at(moved, shapes);
        for (size_t at = 0; at < errors.size(); ++at) slopes[i][at] = (slopes[i][at] - errors[at]) / nudge;
    }
    double equations[count][count + 1];
    for (size_t i = 0; i < count; ++i) {
        for (size_t j = 0; j <= i; ++j) equations[i][j] = equations[j][i] = dot(slopes[i], slopes[j]);
        equations[i][i] += damping, equations[i][count] = -dot(slopes[i], errors);
    }
    for (size_t i = 0; i < count; ++i) {
        for (size_t other = 0; other < count; ++other) {
            const double factor = other == i ? 0 : equations[other][i] / equations[i][i];
            for (size_t j = 0; j <= count; ++j) equations[other][j] -= factor * equations[i][j];
        }
    }
    for (size_t i = 0; i < count; ++i) logs[i] += equations[i][count] / equations[i][i];
    return logs;
}

gemm_costs fitted(const sweep& shapes) {
    const auto loss_at = [&](const point& logs) {
        const std::vector<double> errors = errors_at(logs, shapes);
        return dot(errors, errors);
    };
    auto logs = std::bit_cast<point>(gemm_costs{});
    for (double& value : logs) value = std::log(value);
    double damping = 0.01;
    for (int step = 0; step < 25; ++step) {
        const point next = stepped(logs, shapes, damping);
        const bool improves = loss_at(next) < loss_at(logs);
        if (improves) logs = next;
        damping = improves ? std::max(damping / 3, 1e-4) : damping * 5;
    }
    printf("error: %.1f%%\n", 100 * std::sqrt(loss_at(logs) / static_cast<double>(shapes.size())));
    return costs_at(logs);
}

void report_gaps(const char* label, const sweep& shapes, const gemm_costs& costs) {
    double sum = 0, worst = 0;
    std::string worst_title;
    for (const auto& [title, shape] : shapes) {
        const trial& chosen = std::ranges::min(shape.trials, {}, [&, &problem = shape.problem](const trial& one) {
            return estimated_cycles(one.key, problem, costs);
        });
        const double gap = chosen.cycles / shape.least - 1;
        sum += gap;
        if (gap >= worst) worst = gap, worst_title = title;
    }
    printf("  %s: a gap of %.1f%% on average, and %.1f%% at%s\n", label, 100 * sum / static_cast<double>(shapes.size()),
           100 * worst, worst_title.c_str());
}

}  // namespace

int main(int arguments, char** paths) try {
    if (arguments < 2) throw std::runtime_error("give the files that `kittens-profiler tune gemm --times` wrote");
    const gemm_costs costs = fitted(read_sweep(paths[1]));
    printf("gemm_costs, in order:");
    for (const double value : std::bit_cast<point>(costs)) printf(" %.4g", value);
    printf("\n");
    for (int index = 1; index < arguments; ++index) {
        const sweep shapes = read_sweep(paths[index]);
        printf("%s, %zu shapes\n", paths[index], shapes.size());
        report_gaps("before", shapes, {});
        report_gaps("fitted", shapes, costs);
    }
} catch (const std::exception& error) {
    fprintf(stderr, "error: %s\n", error.what());
    return 2;
}

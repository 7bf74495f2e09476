#include <tools/profiler/core/csv.cuh>
#include <tools/profiler/core/names.cuh>
#include <tools/profiler/core/report.cuh>

#include <unistd.h>
#include <chrono>
#include <iostream>

namespace kittens::profiler::detail {
namespace {

constexpr int results_version = 1;

bool progress_is_showing = false;

std::string table_cell(const row& value) {
    if (value.is_string()) return value.get<std::string>();
    if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
    if (!value.is_number_float()) return value.is_null() ? "-" : value.dump();
    const double number = value.get<double>();
    char text[32];
    snprintf(text, sizeof(text), std::abs(number) >= 1000 ? "%.0f" : std::abs(number) >= 10 ? "%.1f" : "%.3f", number);
    return text;
}

}  // namespace

std::string to_json(const row& value) { return value.dump(-1, ' ', false, row::error_handler_t::replace); }

std::ofstream open_output(const std::string& flag, const std::string& path) {
    std::ofstream file(path, std::ios::binary);
    if (!file) throw usage_error(flag + ": cannot write " + path + ": " + strerror(errno));
    return file;
}

row row_for(const request& asked, const shape& values, const settings& configuration) {
    row cells;
    cells["operation"] = asked.family->name;
    for (const parameter& one : asked.family->parameters) {
        const std::string& value = values.at(one.name);
        cells[one.name] = one.choices.empty() ? row(std::stoll(value)) : row(value);
    }
    for (const std::string& name : asked.family->setting_names) cells[name] = nullptr;
    for (const setting& one : configuration) cells[one.name] = one.value;
    return cells;
}

report::report(std::string format, const std::string& flag, const std::string& path)
    : format_(std::move(format)),
      path_(path.empty() ? "the standard output" : path),
      file_(path.empty() ? std::ofstream() : open_output(flag, path)),
      out_(path.empty() ? std::cout : file_) {}

void report::factor_out(const std::vector<shape>& shapes) {
    for (const auto& entry : shapes[0]) {
        const auto agrees = [&](const shape& other) { return other.at(entry.first) == entry.second; };
        if (std::all_of(shapes.begin(), shapes.end(), agrees)) constants_.push_back(entry.first);
    }
}

void report::add(const row& cells) {
    clear_progress();
    row versioned;
    versioned["version"] = results_version;
    versioned.update(cells);
    if (format_ == "json") {
        out_ << (rows_ == 0 ? "[\n" : ",\n") << to_json(versioned);
    } else if (format_ == "csv") {
        std::vector<std::string> names, values;
        for (const auto& cell : versioned.items()) {
            const row& value = cell.value();
            names.push_back(cell.key());
            values.push_back(value.is_string() ? csv_cell(value.get<std::string>())
                             : value.is_null() ? ""
                                               : value.dump());
        }
        if (rows_ == 0) out_ << joined(names, ",") << '\n';
        out_ << joined(values, ",") << '\n';
    } else {
        add_to_table(cells);
    }
    ++rows_;
    out_.flush();
}

void report::add_to_table(const row& cells) {
    std::vector<std::string> title, names, values;
    for (const auto& cell : cells.items()) {
        if (std::count(constants_.begin(), constants_.end(), cell.key()) > 0) {
            title.push_back(cell.key() + " " + table_cell(cell.value()));
        } else {
            names.push_back(cell.key());
            values.push_back(table_cell(cell.value()));
            if (rows_ == 0) widths_.push_back(std::max<size_t>(names.back().size(), cell.value().is_string() ? 10 : 7));
        }
    }
    for (size_t index = 0; index < values.size(); ++index)
        widths_[index] = std::max(widths_[index], values[index].size());
    const auto write = [&](const std::vector<std::string>& texts) {
        std::string line;
        for (size_t index = 0; index < texts.size(); ++index) {
            line += texts[index] + std::string(widths_[index] + 2 - texts[index].size(), ' ');
        }
        out_ << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
    };
    if (rows_ == 0 && !title.empty()) out_ << joined(title) << '\n';
    if (rows_ == 0) write(names);
    write(values);
}

void report::finish() {
    clear_progress();
    if (format_ == "json") out_ << (rows_ == 0 ? "[]\n" : "\n]\n");
    if (!out_.flush()) throw std::runtime_error("cannot write " + path_ + ": " + strerror(errno));
}

void show_progress(const std::string& text) {
    using namespace std::chrono;
    static auto last = steady_clock::now();
    const bool terminal = isatty(STDERR_FILENO) != 0;
    if (steady_clock::now() - last < (terminal ? 200ms : 2000ms)) return;
    last = steady_clock::now();
    std::cerr << (terminal ? "\r\033[K" + text : text + "\n");
    progress_is_showing = terminal;
}

void clear_progress() {
    if (std::exchange(progress_is_showing, false)) std::cerr << "\r\033[K";
}

}  // namespace kittens::profiler::detail

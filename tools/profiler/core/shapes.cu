#include <tools/profiler/core/csv.cuh>
#include <tools/profiler/core/names.cuh>
#include <tools/profiler/core/shapes.cuh>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <iostream>

namespace kittens::profiler::detail {
namespace {

constexpr size_t most_shapes = 10'000, most_file_bytes = 4 << 20;

std::string parse_value(const std::string& source, const std::string& given, const parameter& wanted) {
    if (!wanted.choices.empty()) return choose_name(source, given, wanted.choices);
    return std::to_string(parse_number(source, given, wanted.least, largest_size));
}

const parameter* parameter_headed(const std::string& heading, const operation_family& family) {
    std::string name = folded(heading);
    std::replace_if(
        name.begin(), name.end(), [](char letter) { return letter == '-' || letter == ' '; }, '_');
    for (const parameter& one : family.parameters) {
        if (one.name == name) return &one;
    }
    return nullptr;
}

std::string read_text(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    std::string text(most_file_bytes + 1, '\0');
    file.read(text.data(), std::ssize(text));
    if (!file.is_open() || file.bad()) throw usage_error("--shapes: cannot read " + path + ": " + strerror(errno));
    text.resize(file.gcount());
    if (text.size() > most_file_bytes) throw usage_error("--shapes: " + path + " is larger than the limit, 4 MiB");
    if (text.find('\0') != std::string::npos) {
        throw usage_error("--shapes: " + path + " is UTF-16 or a workbook; save it as \"CSV UTF-8\"");
    }
    return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

/// The records from the header on. That is the first row that names most parameters, with any of three separators.
std::vector<csv_record> from_header(const std::string& text, const operation_family& family) {
    std::vector<csv_record> best;
    long most = 0;
    for (const char separator : {',', ';', '\t'}) {
        const std::vector<csv_record> records = parse_csv(text, separator);
        for (auto record = records.begin(); record != records.end(); ++record) {
            const long named = std::count_if(record->cells.begin(), record->cells.end(), [&](const std::string& cell) {
                return parameter_headed(cell, family) != nullptr;
            });
            if (named > most) best.assign(record, records.end()), most = named;
        }
    }
    return best;
}

std::vector<shape> read_shapes(const request& asked) {
    const operation_family& family = *asked.family;
    const std::string& path = asked.shapes_file;
    const std::vector<csv_record> records = from_header(read_text(path), family);
    if (records.empty()) {
        std::vector<std::string> names;
        for (const parameter& one : family.parameters) names.push_back(one.name);
        throw usage_error("--shapes: " + path + " has no header; a row must name columns from " + joined(names));
    }
    std::vector<const parameter*> columns;
    for (const std::string& heading : records[0].cells) {
        const parameter* const column = parameter_headed(heading, family);
        if (column != nullptr && std::count(columns.begin(), columns.end(), column) > 0) {
            throw usage_error("--shapes: " + path + " has two columns called " + column->name + "; keep one");
        }
        if (column == nullptr && !folded(heading).empty()) {
            std::cerr << "note: " << path << ": the column \"" << heading << "\" is no parameter, and is ignored\n";
        }
        columns.push_back(column);
    }

    std::vector<shape> shapes;
    for (auto record = records.begin() + 1; record != records.end(); ++record) {
        const std::string place = path + ", line " + std::to_string(record->line);
        if (!record->closed) throw usage_error(place + ": a quotation mark is never closed");
        shape values;
        for (size_t index = 0; index < record->cells.size(); ++index) {
            const std::string& cell = record->cells[index];
            if (folded(cell).empty()) continue;
            if (index >= columns.size()) {
                throw usage_error((place + ": \"").append(cell).append("\" lies past the last column"));
            }
            const parameter* const column = columns[index];
            if (column != nullptr) values[column->name] = parse_value(place + ", " + column->name, cell, *column);
        }
        if (values.empty()) continue;
        for (const parameter& one : family.parameters) {
            if (!one.essential || values.contains(one.name) || !asked.given.at(one.name).empty()) continue;
            throw usage_error(place + ": " + one.name + " is missing; give it there or with " + flag_for(one.name));
        }
        shapes.push_back(values);
    }
    if (shapes.empty()) throw usage_error("--shapes: " + path + " has no rows below its header; it needs one");
    return shapes;
}

std::vector<shape> preset_shapes(const request& asked) {
    std::vector<std::string> names;
    for (const preset& one : asked.family->presets) names.push_back(one.name);
    const std::string name = choose_name("--preset", asked.preset, names);
    return asked.family->presets[std::find(names.begin(), names.end(), name) - names.begin()].shapes;
}

}  // namespace

int64_t parse_number(const std::string& source, const std::string& given, int64_t least, int64_t most) {
    std::string text = folded(given);
    // Spreadsheets add decimals, but three of them could be a group of thousands.
    const size_t point = text.find_first_of(".,");
    if (point != std::string::npos && text.size() - point != 4 &&
        text.find_first_not_of('0', point + 1) == std::string::npos) {
        text.resize(point);
    }
    int64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    const bool padded = text.size() > 1 && text[0] == '0';  // such as the second half of --m 4,096
    if (error == std::errc{} && !padded && end == text.data() + text.size() && value >= least && value <= most)
        return value;
    throw usage_error(source + ": it is \"" + given + "\"; it must be a whole number from " + std::to_string(least) +
                      " to " + std::to_string(most) + ", in digits with no thousands separator");
}

std::vector<shape> shapes_of(const request& asked) {
    std::vector<shape> shapes = !asked.shapes_file.empty() ? read_shapes(asked)
                                : !asked.preset.empty()    ? preset_shapes(asked)
                                                           : std::vector<shape>(1);
    for (const parameter& one : asked.family->parameters) {
        const std::string flag = flag_for(one.name);
        std::vector<std::string> values;
        for (const std::string& given : asked.given.at(one.name)) values.push_back(parse_value(flag, given, one));
        const auto sets_it = [&](const shape& row) { return row.contains(one.name); };
        if (!values.empty() && std::all_of(shapes.begin(), shapes.end(), sets_it)) {
            throw usage_error(flag + ": every shape of " + asked.shapes_file + asked.preset + " sets it; leave it out");
        }
        if (values.empty()) values.push_back(one.fallback);

        std::vector<shape> combined;
        for (const shape& row : shapes) {
            for (size_t index = 0; index < (sets_it(row) ? 1 : values.size()); ++index) {
                combined.emplace_back(row).emplace(one.name, values[index]);
            }
            if (combined.size() > most_shapes) throw usage_error("there are more shapes than the limit, 10000");
        }
        shapes = std::move(combined);
    }
    return shapes;
}

}  // namespace kittens::profiler::detail

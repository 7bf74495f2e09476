// Comma-separated values as spreadsheets read and write them.
#pragma once

#include <string>
#include <vector>

namespace kittens::profiler::detail {

struct csv_record {
    int line = 0;
    std::vector<std::string> cells;
    /// False if the text ends inside one of its quoted cells.
    bool closed = true;
};

inline std::vector<csv_record> parse_csv(const std::string& text, char separator) {
    std::vector<csv_record> records{{1, {""}}};
    int line = 1;
    for (size_t at = 0; at < text.size(); ++at) {
        csv_record& record = records.back();
        std::string& cell = record.cells.back();
        const char letter = text[at], next = text[at + 1];
        if (letter == '\r' && next == '\n') continue;
        const bool ends_line = letter == '\n' || letter == '\r';
        line += ends_line ? 1 : 0;
        if (letter == '"' && !record.closed && next == '"') {
            cell += text[++at];
        } else if (letter == '"' && (!record.closed || cell.find_first_not_of(' ') == std::string::npos)) {
            record.closed = !record.closed;
        } else if (record.closed && letter == separator) {
            record.cells.emplace_back();
        } else if (record.closed && ends_line) {
            records.push_back({line, {""}});
        } else {
            cell += letter;
        }
    }
    return records;
}

/// A cell that a spreadsheet shows as this text, and never takes for a formula.
inline std::string csv_cell(const std::string& text) {
    std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "'" : "";
    for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
    return text.find_first_of(",;\"\t\r\n") == std::string::npos ? cell : '"' + cell + '"';
}

}  // namespace kittens::profiler::detail

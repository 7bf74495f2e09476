// Results as a table, CSV or JSON, written as they arrive.
#pragma once

#include <tools/profiler/core/request.cuh>

#include <fstream>
#include <nlohmann/json.hpp>

namespace kittens::profiler::detail {

using row = nlohmann::ordered_json;

/// Valid JSON, whatever bytes its strings hold.
std::string to_json(const row& value);

/// Opens the file that `flag` names, or says why it cannot.
std::ofstream open_output(const std::string& flag, const std::string& path);

/// The start of a row: the operation, its shape and a configuration, which may be empty.
row row_for(const request& asked, const shape& values, const settings& configuration);

class report {
public:
    /// Writes to `path` or, if that is empty, to the standard output.
    report(std::string format, const std::string& flag, const std::string& path);
    report(const report&) = delete;
    report& operator=(const report&) = delete;

    /// A table shows the parameters that are the same in all the shapes once, above its header.
    void factor_out(const std::vector<shape>& shapes);
    /// Every row has the same columns.
    void add(const row& cells);
    /// Throws if anything could not be written.
    void finish();

private:
    void add_to_table(const row& cells);

    std::string format_, path_;
    std::ofstream file_;
    std::ostream& out_;
    std::vector<std::string> constants_{"operation", "device"};
    std::vector<size_t> widths_;
    size_t rows_ = 0;
};

/// One line on the standard error that says how far a long command has come.
void show_progress(const std::string& text);
void clear_progress();

}  // namespace kittens::profiler::detail

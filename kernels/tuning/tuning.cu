// Tuning files. After the header, each line is "operation kind : shape : configuration", and # starts a comment.
#include <kittens/kernels/tuning/choices.cuh>
#include <kittens/kernels/tuning/tuning.cuh>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <tuple>

namespace kittens {
namespace kernels {
namespace {

constexpr size_t most_file_bytes = 16 << 20;
/// Far above any valid setting, and low enough that judging one cannot overflow.
constexpr int largest_setting = 4096;
/// Its lines name only kernels that were prebuilt then, so it loads even where NVRTC cannot build them now.
constexpr const char* first_tuning_header = "kittens-tuning 1";

/// From a format, a kind and a shape to a configuration.
using choice_table = std::map<std::tuple<const tuning_format*, std::vector<int>, std::vector<int>>, std::vector<int>>;

std::mutex table_lock;
choice_table loaded_table;
std::atomic<bool> any_loaded = false;

const tuning_format* format_named(const std::string& operation) {
    for (const tuning_format* format : {&gemm_tuning(), &four_bit_tuning(), &attention_tuning(),
                                        &attention_backward_tuning(), &mla_tuning(), &quantize_tuning()}) {
        if (operation == format->operation) return format;
    }
    return nullptr;
}

status read_text(const char* path, std::string& text) {
    std::ifstream file(path, std::ios::binary);
    char block[4096];
    while (text.size() <= most_file_bytes && file.read(block, sizeof(block)).gcount() > 0) {
        text.append(block, file.gcount());
    }
    if (!file.is_open() || file.bad()) {
        return {status_code::invalid_argument, "path: cannot read %s: %s", path, strerror(errno)};
    }
    if (text.size() > most_file_bytes) {
        return {status_code::invalid_argument, "path: %s is over the limit, 16 MiB", path};
    }
    if (text.find('\0') != std::string::npos) {
        return {status_code::invalid_argument, "path: %s is UTF-16 or not text; it must be UTF-8", path};
    }
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
    for (size_t at = 0; (at = text.find('\r', at)) != std::string::npos; ++at) {
        text[at] = text[at + 1] == '\n' ? ' ' : '\n';
    }
    return {};
}

/// The words of one line. Each function returns what is wrong with them, or nothing.
class line_reader {
public:
    explicit line_reader(const std::string& line) : words_(line.substr(0, line.find('#'))) { advance(); }

    bool is_blank() const { return word_.empty(); }

    std::string rest() {
        std::string text = word_;
        while (advance()) text += " " + word_;
        return text;
    }

    std::string read_choice(choice_table& table) {
        const tuning_format* const format = format_named(word_);
        if (format == nullptr) return found("an operation, such as gemm");
        tuning_line line;
        std::string fault = read_part(format->kind, INT32_MAX, ":", line.kind);
        if (fault.empty()) fault = read_part(format->shape, INT32_MAX, ":", line.shape);
        if (fault.empty()) fault = read_part(format->config, largest_setting, "", line.config);
        if (!fault.empty()) return fault;
        if (const char* reason = format->why_invalid(line)) return std::string("names no kernel: ") + reason;
        table[{format, line.kind, line.shape}] = line.config;
        return {};
    }

private:
    bool advance() {
        word_.clear();
        return static_cast<bool>(words_ >> word_);
    }

    std::string found(const std::string& wanted) const {
        return (word_.empty() ? "ends" : "has \"" + word_.substr(0, 40) + '"') + " where it must have " + wanted;
    }

    /// Starts on the word before the part, and stops on `end`.
    std::string read_part(const std::vector<tuning_field>& fields, int most, const std::string& end,
                          std::vector<int>& values) {
        advance();
        for (const tuning_field& field : fields) {
            const std::string start = std::string(field.name) + "=";
            const bool is_given = word_.starts_with(start);
            const std::optional<int> value = is_given ? value_of(field, word_.substr(start.size())) : field.if_absent;
            if (!value || *value > most) return found(start + " and " + describe(field, most));
            values.push_back(*value);
            if (is_given) advance();
        }
        return word_ == end ? "" : found(end.empty() ? "nothing more" : "a colon");
    }

    static std::optional<int> value_of(const tuning_field& field, const std::string& text) {
        if (!field.words.empty()) {
            const auto word = std::find(field.words.begin(), field.words.end(), text);
            return word == field.words.end() ? std::nullopt : std::optional<int>(word - field.words.begin());
        }
        int value = -1;
        const char* const end = text.data() + text.size();
        return std::from_chars(text.data(), end, value).ptr == end && value >= 0 ? std::optional(value) : std::nullopt;
    }

    static std::string describe(const tuning_field& field, int most) {
        std::string words;
        for (const char* word : field.words) {
            if (strchr(word, ' ') == nullptr) words += (words.empty() ? "one of " : ", ") + std::string(word);
        }
        return words.empty() ? "a number from 0 to " + std::to_string(most) : words;
    }

    std::istringstream words_;
    std::string word_;
};

status read_tuning(const char* path, choice_table& table) {
    std::string text, header;
    KITTENS_TRY(read_text(path, text));
    std::istringstream lines(text);
    int number = 0;
    const auto is_known = [&] { return header == tuning_header || header == first_tuning_header; };
    for (std::string line; (header.empty() || is_known()) && std::getline(lines, line);) {
        line_reader words(line);
        ++number;
        if (words.is_blank()) continue;
        if (header.empty()) {
            header = words.rest();
        } else if (const std::string fault = words.read_choice(table); !fault.empty()) {
            return {status_code::invalid_argument, "path: %s, line %d, %s", path, number, fault.c_str()};
        }
    }
    if (!is_known()) {
        return {status_code::invalid_argument,
                R"(path: %s starts with "%.40s"; this library reads "%s" and "%s")",
                path,
                header.c_str(),
                first_tuning_header,
                tuning_header};
    }
    for (const auto& [key, config] : table) {
        const auto& [format, kind, shape] = key;
        const status prepared = format->prepare({kind, shape, config});
        if (!prepared.ok() && header != first_tuning_header) return prepared;
    }
    return {};
}

}  // namespace

std::string to_text(const tuning_format& format, const tuning_line& line) {
    std::string text = format.operation;
    const auto add = [&](const std::vector<tuning_field>& fields, const std::vector<int>& values, const char* end) {
        for (size_t index = 0; index < fields.size(); ++index) {
            const tuning_field& field = fields[index];
            text += std::string(" ") + field.name + "=";
            text += field.words.empty() ? std::to_string(values[index]) : field.words[values[index]];
        }
        text += end;
    };
    add(format.kind, line.kind, " :"), add(format.shape, line.shape, " :"), add(format.config, line.config, "");
    return text;
}

bool has_tuning() { return any_loaded; }

std::optional<std::vector<int>> tuned_values(const tuning_format& format, const tuning_line& line) {
    const std::lock_guard hold(table_lock);
    const auto found = loaded_table.find({&format, line.kind, line.shape});
    return found == loaded_table.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace kernels

status load_tuning(const char* path) {
    kernels::choice_table table;
    if (path != nullptr) KITTENS_TRY(kernels::read_tuning(path, table));
    const std::lock_guard hold(kernels::table_lock);
    kernels::loaded_table = std::move(table);
    kernels::any_loaded = !kernels::loaded_table.empty();
    return {};
}

}  // namespace kittens

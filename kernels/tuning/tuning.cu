// Tuning files. After the header, each line is "kind : shape : configuration", and # starts a comment.
#include <kittens/kernels/tuning/choices.cuh>
#include <kittens/kernels/tuning/tuning.cuh>

#include <atomic>
#include <charconv>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>
#include <variant>

namespace kittens {
namespace detail {
namespace {

constexpr size_t most_file_bytes = 16 << 20;

using any_config = std::variant<gemm_config, attention_config>;
/// By "kind : shape".
using choice_table = std::map<std::string, any_config>;

std::mutex table_lock;
choice_table loaded_table;
std::atomic<bool> any_loaded = false;

std::string field(const char* name, const std::string& value) { return std::string(" ") + name + "=" + value; }
std::string field(const char* name, int value) { return field(name, std::to_string(value)); }

std::string kind_text(gemm_kind kind, grouping by) {
    constexpr const char* summing[] = {"direct", "promoted", "block", "fine"};
    constexpr const char* groupings[] = {"batch", "contiguous", "masked", "ragged", "along_k"};
    return "gemm" + field("a", name_of(kind.a)) + field("b", name_of(kind.b)) + field("d", name_of(kind.d)) +
           field("summing", summing[static_cast<int>(kind.summing)]) +
           field("layout", {kind.a_transposed ? 't' : 'n', kind.b_transposed ? 'n' : 't'}) +
           field("grouping", groupings[static_cast<int>(by)]) + " :";
}
std::string kind_text(attention_kind kind, bool causal) {
    return "attn" + field("q", name_of(kind.q)) + field("kv", name_of(kind.kv)) + field("paged", kind.paged) +
           field("causal", causal) + " :";
}

std::string shape_text(const gemm_problem& problem) {
    return field("groups", problem.groups) + field("m", problem.expected_m) + field("n", problem.n) +
           field("k", problem.k);
}
std::string shape_text(const attention_problem& problem) {
    return field("batch", problem.batch.size) + field("queries", problem.batch.queries.extent) +
           field("keys", problem.batch.keys.extent) + field("heads", problem.heads) +
           field("kv_heads", problem.kv_heads) + field("dim", problem.dim) + field("value_dim", problem.value_dim);
}

std::string config_text(gemm_config config) {
    return " :" + field("tile_m", config.tile_m) + field("tile_n", config.tile_n) + field("stages", config.stages) +
           field("cluster", config.cluster) + field("split", config.split);
}
std::string config_text(attention_config config) {
    return " :" + field("tile_dim", config.head_dim) + field("tile_value_dim", config.value_dim) +
           field("tile_q", config.tile_q) + field("tile_k", config.tile_k) + field("stages", config.stages) +
           field("cluster", config.cluster);
}

std::string key_of(const gemm_problem& problem) { return kind_text(problem.kind, problem.by) + shape_text(problem); }
std::string key_of(const attention_problem& problem) {
    return kind_text(problem.kind, problem.window.right == 0) + shape_text(problem);
}

template <class Config, class Problem>
std::optional<Config> look_up(const Problem& problem) {
    if (!any_loaded || !problem.where.fills_gpu) return {};
    const std::string key = key_of(problem);
    const std::lock_guard hold(table_lock);
    const auto found = loaded_table.find(key);
    return found == loaded_table.end() ? std::nullopt : std::optional(std::get<Config>(found->second));
}

/// Every line that this library can obey, with each size in its shape as 0.
choice_table possible_lines() {
    choice_table lines;
    for (const gemm_candidate& one : prebuilt_gemms()) {
        for (int by = 0; by <= static_cast<int>(grouping::along_k); ++by) {
            gemm_problem problem;
            problem.kind = one.kind, problem.by = static_cast<grouping>(by), problem.groups = 0;
            if (one.epilogue != epilogue_choice::none || (one.config.cluster > 1 && splits_rows(problem.by))) continue;
            lines[tuning_line(problem, one.config)] = one.config;
        }
    }
    for (const attention_candidate& one : prebuilt_attention()) {
        for (const int right : {0, sliding_window::unbounded}) {
            attention_problem problem;
            problem.kind = one.kind, problem.window.right = right;
            lines[tuning_line(problem, one.config)] = one.config;
        }
    }
    return lines;
}

/// One line, with single spaces: as it is, and with each size in its shape as 0. Both are empty for a comment.
std::pair<std::string, std::string> tidied(const std::string& line) {
    std::istringstream words(line.substr(0, line.find('#')));
    std::string text, pattern;
    int part = 0;
    for (std::string word; words >> word;) {
        part += word == ":" ? 1 : 0;
        const std::string name = word.substr(0, word.find('=') + 1);
        int size = -1;
        const char* const end = word.data() + word.size();
        const bool is_size = part == 1 && std::from_chars(&word[word.find('=') + 1], end, size).ptr == end && size >= 0;
        if (!text.empty()) text += ' ', pattern += ' ';
        text += is_size ? name + std::to_string(size) : word;
        pattern += is_size ? name + "0" : word;
    }
    return {text, pattern};
}

status refuse_line(const char* path, int number, const std::string& pattern, const choice_table& possible) {
    const std::string* nearest = nullptr;
    size_t agreed = 0;
    for (const auto& [line, config] : possible) {
        const size_t same =
            std::mismatch(line.begin(), line.end(), pattern.begin(), pattern.end()).first - line.begin();
        if (nearest == nullptr || same > agreed) nearest = &line, agreed = same;
    }
    return {status_code::invalid_argument,
            "path: %s, line %d, names no kernel of this library; tune again, or follow the nearest form, \"%s\"", path,
            number, nearest->c_str()};
}

status read_tuning(const char* path, choice_table& table) {
    std::ifstream file(path, std::ios::binary);
    std::string text;
    char block[4096];
    while (text.size() <= most_file_bytes && file.read(block, sizeof(block)).gcount() > 0) {
        text.append(block, file.gcount());
    }
    if (!file.is_open() || file.bad()) {
        return {status_code::invalid_argument, "path: cannot read %s: %s", path, strerror(errno)};
    }
    if (text.size() > most_file_bytes)
        return {status_code::invalid_argument, "path: %s is over the limit, 16 MiB", path};
    if (text.find('\0') != std::string::npos) {
        return {status_code::invalid_argument, "path: %s is UTF-16 or not text; it must be UTF-8", path};
    }

    const choice_table possible = possible_lines();
    std::istringstream lines(text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text);
    std::string line, header;
    for (int number = 1; std::getline(lines, line); ++number) {
        const auto [words, pattern] = tidied(line);
        if (words.empty()) continue;
        if (header.empty()) {
            header = words;
            if (header == tuning_header) continue;
            break;
        }
        const auto found = possible.find(pattern);
        if (found == possible.end()) return refuse_line(path, number, pattern, possible);
        table[words.substr(0, words.rfind(" :"))] = found->second;
    }
    if (header == tuning_header) return {};
    return {status_code::invalid_argument, R"(path: %s starts with "%.40s"; this library reads "%s")", path,
            header.c_str(), tuning_header};
}

}  // namespace

std::optional<gemm_config> tuned_config(const gemm_problem& problem) {
    return problem.epilogue == epilogue_choice::none ? look_up<gemm_config>(problem) : std::nullopt;
}

std::optional<attention_config> tuned_config(const attention_problem& problem) {
    const auto [left, right] = problem.window;
    const bool windowed = left != sliding_window::unbounded || (right != sliding_window::unbounded && right != 0);
    if (windowed || problem.batch.queries.is_packed() || problem.changes_scores()) return {};
    return look_up<attention_config>(problem);
}

std::string tuning_line(const gemm_problem& problem, gemm_config config) {
    return key_of(problem) + config_text(config);
}
std::string tuning_line(const attention_problem& problem, attention_config config) {
    return key_of(problem) + config_text(config);
}

}  // namespace detail

status load_tuning(const char* path) {
    detail::choice_table table;
    if (path != nullptr) KITTENS_TRY(detail::read_tuning(path, table));
    const std::lock_guard hold(detail::table_lock);
    detail::loaded_table = std::move(table);
    detail::any_loaded = !detail::loaded_table.empty();
    return {};
}

}  // namespace kittens

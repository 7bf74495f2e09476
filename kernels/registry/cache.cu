#include <kittens/kernels/registry/cache.cuh>

#include <sys/stat.h>
#include <unistd.h>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace kittens::kernels {
namespace {

namespace fs = std::filesystem;

/// An entry is this, a digest of the rest, and then the key and the cubin's members with zeros between them.
constexpr std::string_view cache_header = "kittens-cubin 2\n";

fs::path entry_path(const std::string& directory, const std::string& key) {
    return fs::path(directory) / (digest(key) + ".kernel");
}

bool make_writable(const fs::path& directory) {
    std::error_code error;
    fs::create_directories(directory, error);
    errno = error.value();
    return !error && access(directory.c_str(), W_OK | X_OK) == 0;
}

}  // namespace

std::string digest(std::string_view bytes) {
    uint64_t hash = 0xCBF29CE484222325;
    for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
    char text[17];
    snprintf(text, sizeof(text), "%016llx", static_cast<unsigned long long>(hash));
    return text;
}

status find_cache(const std::string& asked, std::string& directory) {
    if (!asked.empty()) {
        directory = asked;
        if (make_writable(asked)) return {};
        return {status_code::invalid_argument, "cache: cannot write in %s: %s", asked.c_str(), strerror(errno)};
    }
    for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", "kittens"}, {"HOME", ".cache/kittens"}}) {
        const char* const root = getenv(variable);
        if (root == nullptr || root[0] != '/') continue;
        directory = fs::path(root) / below;
        if (make_writable(directory)) return {};
    }
    // For an account with no home. The cache holds code, so nobody else may write in it.
    std::error_code ignored;
    directory = fs::temp_directory_path(ignored) / ("kittens-" + std::to_string(geteuid()));
    struct stat found {};
    if (!ignored) mkdir(directory.c_str(), S_IRWXU);
    if (lstat(directory.c_str(), &found) == 0 && found.st_uid == geteuid() && found.st_mode == (S_IFDIR | S_IRWXU)) {
        return {};
    }
    return {status_code::invalid_argument, "cache: there is no home to keep compiled kernels in, and %s is not private",
            directory.c_str()};
}

std::optional<cubin> read_cached(const std::string& directory, const std::string& key) {
    std::stringstream file;
    file << std::ifstream(entry_path(directory, key), std::ios::binary).rdbuf();
    const std::string bytes = file.str();
    const size_t start = cache_header.size() + digest("").size();
    if (bytes.size() <= start || !bytes.starts_with(std::string(cache_header) + digest(bytes.substr(start)))) return {};
    file.seekg(static_cast<std::streamoff>(start));
    std::string own_key;
    cubin found;
    for (std::string* field : {&own_key, &found.remark}) std::getline(file, *field, '\0');
    if (!file || own_key != key) return {};
    found.code = bytes.substr(file.tellg());
    return found;
}

void write_cached(const std::string& directory, const std::string& key, const cubin& made) {
    const std::string rest = key + '\0' + made.remark + '\0' + made.code;
    const fs::path path = entry_path(directory, key), draft = path.string() + "." + std::to_string(gettid());
    std::error_code ignored;
    if ((std::ofstream(draft, std::ios::binary) << cache_header << digest(rest) << rest).flush()) {
        fs::rename(draft, path, ignored);
    }
    fs::remove(draft, ignored);
}

}  // namespace kittens::kernels

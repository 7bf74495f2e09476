#include <tools/profiler/host/compiler.cuh>
#include <tools/profiler/host/shared_library.cuh>

#include <cuda.h>
#include <nvrtc.h>
#include <sys/stat.h>
#include <unistd.h>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace kittens::profiler::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view cache_header = "kittens-cubin 1\n";

constexpr const char* entry_source = R"(
__global__ void __launch_bounds__(kernel::team::threads, 1)
entry(const __grid_constant__ kernel object, const kittens::detail::trace::target logs) {
#ifdef KITTENS_TRACED
    kittens::detail::traced_body::run(object, logs);
#else
    kittens::detail::kernel_body::run(object);
#endif
}
)";

struct nvrtc_library : shared_library {
    std::string version;
    fs::path include;

    nvrtc_library() : shared_library("libnvrtc.so." + std::to_string(CUDA_VERSION / 1000)) {
        int major = 0, minor = 0;
        const auto get_version = KITTENS_FROM(*this, nvrtcVersion);
        get_version(&major, &minor);
        version = std::to_string(major) + "." + std::to_string(minor);
        Dl_info own{};
        dladdr(reinterpret_cast<void*>(get_version), &own);
        const fs::path directory = fs::canonical(own.dli_fname).parent_path();
        // NVRTC would look for this only on the loader's path, which the toolkit need not be on.
        dlopen((directory / ("libnvrtc-builtins.so." + version)).c_str(), RTLD_NOW);

        const char* const home = getenv("CUDA_HOME");
        for (const fs::path& root : {directory.parent_path(), fs::path(home == nullptr ? "/usr" : home)}) {
            if (include.empty() && fs::exists(root / "include/cuda_fp8.h")) include = root / "include";
        }
        if (include.empty())
            throw std::runtime_error("CUDA's headers are not beside NVRTC; set CUDA_HOME to the toolkit");
    }

    static const nvrtc_library& get() {
        static const nvrtc_library only;
        return only;
    }
};

/// FNV-1a, in 16 hexadecimal digits.
std::string digest(std::string_view bytes) {
    uint64_t hash = 0xCBF29CE484222325;
    for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
    char text[17];
    snprintf(text, sizeof(text), "%016llx", static_cast<unsigned long long>(hash));
    return text;
}

/// Adds the embedded headers that `text` includes, and theirs.
void gather_headers(std::string_view text, std::map<std::string, std::string_view>& found) {
    constexpr std::string_view directive = "#include <";
    for (size_t at = 0; (at = text.find(directive, at)) != std::string_view::npos;) {
        at += directive.size();
        const auto header = embedded_headers.find(std::string(text.substr(at, text.find('>', at) - at)));
        if (header != embedded_headers.end() && found.insert(*header).second) gather_headers(header->second, found);
    }
}

cubin run_nvrtc(const std::string& source, const std::map<std::string, std::string_view>& headers) {
    const nvrtc_library& nvrtc = nvrtc_library::get();
    const auto require = [&](nvrtcResult result) {
        if (result != NVRTC_SUCCESS) throw std::runtime_error(KITTENS_FROM(nvrtc, nvrtcGetErrorString)(result));
    };
    std::vector<const char*> names, texts;
    for (const auto& [name, text] : headers) names.push_back(name.c_str()), texts.push_back(text.data());
    nvrtcProgram program = nullptr;
    require(KITTENS_FROM(nvrtc, nvrtcCreateProgram)(&program, source.c_str(), "kernel.cu",
                                                    static_cast<int>(names.size()), texts.data(), names.data()));
    const std::shared_ptr<nvrtcProgram> owner(&program, KITTENS_FROM(nvrtc, nvrtcDestroyProgram));
    for (const char* name : {"entry", "&layout"}) require(KITTENS_FROM(nvrtc, nvrtcAddNameExpression)(program, name));

    const std::string include = "-I" + nvrtc.include.string(), cccl = include + "/cccl";
    const char* const flags[] = {"-std=c++20",    "-arch=sm_90a", "-default-device", "--ptxas-options=--warn-on-spills",
                                 include.c_str(), cccl.c_str()};
    const nvrtcResult result = KITTENS_FROM(nvrtc, nvrtcCompileProgram)(program, std::size(flags), flags);
    const auto fetch = [&](auto get_size, auto get) {
        size_t size = 0;
        require(get_size(program, &size));
        std::string bytes(size, '\0');
        require(get(program, bytes.data()));
        return bytes;
    };
    const std::string log = fetch(KITTENS_FROM(nvrtc, nvrtcGetProgramLogSize), KITTENS_FROM(nvrtc, nvrtcGetProgramLog));
    if (result != NVRTC_SUCCESS)
        throw std::runtime_error("NVRTC: " + log.substr(0, std::min<size_t>(log.size() - 1, 600)));

    const auto lowered = [&](const char* name) {
        const char* found = nullptr;
        require(KITTENS_FROM(nvrtc, nvrtcGetLoweredName)(program, name, &found));
        return std::string(found);
    };
    const char* const remark = log.find("(C75") != std::string::npos ? "ptxas serialised WGMMAs or ignored setmaxnreg"
                               : log.find("spilled") != std::string::npos ? "it spills registers"
                                                                          : "";
    return {lowered("entry"), lowered("&layout"), remark,
            fetch(KITTENS_FROM(nvrtc, nvrtcGetCUBINSize), KITTENS_FROM(nvrtc, nvrtcGetCUBIN))};
}

/// An entry is the header, a digest of the rest, and then the key and the cubin's members with zeros between them.
std::optional<cubin> read_entry(const fs::path& path, const std::string& key) {
    std::stringstream file;
    file << std::ifstream(path, std::ios::binary).rdbuf();
    const std::string bytes = file.str();
    const size_t start = cache_header.size() + digest("").size();
    if (bytes.size() <= start || !bytes.starts_with(std::string(cache_header) + digest(bytes.substr(start)))) return {};
    file.seekg(static_cast<std::streamoff>(start));
    std::string own_key;
    cubin found;
    for (std::string* field : {&own_key, &found.entry, &found.layout, &found.remark}) std::getline(file, *field, '\0');
    if (!file || own_key != key) return {};
    found.code = bytes.substr(file.tellg());
    return found;
}

/// Other processes see the whole entry or none. One that cannot be written is only compiled again.
void write_entry(const fs::path& path, const std::string& key, const cubin& made) {
    const std::string rest = key + '\0' + made.entry + '\0' + made.layout + '\0' + made.remark + '\0' + made.code;
    const fs::path draft = path.string() + "." + std::to_string(getpid());
    std::error_code ignored;
    if ((std::ofstream(draft, std::ios::binary) << cache_header << digest(rest) << rest).flush()) {
        fs::rename(draft, path, ignored);
    }
    fs::remove(draft, ignored);
}

bool make_writable(const fs::path& directory) {
    std::error_code error;
    fs::create_directories(directory, error);
    errno = error.value();
    return !error && access(directory.c_str(), W_OK | X_OK) == 0;
}

}  // namespace

std::string describe_nvrtc() {
    return nvrtc_library::get().version + ", with the headers in " + nvrtc_library::get().include.string();
}

std::string cache_directory(const build_options& options) {
    if (!options.cache.empty()) {
        if (make_writable(options.cache)) return options.cache;
        throw usage_error("--cache: cannot write in " + options.cache + ": " + strerror(errno));
    }
    for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", "kittens"}, {"HOME", ".cache/kittens"}}) {
        const char* const root = getenv(variable);
        if (root != nullptr && root[0] == '/' && make_writable(fs::path(root) / below)) return fs::path(root) / below;
    }
    // For an account with no home. The cache holds code, so nobody else may write in it.
    const fs::path spare = fs::temp_directory_path() / ("kittens-" + std::to_string(geteuid()));
    mkdir(spare.c_str(), S_IRWXU);
    struct stat found {};
    if (lstat(spare.c_str(), &found) == 0 && found.st_uid == geteuid() && found.st_mode == (S_IFDIR | S_IRWXU))
        return spare;
    throw usage_error("there is no home to keep compiled kernels in, and " + spare.string() +
                      " is not private; give --cache");
}

cubin compile_kernel(const std::string& source, const build_options& options) {
    const std::string whole = std::string(options.traced ? "#define KITTENS_TRACED\n" : "") +
                              (options.device_asserts ? "#define KITTENS_DEVICE_ASSERTS\n" : "") + source +
                              entry_source;
    std::map<std::string, std::string_view> headers;
    gather_headers(whole, headers);
    std::string digests;
    for (const auto& header : headers) digests += digest(header.second);
    const std::string key = "NVRTC " + nvrtc_library::get().version + ", headers " + digest(digests) + "\n" + whole;
    const fs::path path = fs::path(cache_directory(options)) / (digest(key) + ".kernel");
    if (std::optional<cubin> cached = read_entry(path, key)) return *cached;
    cubin made = run_nvrtc(whole, headers);
    write_entry(path, key, made);
    return made;
}

}  // namespace kittens::profiler::detail

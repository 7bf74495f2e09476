#include <kittens/kernels/registry/cache.cuh>
#include <kittens/kernels/registry/compiler.cuh>
#include <kittens/kernels/registry/shared_library.cuh>

#include <cuda.h>
#include <nvrtc.h>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <set>
#include <sstream>
#include <vector>

namespace kittens::kernels {

/// The project's headers by their include names, which the build copies into the library.
extern const std::map<std::string, std::string_view> embedded_headers;

namespace {

using header_set = std::map<std::string, std::string_view>;

/// The names in the text's #include lines, whatever conditions they stand under.
std::vector<std::string> included_by(std::string_view text) {
    std::vector<std::string> names;
    for (size_t at = 0; (at = text.find("include", at)) != std::string_view::npos;) {
        at = text.find_first_not_of(' ', at + 7);
        if (at == std::string_view::npos || (text[at] != '<' && text[at] != '"')) continue;
        names.emplace_back(text.substr(at + 1, text.find_first_of(">\"\n", at + 1) - at - 1));
    }
    return names;
}

/// Adds the embedded headers that `text` includes, and theirs.
void gather_headers(std::string_view text, header_set& found) {
    for (const std::string& name : included_by(text)) {
        const auto header = embedded_headers.find(name);
        if (header != embedded_headers.end() && found.insert(*header).second) gather_headers(header->second, found);
    }
}

class nvrtc : shared_library {
public:
    std::string release, include;
    std::vector<std::string> flags;
    std::string toolkit_digest;

    /// Throws, and tries again the next time, if NVRTC or the toolkit's headers are missing.
    static const nvrtc& get() {
        static const nvrtc only;
        return only;
    }

    cubin compile(const std::string& source, const header_set& headers) const {
        const program compiled = run(source, headers, flags);
        const std::string log = log_of(compiled);
        const char* const remark = log.find("(C75") != std::string::npos
                                       ? "ptxas serialised WGMMAs or ignored setmaxnreg"
                                   : log.find("spilled") != std::string::npos ? "it spills registers"
                                                                              : "";
        return {remark, fetch(compiled, KITTENS_FROM(*this, nvrtcGetCUBINSize), KITTENS_FROM(*this, nvrtcGetCUBIN))};
    }

private:
    using path = std::filesystem::path;
    using program = std::shared_ptr<_nvrtcProgram>;

    nvrtc() : shared_library("libnvrtc.so." + std::to_string(CUDA_VERSION / 1000)) {
        int major = 0, minor = 0;
        const auto get_version = KITTENS_FROM(*this, nvrtcVersion);
        get_version(&major, &minor);
        Dl_info own{};
        dladdr(reinterpret_cast<void*>(get_version), &own);
        const path directory = std::filesystem::canonical(own.dli_fname).parent_path();
        // NVRTC would look for this only on the loader's path, which the toolkit need not be on.
        const path builtins =
            directory / ("libnvrtc-builtins.so." + std::to_string(major) + "." + std::to_string(minor));
        dlopen(builtins.c_str(), RTLD_NOW);

        include = find_headers(directory);
        flags = {"-std=c++20",   "-arch=sm_90a",          "-default-device", "--ptxas-options=--warn-on-spills",
                 "-I" + include, "-I" + include + "/cccl"};
        release = find_release();
        std::set<std::string> seen;
        for (const auto& header : embedded_headers) digest_toolkit(header.second, seen);
    }

    /// A Python package's NVRTC has only some of them beside it.
    static std::string find_headers(const path& libraries) {
        const char* const home = getenv("CUDA_HOME");
        for (const path& root :
             {libraries.parent_path(), path(home == nullptr ? "/usr/local/cuda" : home), path("/usr")}) {
            const auto has = [&](const char* name) { return std::filesystem::exists(root / "include" / name); };
            if (has("cuda_fp8.h") && (has("cccl/cuda/std/utility") || has("cuda/std/utility"))) return root / "include";
        }
        throw std::runtime_error("CUDA's headers are not beside it; set CUDA_HOME to the toolkit");
    }

    /// nvrtcVersion leaves out the patch number, which the comment at the top of any PTX has.
    std::string find_release() const {
        const std::string ptx = fetch(run("", {}, {"-arch=compute_90"}), KITTENS_FROM(*this, nvrtcGetPTXSize),
                                      KITTENS_FROM(*this, nvrtcGetPTX));
        const size_t start = ptx.find(", V") + 2;
        return ptx.substr(start, ptx.find('\n', start) - start);
    }

    /// Adds in each of the toolkit's headers that `text` may reach.
    void digest_toolkit(std::string_view text, std::set<std::string>& seen) {
        for (const std::string& name : included_by(text)) {
            if (!seen.insert(name).second) continue;
            for (const char* below : {"/", "/cccl/"}) {
                std::ostringstream file;
                if (!(file << std::ifstream(include + below + name, std::ios::binary).rdbuf())) continue;
                toolkit_digest = digest(toolkit_digest + digest(file.view()));
                digest_toolkit(file.view(), seen);
            }
        }
    }

    void require(nvrtcResult result) const {
        if (result != NVRTC_SUCCESS) throw std::runtime_error(KITTENS_FROM(*this, nvrtcGetErrorString)(result));
    }

    template <class GetSize, class Get>
    std::string fetch(const program& from, GetSize get_size, Get get) const {
        size_t size = 0;
        require(get_size(from.get(), &size));
        std::string bytes(size, '\0');
        require(get(from.get(), bytes.data()));
        return bytes;
    }

    std::string log_of(const program& from) const {
        return fetch(from, KITTENS_FROM(*this, nvrtcGetProgramLogSize), KITTENS_FROM(*this, nvrtcGetProgramLog));
    }

    program run(const std::string& source, const header_set& headers, const std::vector<std::string>& options) const {
        std::vector<const char*> names, texts, words(options.size());
        for (const auto& [name, text] : headers) names.push_back(name.c_str()), texts.push_back(text.data());
        for (size_t index = 0; index < words.size(); ++index) words[index] = options[index].c_str();
        nvrtcProgram created = nullptr;
        require(KITTENS_FROM(*this, nvrtcCreateProgram)(&created, source.c_str(), "kernel.cu",
                                                        static_cast<int>(names.size()), texts.data(), names.data()));
        program owned(created, [destroy = KITTENS_FROM(*this, nvrtcDestroyProgram)](nvrtcProgram it) { destroy(&it); });
        const auto count = static_cast<int>(words.size());
        if (KITTENS_FROM(*this, nvrtcCompileProgram)(created, count, words.data()) == NVRTC_SUCCESS) return owned;
        throw std::runtime_error(log_of(owned).substr(0, 600));
    }
};

template <class Use>
status with_nvrtc(const Use& use) {
    try {
        return use(nvrtc::get());
    } catch (const std::exception& error) {
        return {status_code::cuda_error, "NVRTC: %s", error.what()};
    }
}

}  // namespace

status describe_nvrtc(std::string& description) {
    return with_nvrtc([&](const nvrtc& compiler) {
        description = compiler.release + ", with the headers in " + compiler.include;
        return status{};
    });
}

status compile_kernel(const std::string& source, const compile_options& options, cubin& result) {
    std::string directory;
    const status cache = find_cache(options.cache, directory);
    if (!cache.ok() && !options.cache.empty()) return cache;
    return with_nvrtc([&](const nvrtc& compiler) {
        const std::string whole = std::string(options.traced ? "#define KITTENS_TRACED\n" : "") +
                                  (options.device_asserts ? "#define KITTENS_DEVICE_ASSERTS\n" : "") + source;
        header_set headers;
        gather_headers(whole, headers);
        std::string digests, key = "NVRTC " + compiler.release;
        for (const auto& header : headers) digests += digest(header.second);
        for (const std::string& flag : compiler.flags) key += " " + flag;
        key += ", toolkit " + compiler.toolkit_digest + ", headers " + digest(digests) + "\n" + whole;

        std::optional<cubin> cached = cache.ok() ? read_cached(directory, key) : std::nullopt;
        result = cached ? *cached : compiler.compile(whole, headers);
        if (cache.ok() && !cached) write_cached(directory, key, result);
        return status{};
    });
}

}  // namespace kittens::kernels

// Spelling a kernel's type for NVRTC.
#pragma once

#include <kittens/kernels/common/checks.cuh>

#include <cstring>
#include <string>
#include <vector>

namespace kittens::kernels {

/// A configuration is a struct of ints, so their values in order serve NVRTC, tuning files and the profiler alike.
template <class Config>
std::vector<int> values_of(const Config& config) {
    static_assert(alignof(Config) == alignof(int) && std::has_unique_object_representations_v<Config>);
    std::vector<int> values(sizeof(Config) / sizeof(int));
    memcpy(values.data(), &config, sizeof(Config));
    return values;
}

/// The reverse of `values_of`.
template <class Config>
Config config_from(const std::vector<int>& values) {
    Config config;
    memcpy(static_cast<void*>(&config), values.data(), std::min(sizeof(Config), values.size() * sizeof(int)));
    return config;
}

inline std::string literal(const std::string& text) { return text; }
inline std::string literal(int value) { return std::to_string(value); }
inline std::string literal(dtype type) { return std::string("dtype::") + name_of(type); }
inline std::string literal(const std::vector<int>& values) {
    std::string text;
    for (const int value : values) text.append(text.empty() ? "{" : ", ").append(literal(value));
    return text + "}";
}

/// An aggregate's initialiser, such as "{dtype::bf16, 1, {128, 256}}".
template <class First, class... Rest>
std::string braced(const First& first, const Rest&... rest) {
    std::string text = std::string("{").append(literal(first));
    (text.append(", ").append(literal(rest)), ...);
    return text + "}";
}

/// A whole source for a kernel `type` of `header`, which is named as from inside `kittens::kernels`.
inline std::string exported_source(const std::string& header, const std::string& type) {
    return "#include <kittens/kernels/" + header + ">\nnamespace kittens::kernels {\nusing exported = " + type +
           ";\n}\nKITTENS_EXPORT_KERNEL(kittens::kernels::exported)\n" +
           "extern \"C\" { __device__ auto kittens_tiles = kittens::kernels::exported::tiles; }\n";
}

}  // namespace kittens::kernels

// Compiling a kernel type with NVRTC, through a cache on disk. It needs no GPU.
#pragma once

#include <tools/profiler/core/plan.cuh>

#include <string_view>

namespace kittens::profiler::detail {

/// The project's headers by their include names, which the build copies into the program.
extern const std::map<std::string, std::string_view> embedded_headers;

struct cubin {
    /// The lowered names of the `__global__` function, and of the variable that holds its kernel_layout.
    std::string entry, layout;
    /// What ptxas said against it.
    std::string remark;
    std::string code;
};

/// `source` defines `kernel`, a type for `launch`, and `layout`, its kernel_layout.
cubin compile_kernel(const std::string& source, const build_options& options);

/// Such as "13.0, with the headers in /usr/local/cuda/include".
std::string describe_nvrtc();
/// A directory that exists and can be written.
std::string cache_directory(const build_options& options);

}  // namespace kittens::profiler::detail

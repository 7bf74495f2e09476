// Compiling a kernel with NVRTC, through a cache on disk. It needs no GPU, and loads NVRTC only when it is called.
#pragma once

#include <kittens/host/status.cuh>

#include <string>

namespace kittens::kernels {

struct compile_options {
    /// A directory; by default the user's own cache.
    std::string cache = {};
    bool traced = false, device_asserts = false;
};

struct cubin {
    /// What ptxas said against it.
    std::string remark;
    std::string code;
};

/// `source` may include any of the project's headers that NVRTC can read.
status compile_kernel(const std::string& source, const compile_options& options, cubin& result);

/// Such as "V13.0.88, with the headers in /usr/local/cuda/include".
status describe_nvrtc(std::string& description);

}  // namespace kittens::kernels

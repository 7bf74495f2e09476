#include <kittens/kernels/registry/cache.cuh>
#include <kittens/kernels/registry/shared_library.cuh>
#include <tools/profiler/device/device.cuh>
#include <tools/profiler/host/cublaslt.cuh>
#include <tools/profiler/host/doctor.cuh>

#include <cuda.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <fstream>

namespace kittens::profiler::detail {
namespace {

std::string cuda_version(int number) { return std::to_string(number / 1000) + "." + std::to_string(number / 10 % 100); }

std::string describe_driver() {
    int version = 0;
    KITTENS_FROM(kernels::shared_library("libcuda.so.1"), cuDriverGetVersion)(&version);
    std::string text = "supports CUDA " + cuda_version(version);
    if (version / 1000 < CUDA_VERSION / 1000) throw std::runtime_error("it only " + text);
    return text;
}

bool has_counter_capability() {
    constexpr int perfmon = 38;  // older headers lack CAP_PERFMON
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct sets[2] = {};
    syscall(SYS_capget, &header, sets);
    return (sets[0].effective >> CAP_SYS_ADMIN & 1) != 0 || (sets[1].effective >> (perfmon - 32) & 1) != 0;
}

std::string describe_counters() {
    std::ifstream parameters("/proc/driver/nvidia/params");
    for (std::string line; std::getline(parameters, line);) {
        if (line == "RmProfilingAdminOnly: 0") return "permitted to every user";
        if (!line.starts_with("RmProfilingAdminOnly:")) continue;
        if (has_counter_capability()) return "permitted to administrators, such as this process";
        throw std::runtime_error("not permitted to this process");
    }
    throw std::runtime_error("/proc/driver/nvidia/params does not say whether they are permitted");
}

}  // namespace

std::vector<finding> examine_machine(const build_options& options) {
    std::vector<finding> all;
    const auto examine = [&](const char* subject, const std::function<std::string()>& describe,
                             const std::string& advice, bool blocks_timing = false) {
        try {
            all.push_back({subject, describe()});
        } catch (const std::exception& error) {
            all.push_back({subject, error.what(), advice, blocks_timing});
        }
    };
    const std::string major = std::to_string(CUDA_VERSION / 1000), on_path = " on LD_LIBRARY_PATH";
    examine("gpu", device::name, "Choose a Hopper with CUDA_VISIBLE_DEVICES; `list` works without one", true);
    examine("driver", describe_driver,
            "Install an NVIDIA driver for CUDA " + major + ", or start the container with --gpus",
            !device::is_simulated());
    all.push_back({"toolkit", "built with CUDA " + cuda_version(CUDA_VERSION)});
    const auto text_of = [](const auto& find) {
        std::string text;
        check(find(text));
        return text;
    };
    examine(
        "nvrtc", [&] { return text_of(kernels::describe_nvrtc); },
        "Only prebuilt kernels can run until CUDA " + major + "'s libraries are" + on_path);
    examine(
        "cache", [&] { return text_of([&](std::string& path) { return kernels::find_cache(options.cache, path); }); },
        "Give --cache, or kernels are compiled every time");
    examine("cublaslt", describe_cublaslt, "There is no baseline until CUDA " + major + "'s libraries are" + on_path);
    examine("counters", describe_counters,
            "No command here needs them. For ncu, load the driver with NVreg_RestrictProfilingToAdminUsers=0, or run "
            "with CAP_SYS_ADMIN");
    return all;
}

}  // namespace kittens::profiler::detail

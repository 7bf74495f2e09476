// Kernels that NVRTC builds. The host fills in a stand-in: an object of a type that is laid out like theirs.
#pragma once

#include <kittens/kernels/common/checks.cuh>
#include <tools/profiler/core/plan.cuh>
#include <tools/profiler/host/compiler.cuh>
#include <tools/profiler/shipped/layout.cuh>

namespace kittens::profiler::detail {

struct loaded_kernel {
    kernel_layout layout;
    std::function<status(const void* object, const launch_options&)> start;

    template <class StandIn>
    status launch(const StandIn& object, const launch_options& options) const {
        if (layout.object_bytes == sizeof(StandIn)) return start(&object, options);
        return {status_code::cuda_error, "the kernel object has %d bytes, and its stand-in %zu", layout.object_bytes,
                sizeof(StandIn)};
    }
};

#ifdef KITTENS_SIMULATED

inline loaded_kernel load_kernel(const cubin& /*compiled*/, bool /*traced*/) {
    throw std::runtime_error("the simulator cannot run what NVRTC compiles");
}

#else

/// Its symbols are found by their lowered names, so others beside them, such as __assertfail, do not matter.
inline loaded_kernel load_kernel(const cubin& compiled, bool traced) {
    namespace driver = kittens::detail::driver;
    const auto require = [](cudaError_t error) { check(driver::from_cuda(error, "loading the kernel")); };
    cudaLibrary_t library = nullptr;
    cudaKernel_t entry = nullptr;
    void* variable = nullptr;
    kernel_layout layout{};
    require(cudaLibraryLoadData(&library, compiled.code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    require(cudaLibraryGetKernel(&entry, library, compiled.entry.c_str()));
    require(cudaLibraryGetGlobal(&variable, nullptr, library, compiled.layout.c_str()));
    require(cudaMemcpy(&layout, variable, sizeof(layout), cudaMemcpyDefault));
    return {layout, [=](const void* object, const launch_options& options) {
                auto logs = kittens::detail::trace::supply::of_thread().take();
                void* arguments[] = {const_cast<void*>(object), &logs};
                return driver::launch_function(entry, arguments,
                                               {options.blocks, layout.threads, layout.cluster, layout.shared_bytes,
                                                options.stream, options.dependent && !traced});
            }};
}

#endif

/// `type` is the kernel's, from `header`, and `tiles` are its tensor maps', each after a comma.
inline recipe recipe_for(const std::string& header, const std::string& type, const std::string& tiles,
                         const std::function<status(call, const loaded_kernel&)>& start) {
    const std::string source = "#include <" + header + ">\n#include <tools/profiler/shipped/layout.cuh>\n" +
                               "using namespace kittens;\nusing kernel = detail::" + type +
                               ";\n__device__ auto layout = profiler::detail::layout_of<kernel" + tiles + ">();\n";
    const auto load = [=](const build_options& options) -> start_function {
        static std::map<std::string, loaded_kernel> loaded;  // a process has one set of options
        if (!loaded.contains(source))
            loaded.emplace(source, load_kernel(compile_kernel(source, options), options.traced));
        return [start, &kernel = loaded.at(source)](call which) { return start(which, kernel); };
    };
    return {source, [=](const build_options& options) { return compile_kernel(source, options).remark; }, load};
}

/// Such as "{128, 256}".
inline std::string braced(const settings& configuration) {
    std::string text;
    for (const setting& one : configuration) text += (text.empty() ? "{" : ", ") + std::to_string(one.value);
    return text + "}";
}

inline std::string source_of(dtype type) { return std::string("dtype::") + kittens::detail::name_of(type); }

inline dtype dtype_named(const std::string& name) {
    int type = 1;
    while (name != kittens::detail::name_of(static_cast<dtype>(type))) ++type;
    return static_cast<dtype>(type);
}

/// The most by which rounding to the type changes a value, relatively.
inline double roundoff_of(dtype type) {
    return type == dtype::fp32 ? 0x1p-24 : type == dtype::fp16 ? 0x1p-11 : type == dtype::bf16 ? 0x1p-8 : 0x1p-4;
}

}  // namespace kittens::profiler::detail

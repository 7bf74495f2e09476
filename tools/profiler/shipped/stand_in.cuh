// Kernels that NVRTC builds but that have no registry. The host fills in an object that is laid out like theirs.
#pragma once

#include <tools/profiler/shipped/variants.cuh>

namespace kittens::profiler::detail {

struct loaded_stand_in {
    loaded_kernel kernel;
    kernels::tile_shapes tiles;
};

/// `type` is the kernel's, from `header`, and `tiles` are its tensor maps'.
inline recipe recipe_for(const std::string& header, const std::string& type, const std::string& tiles,
                         const std::function<status(call, const loaded_stand_in&)>& start) {
    const std::string source =
        "#include <" + header + ">\n#include <kittens/kernels/common/parameters.cuh>\n" +
        "using namespace kittens;\nusing kernel = kernels::" + type +
        ";\nKITTENS_EXPORT_KERNEL(kernel)\nextern \"C\" { __device__ auto kittens_tiles = " + "kernels::shapes_of<" +
        tiles + ">; }\n";
    const auto load = [=](const build_options& options) -> start_function {
        static std::map<std::string, loaded_stand_in> loaded;  // a process has one set of options
        if (!loaded.contains(source)) {
            loaded_stand_in made{};
            check(made.kernel.load(compiled(source, options).code.data()));
            check(made.kernel.read("kittens_tiles", made.tiles));
            loaded.emplace(source, made);
        }
        return [start, &kernel = loaded.at(source)](call which) { return start(which, kernel); };
    };
    return {source, [=](const build_options& options) { return compiled(source, options).remark; }, load};
}

/// Such as "{128, 256}".
inline std::string braced(const settings& configuration) {
    std::string text;
    for (const setting& one : configuration) text += (text.empty() ? "{" : ", ") + std::to_string(one.value);
    return text + "}";
}

inline std::string source_of(dtype type) { return std::string("dtype::") + kittens::kernels::name_of(type); }

}  // namespace kittens::profiler::detail

// A shipped kernel's configurations as the profiler's variants. They launch through the kernel's registry.
#pragma once

#include <kittens/kernels/registry/registry.cuh>
#include <kittens/kernels/registry/source.cuh>
#include <kittens/kernels/tuning/choices.cuh>
#include <tools/profiler/core/plan.cuh>

namespace kittens::profiler::detail {

/// A configuration's settings have the names that it has in a tuning file.
inline std::vector<std::string> setting_names(const kernels::tuning_format& format) {
    std::vector<std::string> names;
    names.reserve(format.config.size());
    for (const kernels::tuning_field& field : format.config) names.emplace_back(field.name);
    return names;
}

template <class Config>
settings named_settings(const kernels::tuning_format& format, const Config& config) {
    settings all;
    for (const int value : kernels::values_of(config)) all.push_back({format.config[all.size()].name, value});
    return all;
}

inline std::vector<int> values_in(const settings& all) {
    std::vector<int> values;
    for (const setting& one : all) values.push_back(static_cast<int>(one.value));
    return values;
}

/// `line` has the kind and the shape.
inline std::string tuning_text(const kernels::tuning_format& format, kernels::tuning_line line, const settings& all) {
    line.config = values_in(all);
    return kernels::to_text(format, line);
}

inline kernels::cubin compiled(const std::string& source, const build_options& options) {
    kernels::cubin result;
    const status made = kernels::compile_kernel(source, options, result);
    if (made.code() == status_code::invalid_argument) throw usage_error(std::string("--") + made.message());
    check(made);
    return result;
}

/// For a valid configuration. `start(call, launchable)` makes one call with the kernel. `tune` tries it if it is
/// prebuilt or `promising`.
template <class Key, class Parameters, class Start>
variant shipped_variant(settings configuration, const kernels::registry<Key, Parameters>& all, const Key& key,
                        bool promising, const Start& start) {
    using launchable = kernels::launchable<Parameters>;
    const auto bound = [start](const launchable& kernel) -> start_function {
        return [start, &kernel](call which) { return start(which, kernel); };
    };
    const std::string source = source_of(key);
    const auto load = [=](const build_options& options) {
        static std::map<std::string, launchable> loaded;  // a process has one set of options
        if (!loaded.contains(source)) {
            launchable kernel;
            check(launchable::load(compiled(source, options).code.data(), kernel));
            loaded.emplace(source, kernel);
        }
        return bound(loaded.at(source));
    };
    const auto compile = [source](const build_options& options) { return compiled(source, options).remark; };
    const auto* const found = all.find(key);
    const bool is_prebuilt = found != nullptr && found->is_prebuilt;
    return {std::move(configuration), "", is_prebuilt ? bound(found->kernel) : start_function{},
            recipe{source, compile, load}, promising || is_prebuilt};
}

inline dtype dtype_named(const std::string& name) {
    int type = 1;
    while (name != kittens::kernels::name_of(static_cast<dtype>(type))) ++type;
    return static_cast<dtype>(type);
}

/// The most by which rounding to the type changes a value, relatively.
inline double roundoff_of(dtype type) {
    return type == dtype::fp32 ? 0x1p-24 : type == dtype::fp16 ? 0x1p-11 : type == dtype::bf16 ? 0x1p-8 : 0x1p-4;
}

}  // namespace kittens::profiler::detail

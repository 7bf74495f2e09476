// A kernel that host code can launch without knowing its type.
#pragma once

#include <kittens/kernels/common/parameters.cuh>

namespace kittens::kernels {

/// For kernels that are aggregates whose first member is a Parameters.
template <class Parameters>
class launchable {
public:
    tile_shapes tiles{};

    template <class Kernel>
    static launchable of() {
        return {Kernel::tiles, nullptr,
                [](const void* /*none*/, const Parameters& parameters, const launch_options& options) {
                    return launch(Kernel{parameters}, options);
                }};
    }

    /// With an epilogue or a variant as the kernel's second member. It must outlive the result.
    template <class Kernel, class Functor>
    static launchable of(const Functor& functor) {
        return {Kernel::tiles, &functor,
                [](const void* held, const Parameters& parameters, const launch_options& options) {
                    return launch(Kernel{parameters, *static_cast<const Functor*>(held)}, options);
                }};
    }

    /// From a cubin of `exported_source`. It is never unloaded.
    static status load(const void* cubin, launchable& result) {
        loaded_kernel loaded;
        tile_shapes tiles{};
        KITTENS_TRY(loaded.load(cubin));
        KITTENS_TRY(loaded.read("kittens_tiles", tiles));
        result = {tiles, new loaded_kernel(loaded),
                  [](const void* held, const Parameters& parameters, const launch_options& options) {
                      return static_cast<const loaded_kernel*>(held)->launch(parameters, options);
                  }};
        return {};
    }

    launchable() = default;

    status start(const Parameters& parameters, const launch_options& options) const {
        return start_(held_, parameters, options);
    }

private:
    using start_function = status (*)(const void*, const Parameters&, const launch_options&);
    launchable(const tile_shapes& shapes, const void* held, start_function starter)
        : tiles(shapes), held_(held), start_(starter) {}

    const void* held_ = nullptr;
    start_function start_ = nullptr;
};

}  // namespace kittens::kernels

// Launching a kernel object whose type was compiled at run time.
#pragma once

#include <kittens/host/launch.cuh>

namespace kittens {

/// The kernel of a cubin whose source ends in KITTENS_EXPORT_KERNEL. It serves every GPU and context of the process,
/// and is never unloaded, as a graph may still hold it.
class loaded_kernel {
public:
    /// The simulator has no use for a cubin, and gives `no_device`.
    status load(const void* cubin) {
        KITTENS_TRY(detail::driver::load_library(cubin, "kittens_entry", library_, entry_));
        return read("kittens_shape", shape_);
    }

    /// Copies one of the source's `extern "C" __device__` variables, such as the shapes of the kernel's tiles.
    template <class T>
    status read(const char* name, T& value) const {
        return detail::driver::read_variable(library_, name, &value, sizeof(T));
    }

    /// `object` has the members of the kernel's type, in their order.
    template <class Object>
    status launch(const Object& object, const launch_options& options = {}) const {
        if (shape_.object_bytes != sizeof(Object)) {
            return {status_code::invalid_argument, "object: it has %zu bytes; it must have the loaded kernel's, %d",
                    sizeof(Object), shape_.object_bytes};
        }
        int cluster_size = 0;
        KITTENS_TRY(detail::choose_cluster_size(options, shape_.cluster_size, cluster_size));
        KITTENS_TRY(detail::check_launch(options.blocks, cluster_size));
        if (detail::is_empty(options.blocks)) return {};
        auto logs = shape_.is_traced ? detail::trace::supply::of_thread().take() : detail::trace::target{};
        void* arguments[] = {const_cast<Object*>(&object), &logs};
        // Traced kernels that overlapped would write to each other's logs.
        return detail::driver::launch_function(entry_, arguments,
                                               {options.blocks, shape_.threads, cluster_size, shape_.shared_bytes,
                                                options.stream, options.dependent && !shape_.is_traced});
    }

private:
    cudaLibrary_t library_ = nullptr;
    cudaKernel_t entry_ = nullptr;
    detail::exported_shape shape_{};
};

}  // namespace kittens

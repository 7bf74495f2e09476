// The driver functions on a real GPU. Included by driver.cuh.
#pragma once

#include <kittens/exec/kernel_body.cuh>
#include <kittens/host/driver.cuh>

#ifdef KITTENS_CHECKED
#include <kittens/check/audit.cuh>
#include <kittens/check/device_memory.cuh>
#endif

#include <sys/uio.h>
#include <cerrno>

namespace kittens::detail::driver {

// <unistd.h> would put names such as `pipe` and `link` into the caller's global namespace.
extern "C" pid_t getpid() noexcept;

inline status from_cuda(cudaError_t error, const char* doing, status_code code = status_code::cuda_error) {
    if (error == cudaSuccess) return {};
    static_cast<void>(cudaGetLastError());  // reported here, so it must not fail the caller's next CUDA call too
#ifdef KITTENS_CHECKED
    // A trap fails every later call in the process, and the report says why.
    const check::report_text report = check::device_memory::of_process().filed_report();
    if (!report.empty()) return {status_code::kernel_fault, "%s", report.c_str()};
#endif
    return {code, "%s: %s", doing, cudaGetErrorString(error)};
}

inline status current_device(int& device) {
    return from_cuda(cudaGetDevice(&device), "device: no usable GPU or driver", status_code::no_device);
}

inline status check_capability(int device, int major, int minor) {
    if (major == 9 && minor == 0) return {};
    return {status_code::no_device, "device: GPU %d has compute capability %d.%d; kittens needs 9.0 (Hopper)", device,
            major, minor};
}

/// Fails unless the current device is a Hopper.
inline status count_sms(int& sms) {
    thread_local int known_device = -1, known_sms = 0;  // every launch asks
    int device = 0, major = 0, minor = 0;
    KITTENS_TRY(current_device(device));
    if (device == known_device) {
        sms = known_sms;
        return {};
    }
    KITTENS_TRY(from_cuda(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device), "device"));
    KITTENS_TRY(from_cuda(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device), "device"));
    KITTENS_TRY(check_capability(device, major, minor));
    KITTENS_TRY(from_cuda(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, device), "device"));
    known_device = device, known_sms = sms;
    return {};
}

/// Looked up through the runtime, so that users need not link libcuda. Null if the driver is older than `version`.
template <class Function>
Function* driver_function(const char* name, unsigned version = 12000) {
    void* function = nullptr;
    cudaGetDriverEntryPointByVersion(name, &function, version, cudaEnableLegacyStream, nullptr);
    return reinterpret_cast<Function*>(function);
}

/// A thread that has made no CUDA call yet has no context, and the driver's functions need one. A current one stays.
inline status ensure_context() {
    static const auto get_current = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
    CUcontext context = nullptr;
    if (get_current != nullptr && get_current(&context) == CUDA_SUCCESS && context != nullptr) return {};
    int device = 0;
    KITTENS_TRY(current_device(device));
    return from_cuda(cudaSetDevice(device), "device");
}

/// Whether the address has no host memory behind it. A graph's allocation is such an address until the graph runs, and
/// until then the driver does not know it either.
inline bool is_unreadable_on_host(const void* pointer) {
    char byte = 0;
    const iovec local{&byte, 1}, remote{const_cast<void*>(pointer), 1};
    return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) < 0 && errno == EFAULT;
}

inline status check_placement(const char* name, const void* pointer, const cudaPointerAttributes& place, int device) {
    if (place.type == cudaMemoryTypeManaged || (place.type == cudaMemoryTypeDevice && place.device == device))
        return {};
    if (place.type == cudaMemoryTypeDevice) {
        return {status_code::invalid_argument,
                "%s: %p is on GPU %d; it must be on the current GPU, %d",
                name,
                pointer,
                place.device,
                device};
    }
    return {status_code::invalid_argument, "%s: %p is a host pointer; it must be device memory", name, pointer};
}

/// Fails unless kernels on the current device can use the pointer.
inline status check_pointer(const char* name, const void* pointer) {
    int device = 0;
    cudaPointerAttributes place{};
    KITTENS_TRY(current_device(device));
    KITTENS_TRY(from_cuda(cudaPointerGetAttributes(&place, pointer), name));
    if (place.type == cudaMemoryTypeUnregistered && is_unreadable_on_host(pointer)) return {};
    return check_placement(name, pointer, place, device);
}

inline status encode_tensor_map(const char* name, CUtensorMap& map, const tensor_map_shape& shape) {
    static const auto encode = driver_function<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
    if (encode == nullptr) return {status_code::no_device, "device: the driver lacks TMA; it needs CUDA 12 or later"};
    KITTENS_TRY(ensure_context());
    const cuuint32_t every_element[5] = {1, 1, 1, 1, 1};
    const CUresult result = encode(&map, shape.type, shape.rank, shape.data, shape.extents, shape.stride_bytes + 1,
                                   shape.box, every_element, CU_TENSOR_MAP_INTERLEAVE_NONE, shape.swizzle,
                                   CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (result == CUDA_SUCCESS) return {};
    return {status_code::cuda_error, "%s: cuTensorMapEncodeTiled failed with error %d", name, static_cast<int>(result)};
}

#ifdef KITTENS_CHECKED
template <class Kernel, class Body>
__global__ void __launch_bounds__(Kernel::team::threads, 1)
    entry(const __grid_constant__ Kernel kernel, const check::context given) {
    check::enter_block(given);
    Body::run(kernel);
    check::leave_block();
}
#else
template <class Kernel, class Body>
__global__ void __launch_bounds__(Kernel::team::threads, blocks_per_sm_of<Kernel>())
    entry(const __grid_constant__ Kernel kernel) {
    Body::run(kernel);
}
#endif

/// `function` is a `__global__` function, or a cudaKernel_t.
inline status launch_function(const void* function, void** arguments, const grid_shape& shape) {
    KITTENS_TRY(from_cuda(
        cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, shape.shared_bytes), "launch"));
    cudaLaunchAttribute attributes[2] = {};
    attributes[0].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[0].val.programmaticStreamSerializationAllowed = shape.dependent ? 1 : 0;
    attributes[1].id = cudaLaunchAttributeClusterDimension;
    attributes[1].val.clusterDim = {static_cast<unsigned>(shape.cluster_size), 1, 1};
    const cudaLaunchConfig_t config{dim3(shape.blocks.x, shape.blocks.y, shape.blocks.z),
                                    dim3(shape.threads),
                                    static_cast<size_t>(shape.shared_bytes),
                                    shape.stream,
                                    attributes,
                                    shape.cluster_size > 1 ? 2u : 1u};
    return from_cuda(cudaLaunchKernelExC(&config, function, arguments), "launch");
}

inline status load_library(const void* cubin, const char* entry_name, cudaLibrary_t& library, cudaKernel_t& entry) {
    KITTENS_TRY(from_cuda(cudaLibraryLoadData(&library, cubin, nullptr, nullptr, 0, nullptr, nullptr, 0), "cubin"));
    return from_cuda(cudaLibraryGetKernel(&entry, library, entry_name), entry_name);
}

inline status read_variable(cudaLibrary_t library, const char* name, void* value, size_t bytes) {
    void* variable = nullptr;
    size_t found_bytes = 0;
    KITTENS_TRY(from_cuda(cudaLibraryGetGlobal(&variable, &found_bytes, library, name), name));
    if (found_bytes != bytes) {
        return {status_code::invalid_argument, "%s: it has %zu bytes; it must have %zu", name, found_bytes, bytes};
    }
    return from_cuda(cudaMemcpy(value, variable, bytes, cudaMemcpyDefault), name);
}

/// Runs `Body::run(kernel)` in every thread of the grid.
template <class Kernel, class Body>
status launch_grid(const Kernel& kernel, const grid_shape& shape) {
#ifdef KITTENS_CHECKED
    int device = 0;
    check::context given{};
    KITTENS_TRY(current_device(device));
    KITTENS_TRY(from_cuda(check::device_memory::of_process().context_for(device, given), "launch"));
    void* arguments[] = {const_cast<Kernel*>(&kernel), &given};
#else
    void* arguments[] = {const_cast<Kernel*>(&kernel)};
#endif
    return launch_function(reinterpret_cast<const void*>(&entry<Kernel, Body>), arguments, shape);
}

/// Stands for any kernel that takes a whole SM. Like its callers it is a template, so only their users compile it.
template <class Unused>
__global__ void whole_sm_probe() {}

/// For the current context.
template <class Unused>
status count_clusters(stream_capacity& capacity) {
    const void* const probe = reinterpret_cast<const void*>(&whole_sm_probe<Unused>);
    KITTENS_TRY(from_cuda(cudaFuncSetAttribute(probe, cudaFuncAttributeMaxDynamicSharedMemorySize, max_shared_bytes),
                          "device"));
    capacity.clusters[1] = capacity.sms;
    for (unsigned size = 2; size <= 8; ++size) {
        cudaLaunchAttribute cluster{};
        cluster.id = cudaLaunchAttributeClusterDimension;
        cluster.val.clusterDim = {size, 1, 1};
        const cudaLaunchConfig_t config{dim3(size), dim3(128), max_shared_bytes, nullptr, &cluster, 1};
        int count = 0;
        if (cudaOccupancyMaxActiveClusters(&count, probe, &config) != cudaSuccess)
            static_cast<void>(cudaGetLastError());
        const int most = capacity.sms / static_cast<int>(size);
        capacity.clusters[size] = count < most ? count : most;
    }
    return {};
}

template <class Unused>
status measure_context(CUcontext context, stream_capacity& capacity) {
    static const auto get_sms = driver_function<decltype(cuCtxGetDevResource)>("cuCtxGetDevResource", 12040);
    static const auto push = driver_function<CUresult(CUcontext)>("cuCtxPushCurrent");
    static const auto pop = driver_function<CUresult(CUcontext*)>("cuCtxPopCurrent");
    CUdevResource resource{};
    if (get_sms != nullptr && get_sms(context, &resource, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS) {
        capacity.sms = static_cast<int>(resource.sm.smCount);
    }
    push(context);
    const status counted = count_clusters<Unused>(capacity);
    pop(&context);
    return counted;
}

template <class Unused>
status query_capacity(cudaStream_t stream, stream_capacity& capacity) {
    KITTENS_TRY(count_sms(capacity.sms));
    KITTENS_TRY(ensure_context());
    static const auto get_context = driver_function<CUresult(CUstream, CUcontext*)>("cuStreamGetCtx");
    static const auto get_id = driver_function<decltype(cuCtxGetId)>("cuCtxGetId");
    CUcontext context = nullptr;
    unsigned long long id = 0;
    if (get_context(stream, &context) != CUDA_SUCCESS || get_id(context, &id) != CUDA_SUCCESS) {
        return {status_code::cuda_error, "stream: the driver gives %p no context", static_cast<void*>(stream)};
    }
    // Every call asks, and a thread may alternate between a few green contexts.
    constexpr int remembered = 8;
    thread_local struct {
        CUcontext context;
        unsigned long long id;
        stream_capacity capacity;
    } known[remembered]{};
    thread_local int oldest = 0;
    for (const auto& one : known) {
        if (one.context != context || one.id != id) continue;
        capacity = one.capacity;
        return {};
    }
    KITTENS_TRY(measure_context<Unused>(context, capacity));
    known[oldest] = {context, id, capacity};
    oldest = (oldest + 1) % remembered;
    return {};
}

inline status synchronize(cudaStream_t stream) { return from_cuda(cudaStreamSynchronize(stream), "synchronize"); }

}  // namespace kittens::detail::driver

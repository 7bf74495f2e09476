// The driver functions on a real GPU. Included by driver.cuh.
#pragma once

#include <kittens/host/driver.cuh>

#ifdef KITTENS_CHECKED
#include <kittens/check/audit.cuh>
#include <kittens/check/device_memory.cuh>
#endif

namespace kittens::detail::driver {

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
    // A thread that has made no CUDA call yet has no context, and the driver's encoder needs one.
    if (place.type == cudaMemoryTypeDevice && place.devicePointer == nullptr) {
        KITTENS_TRY(from_cuda(cudaSetDevice(device), "device"));
    }
    return check_placement(name, pointer, place, device);
}

inline status encode_tensor_map(const char* name, CUtensorMap& map, const tensor_map_shape& shape) {
    // Looked up through the runtime, so that users need not link libcuda.
    static const auto encode = [] {
        void* function = nullptr;
        cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault, nullptr);
        return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
    }();
    if (encode == nullptr) return {status_code::no_device, "device: the driver lacks TMA; it needs CUDA 12 or later"};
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
__global__ void __launch_bounds__(Kernel::team::threads, 1) entry(const __grid_constant__ Kernel kernel) {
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

inline status synchronize(cudaStream_t stream) { return from_cuda(cudaStreamSynchronize(stream), "synchronize"); }

}  // namespace kittens::detail::driver

// The driver functions on the simulator, where device memory is host memory. Included by driver.cuh.
#pragma once

#include <kittens/host/driver.cuh>
#include <kittens/sim/instructions.cuh>
#include <kittens/sim/tensor_description.cuh>

#ifdef KITTENS_CHECKED
#include <kittens/check/audit.cuh>
#endif

namespace kittens::detail::driver {

inline status count_sms(int& sms) {
    sms = kittens::sim::sm_count();
    if (sms >= 1) return {};
    return {status_code::no_device, "device: the simulator is set to %d SMs; it needs at least 1", sms};
}

template <class Unused>
status query_capacity(cudaStream_t /*stream*/, stream_capacity& capacity) {
    KITTENS_TRY(count_sms(capacity.sms));
    for (int size = 1; size <= 8; ++size) capacity.clusters[size] = capacity.sms / size;
    return {};
}

inline status check_pointer(const char* /*name*/, const void* /*pointer*/) { return {}; }

constexpr int element_bytes(CUtensorMapDataType type) {
    if (type == CU_TENSOR_MAP_DATA_TYPE_UINT8) return 1;
    return type == CU_TENSOR_MAP_DATA_TYPE_FLOAT16 || type == CU_TENSOR_MAP_DATA_TYPE_BFLOAT16 ? 2 : 4;
}

constexpr int swizzle_bits(CUtensorMapSwizzle pattern) {
    if (pattern == CU_TENSOR_MAP_SWIZZLE_128B) return 3;
    if (pattern == CU_TENSOR_MAP_SWIZZLE_64B) return 2;
    return pattern == CU_TENSOR_MAP_SWIZZLE_32B ? 1 : 0;
}

[[gnu::cold]] inline status encode_tensor_map(const char* name, CUtensorMap& map, const tensor_map_shape& shape) {
    sim::tensor_description tensor{};
    tensor.mark = sim::tensor_description::encoded;
    tensor.type = shape.type;
    tensor.rank = static_cast<int>(shape.rank);
    tensor.element_bytes = element_bytes(shape.type);
    tensor.swizzle_bits = swizzle_bits(shape.swizzle);
    tensor.data = static_cast<unsigned char*>(shape.data);
    for (int axis = 0; axis < 5; ++axis) {
        tensor.box[axis] = axis < tensor.rank ? static_cast<int>(shape.box[axis]) : 1;
        tensor.extents[axis] = axis < tensor.rank ? static_cast<int64_t>(shape.extents[axis]) : 1;
        tensor.stride_bytes[axis] = static_cast<int64_t>(shape.stride_bytes[axis]);
    }
    if (const char* rule = sim::broken_rule(tensor)) {
        return {status_code::cuda_error, "%s: cuTensorMapEncodeTiled would fail: %s", name, rule};
    }
    memcpy(&map, &tensor, sizeof(tensor));
    return {};
}

/// `has_ledger` says that the kernel keeps one, whose plain accesses would pass for races of its own.
[[gnu::cold]] inline status simulate(void (*body)(const void*), const void* kernel, size_t kernel_bytes,
                                     const grid_shape& shape, bool has_ledger) {
    const sim::launch_request request{.body = body,
                                      .kernel = kernel,
                                      .kernel_bytes = kernel_bytes,
                                      .grid = shape.blocks,
                                      .warps = shape.threads / 32,
                                      .cluster_size = shape.cluster_size,
                                      .shared_bytes = static_cast<uint32_t>(shape.shared_bytes),
                                      .stream = shape.stream,
                                      .dependent = shape.dependent,
                                      .seed = kittens::sim::seed(),
                                      .free_sms = kittens::sim::sm_count() - kittens::sim::busy_sms(),
                                      .ignores_hooks = has_ledger,
                                      .ignores_global_memory = !kittens::sim::requirements()};
    check::report_text report;
    if (!sim::run_grid(request, report)) {
        return {status_code::cuda_error, "launch: the host has no memory for the simulator's threads"};
    }
    return report.empty() ? status{} : status{status_code::kernel_fault, "%s", report.c_str()};
}

#ifdef KITTENS_CHECKED

/// Runs `Body::run(kernel)` as below, with the ledger that a checked build has on the GPU. Its findings come first.
template <class Kernel, class Body>
status launch_grid(const Kernel& kernel, const grid_shape& shape) {
    const check::context given = sim::fresh_check_context();
    if (given.book == nullptr) return {status_code::cuda_error, "launch: the host has no memory for the ledger"};
    check::this_context() = given;
    const auto body = [](const void* object) {
        check::enter_block(check::this_context());
        Body::run(*static_cast<const Kernel*>(object));
        check::leave_block();
    };
    const status result = simulate(body, &kernel, sizeof(kernel), shape, true);
    const check::report_text text = check::explain(*given.out, given.wait_limit);
    return text.empty() ? result : status{status_code::kernel_fault, "%s", text.c_str()};
}

#else

/// Runs `Body::run(kernel)` in every thread of the grid, and returns when all have finished or one has a report.
template <class Kernel, class Body>
status launch_grid(const Kernel& kernel, const grid_shape& shape) {
    const auto body = [](const void* object) { Body::run(*static_cast<const Kernel*>(object)); };
    return simulate(body, &kernel, sizeof(kernel), shape, false);
}

#endif

inline status refuse_cubin() { return {status_code::no_device, "cubin: the simulator cannot run machine code"}; }
inline status load_library(const void* /*cubin*/, const char* /*entry_name*/, cudaLibrary_t& /*library*/,
                           cudaKernel_t& /*entry*/) {
    return refuse_cubin();
}
inline status read_variable(cudaLibrary_t /*library*/, const char* /*name*/, void* /*value*/, size_t /*bytes*/) {
    return refuse_cubin();
}
inline status launch_function(const void* /*function*/, void** /*arguments*/, const grid_shape& /*shape*/) {
    return refuse_cubin();
}

/// The launch has already returned any report. All that changes is that a later launch cannot overlap it.
inline status synchronize(cudaStream_t stream) {
    sim::synchronize_stream(stream);
    return {};
}

}  // namespace kittens::detail::driver

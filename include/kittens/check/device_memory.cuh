// The ledgers and reports of a checked build, one of each for every GPU in use. Host code.
#pragma once

#include <kittens/check/explain.cuh>

#include <cuda_runtime_api.h>

#include <mutex>
#include <vector>

namespace kittens::detail::check {

class device_memory {
public:
    static device_memory& of_process() {
        static device_memory memory;
        return memory;
    }

    /// A program that waits through other means, such as a framework, would otherwise see only "launch failure".
    ~device_memory() {
        for (const device_state& state : devices_) {
            if (state.filed == nullptr || state.delivered) continue;
            const report_text text = explain(*state.filed, state.given.wait_limit);
            if (!text.empty()) fprintf(stderr, "%s\n", text.c_str());
        }
    }

    /// Allocates at a device's first launch, which may be inside a stream capture.
    cudaError_t context_for(int device, context& given) {
        const std::lock_guard lock(mutex_);
        if (devices_.size() <= static_cast<size_t>(device)) devices_.resize(device + 1);
        cudaError_t error = cudaSuccess;
        if (devices_[device].filed == nullptr) {
            cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
            cudaThreadExchangeStreamCaptureMode(&mode);
            error = allocate(devices_[device]);
            cudaThreadExchangeStreamCaptureMode(&mode);
        }
        given = devices_[device].given;
        return error;
    }

    /// Empty unless a kernel has filed a report.
    report_text filed_report() {
        const std::lock_guard lock(mutex_);
        for (device_state& state : devices_) {
            if (state.filed == nullptr) continue;
            const report_text text = explain(*state.filed, state.given.wait_limit);
            if (text.empty()) continue;
            state.delivered = true;
            return text;
        }
        return {};
    }

private:
    struct device_state {
        context given{};
        const report* filed = nullptr;  // the host's address of given.out
        bool delivered = false;
    };

    /// The report is memory of the process's own, so that it can be read whatever becomes of the CUDA context.
    static cudaError_t allocate(device_state& state) {
        constexpr size_t page = 65536, bytes = (sizeof(report) / page + 1) * page;
        void* const host = aligned_alloc(page, bytes);
        if (host == nullptr) return cudaErrorMemoryAllocation;
        memset(host, 0, bytes);
        void *book = nullptr, *mapped = nullptr;
        cudaStream_t stream = nullptr;
        cudaError_t error = cudaHostRegister(host, bytes, cudaHostRegisterMapped);
        const bool registered = error == cudaSuccess;
        if (error == cudaSuccess) error = cudaHostGetDevicePointer(&mapped, host, 0);
        if (error == cudaSuccess) error = cudaMalloc(&book, sizeof(ledger));
        if (error == cudaSuccess) error = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
        if (error == cudaSuccess) error = cudaMemsetAsync(book, 0, sizeof(ledger), stream);
        if (error == cudaSuccess) error = cudaStreamSynchronize(stream);
        if (stream != nullptr) cudaStreamDestroy(stream);
        if (error == cudaSuccess) {
            state.filed = static_cast<const report*>(host);
            state.given = {static_cast<ledger*>(book), static_cast<report*>(mapped), wait_limit_from_environment()};
            return error;
        }
        cudaFree(book);
        if (registered) cudaHostUnregister(host);
        free(host);
        return error;
    }

    std::mutex mutex_;
    std::vector<device_state> devices_;
};

}  // namespace kittens::detail::check

// Where a host call runs.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/host/launch.cuh>
#include <kittens/kernels/tensor.cuh>

namespace kittens::kernels {

struct placement {
    cudaStream_t stream = nullptr;
    /// The most that the call may use.
    int sms = 0;
    /// The next kernel may start early only if this one fills the GPU; it would wait on the SMs that were left free.
    bool fills_gpu = true;
    stream_capacity capacity;

    /// How many clusters of 1 to 8 blocks can run at once; perhaps none.
    int clusters_of(int blocks) const { return clamp(capacity.clusters[blocks], 0, sms / blocks); }

    launch_options of(int blocks) const { return {.blocks = {blocks}, .stream = stream, .dependent = true}; }
};

inline status place(const call_options& options, placement& result) {
    if (options.max_sms < 0) {
        return {status_code::invalid_argument, "max_sms: it is %d; it must be positive, or 0 for all", options.max_sms};
    }
    const bool is_per_thread = options.stream == nullptr && options.per_thread_default_stream;
    result.stream = is_per_thread ? cudaStreamPerThread : options.stream;
    KITTENS_TRY(query_capacity(result.stream, result.capacity));
    result.fills_gpu = options.max_sms == 0 || options.max_sms >= result.capacity.sms;
    result.sms = result.fills_gpu ? result.capacity.sms : options.max_sms;
    return {};
}

inline status check_cluster_fits(int blocks, const placement& where) {
    if (where.clusters_of(blocks) > 0) return {};
    if (where.capacity.clusters[blocks] > 0 || !where.fills_gpu) {
        return {status_code::invalid_argument, "max_sms: it is %d; this configuration's clusters need %d", where.sms,
                blocks};
    }
    return {status_code::invalid_argument, "stream: its %d SMs have no room for this configuration's clusters of %d",
            where.sms, blocks};
}

}  // namespace kittens::kernels

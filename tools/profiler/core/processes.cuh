// Work in forked copies of this process, which itself never starts CUDA.
#pragma once

#include <tools/profiler/core/report.cuh>

namespace kittens::profiler::detail {

/// Brings the recipes into the cache. Threads would take turns at NVRTC's lock. Failures show when a recipe is used.
void compile_in_parallel(const request& asked, const std::map<std::string, recipe>& by_source);

/// A worker's end of a sweep. A fault ruins a process's CUDA context and a hang never returns, so the worker is then
/// replaced, and the new one starts the shape again.
class worker_link {
public:
    /// Runs `work` and returns what went wrong, if anything: at once, if this step of the shape ended an earlier
    /// worker.
    std::string attempt(const std::string& step, const std::function<void()>& work) const;
    void send(const std::string& channel, const row& message) const;
    /// How many messages earlier workers sent on the channel for this shape.
    size_t already_sent(const std::string& channel) const;

private:
    friend class sweep;
    int pipe_ = -1;
    std::map<std::string, std::string> failures_;
    std::map<std::string, size_t> sent_;
};

/// Throws unless kernels can run, before minutes go into compiling them.
void require_device();

class sweep {
public:
    using work_function = std::function<void(size_t shape, const worker_link&)>;
    using receive_function = std::function<void(const std::string& channel, const row& message)>;

    /// Calls `work` in a worker for each shape, and `receive` here for what it sends.
    static void run(size_t shapes, int timeout_seconds, const work_function& work, const receive_function& receive);
};

}  // namespace kittens::profiler::detail

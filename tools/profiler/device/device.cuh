// What the commands ask of a GPU, or of the simulator. Every function throws if it fails.
#pragma once

#include <tools/profiler/core/plan.cuh>

namespace kittens::profiler::detail::device {

bool is_simulated();
/// Throws unless kernels can run here.
std::string name();
/// False once a fault has ruined this process's CUDA context.
bool is_usable();
/// How many bytes of inputs must rotate so that no call finds its own in L2.
int64_t cold_bytes();

std::shared_ptr<std::byte> allocate(int64_t bytes);
void copy(void* to, const void* from, int64_t bytes);
void fill_bytes(void* to, int value, int64_t bytes);

/// Runs recorded calls so many times over, and returns the microseconds that this took.
using replay = std::function<double(int times)>;
replay record(const start_function& start, int calls, int copies);
/// One call, in the NVTX range "kittens", and the wait for it.
void run_marked(const start_function& start);

/// An input's elements are drawn from a pool by their index, so the host knows any of them with no copy of its own.
inline constexpr int pool_size = 1 << 16;
KITTENS_HOST_DEVICE constexpr int pool_index(uint64_t seed, int64_t element) {
    const uint64_t mixed = (seed + element) * 0x9E3779B97F4A7C15;
    return static_cast<int>((mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93 >> 48);
}
/// Rounds the input's pool to its type, and fills its first copy.
void fill_from_pool(array_state& input);

struct scan_result {
    /// A row, counted over all but the last axis, that has a NaN in a part that must be written; or -1.
    int64_t bad_row = -1;
    std::vector<float> values;
};
scan_result scan(const array_state& output, const std::vector<int64_t>& places);

}  // namespace kittens::profiler::detail::device

// Memory and timing on the simulator, whose times are the CPU's.
#include <tools/profiler/device/device.cuh>

#include <chrono>

namespace kittens::profiler::detail::device {

bool is_simulated() { return true; }
std::string name() { return "simulator"; }
bool is_usable() { return true; }
int64_t cold_bytes() { return 0; }

std::shared_ptr<std::byte> allocate(int64_t bytes) {
    auto* const memory = static_cast<std::byte*>(aligned_alloc(256, (bytes + 255) / 256 * 256));
    if (memory == nullptr) throw std::runtime_error("allocating " + std::to_string(bytes) + " bytes: out of memory");
    return {memory, free};
}
void copy(void* to, const void* from, int64_t bytes) { memcpy(to, from, bytes); }
void fill_bytes(void* to, int value, int64_t bytes) { memset(to, value, bytes); }

replay record(const start_function& start, int calls, int copies) {
    return [=](int times) {
        const auto begin = std::chrono::steady_clock::now();
        for (int index = 0; index < calls * times; ++index) check(start({index % copies}));
        return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - begin).count();
    };
}

void run_marked(const start_function& start) { check(start({})); }

}  // namespace kittens::profiler::detail::device

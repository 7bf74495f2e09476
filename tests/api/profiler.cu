// Describing an operation to the profiler.
#include <kittens/profiler.cuh>

namespace api::profiling {

using namespace kittens;

status start_copy(global_view<const bf16, 2> from, global_view<float, 2> to, tensor lengths, int copy,
                  cudaStream_t stream);

void describe(profiler::workload& load) {
    const int64_t rows = load.size("rows");
    const profiler::typed_array<const bf16, 2> x = load.input<bf16>({rows, 8});
    const profiler::array noise = load.input<float>({rows}, profiler::normal{.mean = 1, .deviation = 2});
    const profiler::typed_array<const int, 1> table = load.table({1, 2, 3});
    const profiler::array& lengths = table;
    const profiler::reference_function reference = [=](const profiler::indices& at) {
        return profiler::expectation{.value = x.at({at[0], at[1]}), .bound = noise.at({at[0]})};
    };
    const profiler::typed_array<float, 2> y = load.output<float>({rows, 8}, reference);
    const profiler::start_function start = [=](profiler::call call) {
        return start_copy(x[call], y[call], lengths[call], call.copy, call.stream);
    };
    load.set_flops(1e9);
    load.add(profiler::settings{{"stages", 2}}, start);
}

int run(int argc, char** argv) {
    const profiler::setting rows{.name = "rows", .value = 64};
    return profiler::main(argc, argv, profiler::operation{.name = "copy", .sizes = {rows}, .describe = describe});
}

}  // namespace api::profiling

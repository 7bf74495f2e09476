// A copy that goes wrong in a different way for each --fault, for the tests of what the profiler survives.
#include <kittens/kittens.cuh>
#include <kittens/profiler.cuh>

#include <unistd.h>

using namespace kittens;

namespace {

enum fault { none, wrong_value, skips_one, bad_address, refuses, hangs, does_nothing, none_again };

struct copy_kernel {
    using team = warps<16>;
    struct shared {};

    const float* from;
    float* to;
    int count;
    float error;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        for (int index = this_block().thread(); index < count; index += team::threads) to[index] = from[index] + error;
    }
};

status start(int planted, global_view<const float, 2> from, global_view<float, 2> to, cudaStream_t stream) {
    if (planted == refuses) return {status_code::invalid_argument, "=refused, \"by name\"\n\xFF"};
    if (planted == hangs) pause();
    if (planted == does_nothing) return {};
    const int count = static_cast<int>(from.extents[0] * from.extents[1]) - (planted == skips_one ? 1 : 0);
    return launch(
        copy_kernel{from.data, planted == bad_address ? nullptr : to.data, count, planted == wrong_value ? 1.f : 0},
        {.blocks = {1}, .stream = stream});
}

void describe(profiler::workload& load) {
    const auto from = load.input<float>({load.size("rows"), 8});
    const auto to = load.output<float>({load.size("rows"), 8}, [=](const profiler::indices& at) {
        return profiler::expectation{from.at({at[0], at[1]})};
    });
    for (int planted = none; planted <= none_again; ++planted) {
        load.add({{"fault", planted}},
                 [=](profiler::call call) { return start(planted, from[call], to[call], call.stream); });
    }
}

}  // namespace

int main(int argc, char** argv) { return profiler::main(argc, argv, {"copy", {{"rows", 4}}, describe}); }

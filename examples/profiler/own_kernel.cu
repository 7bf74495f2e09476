// A kernel of your own, y = x * x, with the profiler's commands. Try `own_kernel_gpu tune --rows 16384`.
#include <kittens/kittens.cuh>
#include <kittens/profiler.cuh>

using namespace kittens;

namespace {

template <int Stages>
struct square_kernel {
    using team = roles<producer<40>, consumers<2, 232>>;
    using x_tile = shared_tile<bf16, 128, 64>;
    using y_outbox = outbox<team, bf16, 64>;

    struct shared {
        ring<Stages, team, x_tile> in{"x"};
        y_outbox out;
    };

    tensor_map<x_tile> x;
    tensor_map<y_outbox::tile> y;
    grid_schedule tiles;

    KITTENS_DEVICE void operator()(shared& memory) const {
        team::run([&](const issuer& me) { produce(me, memory); }, [&](warpgroup wg) { consume(wg, memory); });
    }

    KITTENS_DEVICE void produce(const issuer& me, shared& memory) const {
        auto in = memory.in.open_writer(me);
        for (const position tile : my_tiles<team>(tiles)) in.push(x.at({128 * tile.row, 64 * tile.col}));
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        auto in = memory.in.open_reader(wg);
        auto out = memory.out.open(wg);
        for (const position tile : my_tiles<team>(tiles)) {
            reg_tile<bf16, 64, 64> values;
            const auto stage = in.pop();
            load(wg, values, subtile<64, 64>(slot(stage), {wg.index(), 0}));
            stage.release();
            const trace_span span("square and send");
            auto wide = convert<float>(wg, values);
            map(wide, times{}, wide, wide);
            out.send(y.at({128 * tile.row + 64 * wg.index(), 64 * tile.col}), wide);
        }
    }
};

template <int Stages>
status square(global_view<const bf16, 2> x, global_view<bf16, 2> y, cudaStream_t stream) {
    int sms = 0;
    square_kernel<Stages> kernel{};
    KITTENS_TRY(count_sms(sms));
    KITTENS_TRY(make_tensor_map("x", kernel.x, x));
    KITTENS_TRY(make_tensor_map("y", kernel.y, y));
    kernel.tiles = grid_schedule(ceil_div<int>(x.extents[0], 128), ceil_div<int>(x.extents[1], 64), sms);
    return launch(kernel, {.blocks = {kernel.tiles.workers()}, .stream = stream});
}

// From here on is all that the profiler needs.
void describe(profiler::workload& load) {
    const int64_t rows = load.size("rows"), cols = load.size("cols");
    const auto x = load.input<bf16>({rows, cols});
    const auto y = load.output<bf16>({rows, cols}, [=](const profiler::indices& at) {
        const double value = x.at({at[0], at[1]});
        return profiler::expectation{.value = value * value, .bound = value * value / 256};
    });
    load.add({{"stages", 1}}, [=](profiler::call call) { return square<1>(x[call], y[call], call.stream); });
    load.add({{"stages", 4}}, [=](profiler::call call) { return square<4>(x[call], y[call], call.stream); });
}

}  // namespace

int main(int argc, char** argv) {
    return profiler::main(argc, argv, {"square", {{"rows", 8192}, {"cols", 8192}}, describe});
}

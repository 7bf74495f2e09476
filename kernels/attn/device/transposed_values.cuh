// The pass that turns an FP8 V into the panels that the tensor cores can read: [panel, head, dim, 128 keys].
#pragma once

#include <kittens/kernels/attn/device/sequences.cuh>

namespace kittens::kernels {

inline constexpr int value_panel = 128;

/// Each sequence has panels of its own, at least one, and zeros after its last key.
KITTENS_HOST_DEVICE int first_panel(const token_axis& keys, int batch, token_span tokens) {
    return keys.is_packed() ? tokens.start / value_panel + batch : batch * ceil_div(keys.extent, value_panel);
}

/// A template so that only the sources that use it compile it.
template <class T>
struct value_transposer {
    using team = roles<producer<40>, consumers<2, 168>>;
    using in_tile = shared_tile<T, value_panel, 128>;
    using out_box = outbox<team, T, value_panel, 2>;

    struct shared {
        ring<6, team, in_tile> in{"v"};
        out_box out;
    };

    token_map<in_tile> v;
    tensor_map<typename out_box::tile, 4> panels;
    attention_batch batch;
    grid_schedule tiles;  // a row for each panel, and a column for each 128 dimensions of each head
    divisor pieces_per_head;
    bool fills_gpu;

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (fills_gpu) allow_dependent_launch();
        team::run([&](const issuer& me) { produce(me, memory); }, [&](warpgroup wg) { consume(wg, memory); });
    }

private:
    KITTENS_DEVICE int batch_of(int panel) const {
        if (!batch.keys.is_packed()) return panel / ceil_div(batch.keys.extent, value_panel);
        int low = 0;
        for (int high = batch.size - 1; low < high;) {
            const int middle = (low + high + 1) / 2;
            const bool reached = first_panel(batch.keys, middle, batch.keys.span(middle)) <= panel;
            reached ? low = middle : high = middle - 1;
        }
        return low;
    }

    KITTENS_DEVICE void produce(const issuer& me, shared& memory) const {
        auto in = memory.in.open_writer(me);
        for (const auto [panel, piece] : my_tiles<team>(tiles)) {
            const int index = batch_of(panel);
            const token_span tokens = batch.keys.span(index);
            const sequence_origin origin = batch.keys.origin(index, tokens);
            const int first = (panel - first_panel(batch.keys, index, tokens)) * value_panel;
            in.push(
                v.at(origin, piece / pieces_per_head, {first, piece % pieces_per_head * 128}, cache_hint::evict_first));
        }
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        auto in = memory.in.open_reader(wg);
        auto out = memory.out.open(wg);
        for (const auto [panel, piece] : my_tiles<team>(tiles)) {
            const auto stage = in.pop();
            const auto mine = subtile<value_panel, 64>(slot(stage), {0, wg.index()});
            reg_tile<float, 64, value_panel> by_dim;
            map(
                by_dim, [&](position at) { return static_cast<float>(mine.get(at.col, at.row)); }, coordinates(wg));
            const auto in_weights_order = convert_interleaved<T>(by_dim);
            stage.release();
            const int first_dim = piece % pieces_per_head * 128 + 64 * wg.index();
            out.send(panels.at({panel, piece / pieces_per_head, first_dim, 0}), in_weights_order);
        }
    }
};

}  // namespace kittens::kernels

// The kernel of `merge_attention`, which merges a caller's results over different keys by their LSE.
#pragma once

#include <kittens/kernels/common/parameters.cuh>

namespace kittens::kernels {

struct given_parts {
    global_view<const void, 5> part_o;     ///< [part, batch, token, head, dim]
    global_view<const float, 4> part_lse;  ///< [part, batch, head, token]
    global_view<void, 4> o;
    global_view<float, 3> lse;
    dtype o_type;
    bool fills_gpu;

    /// Each merges four columns of a row.
    KITTENS_HOST_DEVICE int64_t threads() const {
        return o.extents[0] * o.extents[1] * o.extents[2] * (o.extents[3] / 4);
    }
};

template <class Part>
struct given_merger {
    using team = warps<16>;
    struct shared {};

    given_parts given;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        if (given.fills_gpu) allow_dependent_launch();
        // Warps go round the blocks, so that a few rows still spread over the SMs.
        const block all = this_block();
        const warp me = this_warp();
        const int64_t step = int64_t{all.grid().x} * team::threads;
        for (int64_t first = (me.index() * all.grid().x + all.index().x) * 32; first < given.threads(); first += step) {
            merge(me, first + me.thread());
        }
    }

private:
    KITTENS_DEVICE void merge(warp me, int64_t index) const {
        const auto& [batches, tokens, heads, dim] = given.o.extents;
        const int64_t row = index / (dim / 4), col = index % (dim / 4) * 4;
        const int64_t head = row % heads, token = row / heads % tokens, batch = row / heads / tokens;
        const int parts = batch < batches ? static_cast<int>(given.part_o.extents[0]) : 0;
        const partial_output<4> merged = merge_parts<4>(me, parts, 1, [&](int part) {
            const Part& first = view_as<const Part>(given.part_o)[{part, batch, token, head, col}];
            const auto [values] = reinterpret_cast<const packet<Part, 4>&>(first);
            return partial_output<4>{softmax_sum::of_lse(given.part_lse[{part, batch, head, token}]),
                                     {float(values[0]), float(values[1]), float(values[2]), float(values[3])}};
        });
        if (parts == 0) return;
        if (col == 0 && given.lse.data != nullptr) given.lse[{batch, head, token}] = merged.total.lse();
        const int64_t offset = given.o.offset({batch, token, head, col});
        if (given.o_type == dtype::fp32) write(static_cast<float*>(given.o.data) + offset, merged.values);
        if (given.o_type == dtype::bf16) write(static_cast<bf16*>(given.o.data) + offset, merged.values);
        if (given.o_type == dtype::fp16) write(static_cast<fp16*>(given.o.data) + offset, merged.values);
    }

    template <class T>
    static KITTENS_DEVICE void write(T* to, const float (&values)[4]) {
        *reinterpret_cast<packet<T, 4>*>(to) = {{T(values[0]), T(values[1]), T(values[2]), T(values[3])}};
    }
};

}  // namespace kittens::kernels

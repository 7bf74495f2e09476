// What came after the first release of attention's backward pass, and the library's parts that it brought.
#include <kittens/kernels/attn/backward/launch.cuh>

namespace api::gradients {

using namespace kittens;

status through_the_lse(const attention_arguments& forward, tensor t, const call_options& options) {
    const merge_attention_backward_arguments merge{
        .o_parts = t, .lse_parts = t, .dout = t, .dout_parts = t, .dlse_parts = t, .dlse = t};
    KITTENS_TRY(merge_attention_backward(merge, options));
    const attention_gradients gradients{.dout = t, .dq = t, .dk = t, .dv = t, .dlse = t};
    KITTENS_TRY(prepare(forward, gradients, options));
    return attention_backward(forward, gradients, options);
}

[[maybe_unused]] constexpr attention_backward_config unequal{
    .head_dim = 192, .value_dim = 128, .tile_q = 64, .q_stages = 2, .dout_stages = 1, .k_stages = 1, .splits = 2};

using team = roles<producer<24>, consumers<2, 240>>;
using sums = ordered_sums<team, bf16, 64, 32>;

KITTENS_DEVICE int take_tasks(int* taken) {
    const queue_schedule queue(taken, 100, 4);
    auto mine = queue.of(0);
    int sum = mine.empty() ? queue.workers() : *++mine;
    for (const int task : queue.of(1)) sum += task;
    return sum;
}

KITTENS_DEVICE void add_up(sums& out, warpgroup consumer, courier store_warp, const tensor_map<sums::tile>& map,
                           float* values, int* counter) {
    out.send(consumer, reg_tile<float, 64, 96>{}, 0.5f);
    if (!out.send_first_half(consumer, reg_tile<float, 64, 128>{}, 0.5f)) out.send(consumer, reg_tile<float, 64, 64>{});
    auto end = out.open(store_warp);
    const sum_turn turn{.values = values,
                        .counter = counter,
                        .cols = 96,
                        .turn = 0,
                        .next_turn = 1,
                        .is_last = false,
                        .in_any_order = true,
                        .slack = 2};
    end.deliver(96, turn, map.at({0, 0})), end.add(64, turn);
    end.flush();
}

KITTENS_DEVICE void work_while_lending(staging<team, int>& buffers, courier store_warp, int& count) {
    buffers.lend(store_warp, [&] { ++count; });
}

}  // namespace api::gradients

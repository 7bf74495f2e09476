// The parts that the GEMM is made of.
#include <kittens/kittens.cuh>

namespace api::gemm_parts {

using namespace kittens;

using team = roles<producer<40>, consumers<2, 232>, cluster_of<2>>;
using tile = shared_tile<bf16, 64, 64>;

static_assert(staging_room<team>(sizeof(tile)) >= tile::bytes);

KITTENS_DEVICE void take_turns(staging<team, tile>& buffers, warpgroup wg, courier me) {
    buffers.borrow(wg, [](tile& mine) { mine.set(0, 0, bf16(1.0f)); });
    buffers.of(me).set(0, 0, bf16(2.0f));
    buffers.lend(me);
}

KITTENS_DEVICE void add_up(warpgroup wg, reg_tile<float, 64, 32>& sums, cluster_sum<2, 32>& near, global_sum& far,
                           const stream_k_schedule& schedule, float* slots, uint64_t* counters) {
    for (const tile_share share : my_tiles<team>(schedule)) {
        if (!near.collect(wg, sums, 0, share.first_step + share.steps + share.tile.row)) continue;
        if (far.collect(wg, sums, share.part, share.parts, slots, {counters + share.divided}))
            store_sums(wg, slots, sums);
    }
}

int plan(const int* offsets) {
    const stream_k_schedule shares(3, 4, 100, 132, stream_k_schedule::never, 2);
    const segment_table table{.values = offsets, .count = 1, .rows = 9, .holds_lengths = false};
    const segment_schedule segments(table, 64, 4, 132, 2);
    const segment_tile first = *segments.of(0);
    return shares.workers() + shares.divided() + shares.parts() + shares.longest_part() + segments.workers() +
           first.segment + first.row + first.end_row + first.col;
}

KITTENS_DEVICE void move_rows(warp me, tile& rows, global_view<const bf16, 2> from, bf16* to) {
    const row_gather<64> picked(me, 9, [](int row) { return 2 * row; });
    picked.load_async(me, rows, from, 64);
    trim(me, rows, {.begin = 3});
    store_rows(
        me, [&](int row) { return to + 64 * row; }, rows, 9, 64);
}

KITTENS_DEVICE void fill_in_steps(const issuer& me, warp loader, ring<2, team, tile, gathered<char>>& stages,
                                  const tensor_map<tile>& map) {
    auto writer = stages.open_writer(me);
    const auto first = writer.upcoming();
    writer.claim(tile::bytes).load<0>(slot(first), map.at({0, 0}));
    first.next().skip_gatherer();
    auto gatherer = stages.open_gatherer(loader);
    gatherer.commit(gatherer.claim());
}

KITTENS_DEVICE void release_late(const ring<2, team, tile>::stage& stage) { stage.previous().release(); }

struct works_ahead {
    using team = warps<4>;
    struct shared {};
    KITTENS_DEVICE int first_task() const { return 1; }
    KITTENS_DEVICE void operator()(shared& /*memory*/, int /*first*/) const {}
};
status start() { return launch(works_ahead{}); }

// As in the manual.
KITTENS_DEVICE void ping_pong(warpgroup consumer, const turnstile<team>& turn, reg_tile<float, 64, 64>& sum,
                              const tile& my_rows, const ring<2, team, tile, tile>::stage& stage) {
    turn.wait();
    const auto product = mma(consumer, sum, my_rows, transposed(slot<1>(stage)), write_mode::accumulate);
    turn.pass();
    wait(product);
}

}  // namespace api::gemm_parts

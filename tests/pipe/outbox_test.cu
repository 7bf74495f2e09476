#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Outbox = device_test;

/// Two senders take alternate rows of tiles, and send them to the second plane of a tensor.
template <class Tile, class T, int Cols, int Buffers>
struct send_tiles {
    using scope = typename Tile::scope;
    using team = warps<2 * scope::warps>;
    using way_out = outbox<team, T, Cols, Buffers>;
    struct shared {
        way_out out;
    };
    tensor_map<typename way_out::tile, 3> target;
    global_view<typename Tile::value_type, 2> in;

    KITTENS_DEVICE void operator()(shared& s) const {
        const auto sender = this_scope<scope>();
        auto out = s.out.open(sender);
        for (int row = sender.index() * Tile::rows; row < in.extents[0]; row += 2 * Tile::rows) {
            for (int col = 0; col < in.extents[1]; col += Tile::cols) {
                Tile tile;
                load(sender, tile, in.at({row, col}));
                out.send(target.at({1, row, col}), tile);
            }
        }
    }
};

template <class Tile, class T, int Cols, int Buffers>
void check_outbox() {
    TRACE_INSTANCE();
    using kernel = send_tiles<Tile, T, Cols, Buffers>;
    for (const position size : {position{1, 16}, {3 * Tile::rows - 7, 2 * Tile::cols + 16}}) {
        const auto [rows, cols] = size;
        const matrix values = integer_matrix(rows, cols, 1);
        const device_matrix<typename Tile::value_type> in(values);
        const device_matrix<T> out(3 * rows, cols, {.padding = 16});
        const int64_t stride = out.view().strides[0];
        const global_view<T, 3> planes{out.view().data, {3, rows, cols}, {rows * stride, stride, 1}};
        ASSERT_TRUE(runs(kernel{map_for<typename kernel::way_out::tile>(planes), in.view()}));
        EXPECT_TRUE(same(out.download(), window_of(values, {-rows, 0}, 3 * rows, cols, not_written)));
    }
}

TEST_F(Outbox, ReusesOneBuffer) {
    check_outbox<reg_tile<float, 64, 64>, bf16, 64, 1>();
    check_outbox<reg_tile<float, 64, 32>, float, 16, 1>();
}

TEST_F(Outbox, SendsSlabsAndPiecesThroughSeveralBuffers) {
    check_outbox<reg_tile<float, 128, 32>, fp16, 16, 3>();
    check_outbox<reg_tile<bf16, 64, 64>, e4m3, 32, 2>();
}

TEST_F(Outbox, ServesSingleWarps) { check_outbox<reg_tile<e5m2, 32, 32, warp>, bf16, 32, 2>(); }

}  // namespace
}  // namespace kittens::test

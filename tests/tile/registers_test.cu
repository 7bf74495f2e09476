#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using RegisterTile = device_test;

static_assert(sizeof(reg_tile<float, 64, 256>) == 128 * 4 && sizeof(reg_tile<e4m3, 32, 32, warp>) == 8 * 4);
static_assert(sizeof(col_vector<128>) == 4 * 4 && sizeof(row_vector<64>) == 16 * 4);

/// Writes each thread's registers to its own row.
template <class Tile>
struct dump_registers {
    using team = warps<Tile::scope::warps>;
    using value_type = typename Tile::value_type;
    struct shared {};
    global_view<value_type, 2> in, out;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        const auto scope = this_scope<typename Tile::scope>();
        Tile tile;
        load(scope, tile, in);
        memcpy(static_cast<void*>(out.at({scope.thread(), 0}).data), &tile, sizeof(tile));
    }
};

template <class Tile>
void check_fragments() {
    TRACE_INSTANCE();
    using value_type = typename Tile::value_type;
    constexpr int threads = 32 * Tile::scope::warps, held = Tile::rows * Tile::cols / threads;
    const matrix values = integer_matrix(Tile::rows, Tile::cols, 3);
    const device_matrix<value_type> in(values), out(threads, held);
    ASSERT_TRUE(runs(dump_registers<Tile>{in.view(), out.view()}));

    // The PTX ISA's fragment for operand A and for the accumulator, repeated for each further slab of rows.
    const int run = sizeof(value_type) == 1 ? 4 : 2, in_slab = Tile::cols / 2;
    const matrix expected = tabulate(threads, held, [&](int thread, int index) {
        const int i = index % in_slab, lane = thread % 32;
        const int row = index / in_slab * (threads / 2) + thread / 32 * 16 + lane / 4 + i / run % 2 * 8;
        return values(row, i / (2 * run) * 4 * run + lane % 4 * run + i % run);
    });
    EXPECT_TRUE(same(out.download(), expected));
}

TEST_F(RegisterTile, HasTheTensorCoresLayout) {
    check_fragments<reg_tile<float, 128, 24>>();
    check_fragments<reg_tile<bf16, 64, 32>>();
    check_fragments<reg_tile<fp16, 32, 16, warp>>();
    check_fragments<reg_tile<e4m3, 64, 32>>();
    check_fragments<reg_tile<e5m2, 32, 32, warp>>();
}

struct make_zeros {
    template <class Tile>
    KITTENS_DEVICE Tile operator()(warp /*scope*/, const Tile& /*unused*/) const {
        return Tile{};
    }
};

TEST_F(RegisterTile, EmptyBracesMakeZeros) {
    const matrix zeros = in_registers<reg_tile<bf16, 16, 16, warp>>(integer_matrix(16, 16, 4), make_zeros{});
    EXPECT_EQ(zeros.values, std::vector<float>(256, 0));
}

struct second_sixteen_columns {
    template <class Tile>
    KITTENS_DEVICE auto operator()(warp /*scope*/, const Tile& tile) const {
        return columns<16>(tile, 1);
    }
};

template <class T>
void check_columns() {
    TRACE_INSTANCE();
    const matrix values = integer_matrix(32, 48, 5);
    const matrix piece =
        in_registers<reg_tile<T, 32, 48, warp>, reg_tile<T, 32, 16, warp>>(values, second_sixteen_columns{});
    EXPECT_TRUE(same(piece, window_of(values, {0, 16}, 32, 16)));
}

TEST_F(RegisterTile, ColumnsCopiesOnePiece) {
    check_columns<float>();
    check_columns<bf16>();
    check_columns<e4m3>();
}

struct first_sixteen_columns_to_last {
    template <class Tile>
    KITTENS_DEVICE Tile operator()(warp /*scope*/, Tile tile) const {
        set_columns(tile, 2, columns<16>(tile, 0));
        return tile;
    }
};

TEST_F(RegisterTile, SetColumnsReplacesOnePiece) {
    const matrix values = integer_matrix(32, 48, 6);
    const matrix expected = tabulate(32, 48, [&](int row, int col) { return values(row, col % 32); });
    EXPECT_TRUE(same(in_registers<reg_tile<float, 32, 48, warp>>(values, first_sixteen_columns_to_last{}), expected));
    EXPECT_TRUE(same(in_registers<reg_tile<e4m3, 32, 48, warp>>(values, first_sixteen_columns_to_last{}), expected));
}

}  // namespace
}  // namespace kittens::test

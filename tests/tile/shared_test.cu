#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using SharedTile = device_test;

static_assert(sizeof(shared_tile<bf16, 64, 64>) == 8192 && alignof(shared_tile<bf16, 64, 64>) == 1024);
static_assert(alignof(shared_tile<e4m3, 8, 16>) == 128 && alignof(shared_vector<float, 4>) == 128);
static_assert(shared_vector<bf16, 24>::bytes == 48);

/// Fills a tile through `set`, and writes out its storage in address order.
template <class Tile>
struct dump_storage {
    using team = warps<4>;
    using value_type = typename Tile::value_type;
    struct shared {
        Tile tile;
    };
    global_view<value_type, 2> in, out;

    KITTENS_DEVICE void operator()(shared& s) const {
        set_elements(s.tile, in);
        const uint32_t start = detail::ptx::shared_address(&s.tile);
        for (int index = this_block().thread(); index < Tile::rows * Tile::cols; index += team::threads) {
            out.data[index] = detail::ptx::load_shared<value_type>(start + index * sizeof(value_type));
        }
    }
};

template <class T, swizzle Swizzle>
void check_storage() {
    TRACE_INSTANCE();
    constexpr int rows = 24, cols = 256 / sizeof(T);
    const matrix values = integer_matrix(rows, cols, 1);
    const device_matrix<T> in(values), out(1, rows * cols);
    ASSERT_TRUE(runs(dump_storage<shared_tile<T, rows, cols, Swizzle>>{in.view(), out.view()}));

    // The hardware XORs a 16-byte chunk's place in its row with the number of its 128-byte line.
    const int chunk = 16 / sizeof(T), row_chunks = static_cast<int>(Swizzle) / 16;
    const matrix expected = tabulate(1, rows * cols, [&](int /*row*/, int index) {
        const int stored = index / chunk, place = (stored ^ stored / 8) % row_chunks;
        const int row = stored / row_chunks % rows, panel = stored / row_chunks / rows;
        return values(row, (panel * row_chunks + place) * chunk + index % chunk);
    });
    EXPECT_TRUE(same(out.download(), expected));
}

TEST_F(SharedTile, StoresEachSwizzleAsTheHardwareDefinesIt) {
    check_storage<e5m2, swizzle::none>();
    check_storage<fp16, swizzle::bytes32>();
    check_storage<float, swizzle::bytes64>();
    check_storage<bf16, swizzle::bytes128>();
    check_storage<e4m3, swizzle::bytes128>();
}

template <swizzle Swizzle>
struct read_views {
    using team = warps<4>;
    struct shared {
        shared_tile<bf16, 48, 128, Swizzle> tile;
    };
    global_view<bf16, 2> in, flipped, wide, nested, piece_of_flipped;

    KITTENS_DEVICE void operator()(shared& s) const {
        set_elements(transposed(transposed(s.tile)), in);
        get_elements(flipped, transposed(s.tile));
        get_elements(wide, subtile<16, 64>(s.tile, {2, 1}));
        get_elements(nested, subtile<8, 8>(subtile<24, 32>(s.tile, {1, 3}), {2, 1}));
        get_elements(piece_of_flipped, subtile<16, 8>(transposed(s.tile), {5, 3}));
    }
};

template <swizzle Swizzle>
void check_views() {
    TRACE_INSTANCE();
    const matrix values = integer_matrix(48, 128, 2, 256);
    const device_matrix<bf16> in(values), flipped(128, 48), wide(16, 64), nested(8, 8), piece(16, 8);
    ASSERT_TRUE(runs(read_views<Swizzle>{in.view(), flipped.view(), wide.view(), nested.view(), piece.view()}));
    EXPECT_TRUE(same(flipped.download(), transpose_of(values)));
    EXPECT_TRUE(same(wide.download(), window_of(values, {32, 64}, 16, 64)));
    EXPECT_TRUE(same(nested.download(), window_of(values, {40, 104}, 8, 8)));
    EXPECT_TRUE(same(piece.download(), window_of(transpose_of(values), {80, 24}, 16, 8)));
}

TEST_F(SharedTile, SubtilesAndTransposedViewsCompose) {
    check_views<swizzle::none>();
    check_views<swizzle::bytes32>();
    check_views<swizzle::bytes64>();
    check_views<swizzle::bytes128>();
}

}  // namespace
}  // namespace kittens::test

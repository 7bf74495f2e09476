#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using CopyShared = device_test;

/// Loads `ragged_in` into one tile, and stores another to `ragged_out`.
template <class Tile, class Scope>
struct copy_by_threads {
    using team = warps<std::is_same_v<Scope, block> ? 3 : std::is_same_v<Scope, warp> ? 1 : 4>;
    struct shared {
        Tile loaded, stored;
    };
    global_view<const typename Tile::value_type, 2> ragged_in;
    global_view<typename Tile::value_type, 2> whole_out, whole_in, ragged_out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const auto scope = this_scope<Scope>();
        set_elements(s.loaded, whole_in);  // so that zeros are seen to be written
        set_elements(s.stored, whole_in);
        load_async(scope, s.loaded, ragged_in);
        store(scope, ragged_out, s.stored);
        wait_for_loads(scope);
        get_elements(whole_out, s.loaded);
    }
};

template <class Tile, class Scope>
void check_copies_by_threads() {
    TRACE_INSTANCE();
    using stored = device_matrix<typename Tile::value_type>;
    constexpr int rows = Tile::rows, cols = Tile::cols;
    const matrix whole = integer_matrix(rows, cols, 1);
    for (const placement place : placements) {
        for (const position size : {position{0, 0}, {1, 1}, {rows - 1, cols - 1}, {rows + 1, cols + 16}}) {
            const matrix part = integer_matrix(size.row, size.col, 2);
            const stored ragged_in(part, place), whole_out(rows, cols), whole_in(whole),
                ragged_out(size.row, size.col, place);
            ASSERT_TRUE(runs(
                copy_by_threads<Tile, Scope>{ragged_in.view(), whole_out.view(), whole_in.view(), ragged_out.view()}));
            EXPECT_TRUE(same(whole_out.download(), window_of(part, {0, 0}, rows, cols)));
            EXPECT_TRUE(same(ragged_out.download(), window_of(whole, {0, 0}, size.row, size.col, not_written)));
        }
    }
}

TEST_F(CopyShared, LoadsFillWithZerosAndStoresClip) {
    check_copies_by_threads<shared_tile<float, 24, 64>, block>();
    check_copies_by_threads<shared_tile<bf16, 16, 128>, warpgroup>();
    check_copies_by_threads<shared_tile<fp16, 16, 96>, warp>();
    check_copies_by_threads<shared_tile<e4m3, 16, 96>, warpgroup>();
    check_copies_by_threads<shared_tile<e5m2, 8, 48>, block>();
}

struct add_by_threads {
    using team = warps<2>;
    struct shared {
        shared_tile<bf16, 16, 32> tile;
    };
    global_view<bf16, 2> in, out;

    KITTENS_DEVICE void operator()(shared& s) const {
        set_elements(s.tile, in);
        store_added(this_block(), out, s.tile);
    }
};

TEST_F(CopyShared, StoreAddedAddsAndClips) {
    const matrix tile = integer_matrix(16, 32, 1), before = integer_matrix(15, 40, 2);
    const device_matrix<bf16> in(tile);
    for (const placement place : placements) {
        const device_matrix<bf16> out(before, place);
        ASSERT_TRUE(runs(add_by_threads{in.view(), out.view()}));
        EXPECT_TRUE(same(out.download(), sum_of(before, window_of(tile, {0, 0}, 15, 40))));
    }
}

/// Each warp loads one quarter of a tile, and stores the opposite one.
struct exchange_quarters {
    using team = warps<4>;
    struct shared {
        shared_tile<bf16, 32, 64> tile;
    };
    global_view<bf16, 2> in, out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warp mine = this_warp();
        const int row = mine.index() / 2, col = mine.index() % 2;
        load_async(mine, subtile<16, 32>(s.tile, {row, col}), in.at({16 * row, 32 * col}));
        wait_for_loads(this_block());
        store(mine, out.at({16 * row, 32 * col}), subtile<16, 32>(s.tile, {1 - row, 1 - col}));
    }
};

TEST_F(CopyShared, WorksOnSubtiles) {
    const matrix values = integer_matrix(32, 64, 3, 256);
    const device_matrix<bf16> in(values), out(32, 64);
    ASSERT_TRUE(runs(exchange_quarters{in.view(), out.view()}));
    EXPECT_TRUE(same(out.download(), tabulate(32, 64, [&](int row, int col) { return values(row ^ 16, col ^ 32); })));
}

struct gather_every_third {
    using team = warps<2>;
    struct shared {
        shared_vector<float, 100> values;
    };
    const float* in;
    float* out;

    KITTENS_DEVICE void operator()(shared& s) const {
        load_async(this_block(), s.values, [&](int index) { return in + 3 * index; });
        wait_for_loads(this_block());
        for (int i = 63 - this_block().thread(); i < 100; i += 64) out[i] = s.values.get(i);
    }
};

TEST_F(CopyShared, GathersAVector) {
    const matrix values = integer_matrix(100, 1, 4, 1000);
    const device_matrix<float> in(values, {.padding = 2}), out(100, 1);
    ASSERT_TRUE(runs(gather_every_third{in.view().data, out.view().data}));
    EXPECT_TRUE(same(out.download(), values));
}

/// Gathers the rows in reverse, and every fifth from nowhere.
template <class Tile, class Scope>
struct gather_rows {
    using team = warps<Scope::warps>;
    struct shared {
        Tile tile;
    };
    global_view<typename Tile::value_type, 2> before, in, out;

    KITTENS_DEVICE void operator()(shared& s) const {
        set_elements(s.tile, before);  // so that zeros are seen to be written
        const auto source = [&](int row) { return row % 5 == 0 ? nullptr : in.at({Tile::rows - 1 - row, 0}).data; };
        load_rows_async(this_scope<Scope>(), s.tile, source, static_cast<int>(in.extents[1]));
        wait_for_loads(this_scope<Scope>());
        get_elements(out, s.tile);
    }
};

template <class Tile, class Scope>
void check_gathered_rows() {
    TRACE_INSTANCE();
    using stored = device_matrix<typename Tile::value_type>;
    constexpr int rows = Tile::rows, chunk = 16 / sizeof(typename Tile::value_type);
    for (const int cols : {chunk, Tile::cols - chunk, Tile::cols}) {
        const matrix values = integer_matrix(rows, cols, 1);
        const stored before(integer_matrix(rows, Tile::cols, 2)), in(values, {.padding = chunk}), out(rows, Tile::cols);
        ASSERT_TRUE(runs(gather_rows<Tile, Scope>{before.view(), in.view(), out.view()}));
        const auto wanted = [&](int row, int col) {
            return row % 5 == 0 || col >= cols ? 0 : values(rows - 1 - row, col);
        };
        EXPECT_TRUE(same(out.download(), tabulate(rows, Tile::cols, wanted))) << cols << " columns";
    }
}

TEST_F(CopyShared, GathersRowsAndFillsTheRestWithZeros) {
    check_gathered_rows<shared_tile<bf16, 128, 128>, warpgroup>();
    check_gathered_rows<shared_tile<e4m3, 64, 64>, warpgroup>();
    check_gathered_rows<shared_tile<float, 16, 24>, warp>();
}

template <class Narrow, class Wide, class Scope, int Cols>
struct widen_shared {
    using team = warps<Scope::warps>;
    struct shared {
        shared_tile<Narrow, 16, Cols> narrow;
        shared_tile<Wide, 16, Cols> wide;
    };
    global_view<Narrow, 2> in;
    global_view<Wide, 2> out;

    KITTENS_DEVICE void operator()(shared& s) const {
        set_elements(s.narrow, in);
        convert(this_scope<Scope>(), s.wide, s.narrow);
        get_elements(out, s.wide);
    }
};

template <class Narrow, class Wide, class Scope, int Cols = 128>
void check_widening() {
    TRACE_INSTANCE();
    const matrix values = tabulate(16, Cols, [](int row, int col) {
        Narrow value;
        value.__x = static_cast<uint8_t>(128 * row + col + row / 2 * 37);  // NOLINT(bugprone-integer-division)
        return static_cast<float>(value);
    });
    const device_matrix<Narrow> in(values);
    const device_matrix<Wide> out(16, Cols);
    ASSERT_TRUE(runs(widen_shared<Narrow, Wide, Scope, Cols>{in.view(), out.view()}));
    EXPECT_TRUE(same(out.download(), in.download()));
}

TEST_F(CopyShared, ConvertWidensEveryFp8Value) {
    check_widening<e4m3, bf16, warpgroup>();
    check_widening<e4m3, fp16, warp>();
    check_widening<e4m3, fp16, warpgroup, 192>();
    check_widening<e5m2, bf16, warp>();
}

}  // namespace
}  // namespace kittens::test

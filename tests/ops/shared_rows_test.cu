#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using SharedRows = device_test;

/// Gathers row 7 i mod 41 of `in` into row i, and scatters that to row 2 i of `out`, unless i is 3.
struct gather_and_scatter {
    using team = warps<1>;
    struct shared {
        shared_tile<bf16, 48, 64> tile;
    };
    global_view<const bf16, 2> in;
    global_view<bf16, 2> out;
    int count;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warp me = this_warp();
        const row_gather<48> rows(me, count, [](int row) { return 7 * row % 41; });
        for (int col = 0; col < out.extents[1]; col += 64) {
            rows.load_async(me, s.tile, in, col);
            wait_for_loads(me);
            const auto target = [&](int row) { return row == 3 ? nullptr : &out[{2 * row, col}]; };
            store_rows(me, target, s.tile, count, static_cast<int>(out.extents[1]) - col);
            sync(me);
        }
    }
};

TEST_F(SharedRows, AreGatheredWithZerosPastTheEndAndScattered) {
    const matrix values = integer_matrix(41, 75, 1);
    const device_matrix<bf16> in(values, {.padding = 5});
    for (const int count : {0, 1, 17, 48}) {
        const device_matrix<bf16> out(96, 136);
        ASSERT_TRUE(runs(gather_and_scatter{in.view(), out.view(), count}));
        const matrix expected = tabulate(96, 136, [&](int row, int col) {
            if (row % 2 == 1 || row / 2 >= count || row == 6) return not_written;
            return col < 75 ? values(7 * (row / 2) % 41, col) : 0;
        });
        EXPECT_TRUE(same(out.download(), expected)) << count;
    }
}

template <bool Transposed>
struct trim_columns {
    using team = warps<4>;
    struct shared {
        shared_tile<bf16, Transposed ? 64 : 48, Transposed ? 48 : 64> tile;
    };
    global_view<bf16, 2> values;
    column_range keep;

    KITTENS_DEVICE void operator()(shared& s) const {
        set_elements(transposed_if<Transposed>(s.tile), values);
        trim(this_warpgroup(), transposed_if<Transposed>(s.tile), keep);
        get_elements(values, transposed_if<Transposed>(s.tile));
    }
};

TEST_F(SharedRows, TrimZeroesTheOtherColumns) {
    const matrix values = integer_matrix(48, 64, 2);
    for (const column_range keep : {column_range{}, {3, 61}, {-70, 1}, {63, 200}, {9, 4}}) {
        const matrix expected = tabulate(
            48, 64, [&](int row, int col) { return col >= keep.begin && col < keep.end ? values(row, col) : 0; });
        const device_matrix<bf16> plain(values), transposed(values);
        ASSERT_TRUE(runs(trim_columns<false>{plain.view(), keep}));
        ASSERT_TRUE(runs(trim_columns<true>{transposed.view(), keep}));
        EXPECT_TRUE(same(plain.download(), expected));
        EXPECT_TRUE(same(transposed.download(), expected));
    }
}

}  // namespace
}  // namespace kittens::test

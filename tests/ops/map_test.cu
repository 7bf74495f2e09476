#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Map = device_test;

struct scale_and_shift {
    global_view<float, 1> row_scales, col_shifts;

    template <class Scope, class Tile>
    KITTENS_DEVICE auto operator()(Scope scope, const Tile& tile) const {
        col_vector<Tile::rows, Scope> scales;
        row_vector<Tile::cols, Scope> shifts;
        load(scope, scales, row_scales);
        load(scope, shifts, col_shifts);
        reg_tile<fp16, Tile::rows, Tile::cols, Scope> result;
        const auto formula = [](float x, float scale, float shift, float constant) {
            return x * scale + shift + constant;
        };
        map(result, formula, tile, scales, shifts, 100.0F);
        return result;
    }
};

template <class Tile>
void check_broadcast() {
    TRACE_INSTANCE();
    constexpr int rows = Tile::rows, cols = Tile::cols;
    const matrix x = integer_matrix(rows, cols, 1), scale = integer_matrix(rows, 1, 2, 100),
                 shift = integer_matrix(1, cols, 3, 100);
    const device_matrix<float> scales(scale), shifts(shift);
    const matrix result = in_registers<Tile, reg_tile<fp16, rows, cols, typename Tile::scope>>(
        x, scale_and_shift{scales.first_col(), shifts.first_row()});
    EXPECT_TRUE(
        same(result, tabulate(rows, cols, [&](int i, int j) { return x(i, j) * scale(i, 0) + shift(0, j) + 100; })));
}

TEST_F(Map, BroadcastsVectorsAndScalarsAcrossTypes) {
    check_broadcast<reg_tile<float, 128, 24>>();
    check_broadcast<reg_tile<bf16, 32, 16, warp>>();
}

/// Adds 1000 * row + col, once from the tile's coordinates and once from the vectors', and 100 times the diagonal.
struct add_coordinates {
    template <class Scope, class Tile>
    KITTENS_DEVICE Tile operator()(Scope scope, Tile tile) const {
        col_vector<Tile::rows, Scope> rows;
        row_vector<Tile::cols, Scope> cols;
        const auto row_of = [](position at) { return static_cast<float>(at.row); };
        const auto col_of = [](position at) { return static_cast<float>(at.col); };
        const auto add = [](float x, position at, int diagonal, float row, float col) {
            return x + static_cast<float>(1000 * at.row + at.col + 100 * diagonal) + 1000 * row + col;
        };
        map(rows, row_of, coordinates(scope));
        map(cols, col_of, coordinates(scope));
        map(tile, add, tile, coordinates(scope), diagonals(scope, -5), rows, cols);
        return tile;
    }
};

template <class Tile>
void check_coordinates() {
    TRACE_INSTANCE();
    const matrix x = integer_matrix(Tile::rows, Tile::cols, 4);
    const matrix expected =
        tabulate(x.rows, x.cols, [&](int i, int j) { return x(i, j) + 2.0 * (1000 * i + j) + 100 * (i - j - 5); });
    EXPECT_TRUE(same(in_registers<Tile>(x, add_coordinates{}), expected));
}

TEST_F(Map, PassesCoordinates) {
    check_coordinates<reg_tile<float, 128, 24>>();
    check_coordinates<reg_tile<float, 32, 16, warp>>();
}

struct fill_and_add {
    template <class Tile>
    KITTENS_DEVICE Tile operator()(warpgroup /*scope*/, Tile tile) const {
        col_vector<Tile::rows> tens;
        row_vector<Tile::cols> hundreds;
        fill(tile, 1);
        fill(tens, 20);
        fill(hundreds, 100);
        map(tile, plus{}, tile, tens);
        map(tile, plus{}, tile, hundreds);
        return tile;
    }
};

TEST_F(Map, FillsTilesAndVectors) {
    const matrix result = in_registers<reg_tile<bf16, 64, 16>>(integer_matrix(64, 16, 5), fill_and_add{});
    EXPECT_EQ(result.values, std::vector<float>(1024, 121));
}

struct use_operators {
    template <class Scope, class Tile>
    KITTENS_DEVICE Tile operator()(Scope scope, Tile tile) const {
        col_vector<Tile::rows, Scope> rows;
        row_vector<Tile::cols, Scope> cols;
        map(
            rows, [](position at) { return static_cast<float>(at.row % 4); }, coordinates(scope));
        map(
            cols, [](position at) { return static_cast<float>(at.col); }, coordinates(scope));
        const Tile original = tile;
        rows += 1;
        tile *= rows;
        tile -= cols;
        (tile += original) /= 4.0F;
        return tile;
    }
};

TEST_F(Map, OperatorsWorkInPlace) {
    const matrix x = integer_matrix(64, 16, 7);
    const matrix expected = tabulate(64, 16, [&](int i, int j) { return (x(i, j) * (i % 4 + 2) - j) / 4; });
    EXPECT_TRUE(same(in_registers<reg_tile<float, 64, 16>>(x, use_operators{}), expected));
    EXPECT_TRUE(same(in_registers<reg_tile<bf16, 64, 16, warp>>(x, use_operators{}), expected));
}

/// Keeps the columns from `slope * row + first.begin` up to `slope * row + first.end`.
struct keep_band {
    column_range first;
    int slope;

    template <class Scope, class Tile>
    KITTENS_DEVICE Tile operator()(Scope scope, Tile tile) const {
        const auto band = [&](int row) { return column_range{first.begin + slope * row, first.end + slope * row}; };
        mask(scope, tile, band, -infinity);
        return tile;
    }
};

template <class Tile>
void check_masks() {
    TRACE_INSTANCE();
    const matrix x = integer_matrix(Tile::rows, Tile::cols, 6);
    const keep_band everything{{}, 0}, widest{{INT32_MIN, INT32_MAX}, 0}, nothing{{0, INT32_MIN}, 0},
        crossed{{9, 4}, 0};
    const keep_band ragged_end{{.end = 13}, 0}, causal{{-1000, -6}, 1}, window{{-20, -15}, 1}, falling{{30, 35}, -1};
    for (const keep_band band : {everything, widest, nothing, crossed, ragged_end, causal, window, falling}) {
        const matrix expected = tabulate(x.rows, x.cols, [&](int row, int col) {
            const int diagonal = col - band.slope * row;
            return diagonal >= band.first.begin && diagonal < band.first.end ? x(row, col) : -infinity;
        });
        EXPECT_TRUE(same(in_registers<Tile>(x, band), expected)) << band.first.begin << " to " << band.first.end;
    }
}

TEST_F(Map, MaskKeepsEachRowsRange) {
    check_masks<reg_tile<float, 128, 24>>();
    check_masks<reg_tile<bf16, 32, 32, warp>>();
}

}  // namespace
}  // namespace kittens::test

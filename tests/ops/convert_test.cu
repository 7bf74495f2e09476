#include <tests/support/kernels.cuh>

#include <algorithm>

namespace kittens::test {
namespace {

using Convert = device_test;

struct float_format {
    int fraction_bits, least_exponent;
    double largest;
    bool saturates;
};

template <class T>
constexpr float_format format_of() {
    if (std::is_same_v<T, bf16>) return {7, -126, 0x1.FEp127, false};
    if (std::is_same_v<T, fp16>) return {10, -14, 65504, false};
    if (std::is_same_v<T, e4m3>) return {3, -6, 448, true};
    if (std::is_same_v<T, e5m2>) return {2, -14, 57344, true};
    return {23, -126, 0x1.FFFFFEp127, false};
}

/// Round to nearest even, worked out from the format alone.
matrix rounded(const matrix& values, float_format format) {
    return tabulate(values.rows, values.cols, [&](int row, int col) {
        double value = values(row, col);
        if (std::isfinite(value) && value != 0) {
            const double step =
                std::ldexp(1, std::max(std::ilogb(value), format.least_exponent) - format.fraction_bits);
            value = std::nearbyint(value / step) * step;
        }
        return std::abs(value) > format.largest ? std::copysign(format.saturates ? format.largest : HUGE_VAL, value)
                                                : value;
    });
}

/// Values of every length of fraction, so that ties are common, from below FP8's and fp16's range to above it.
matrix awkward_values(int rows, int cols) {
    random_stream random(1);
    matrix values = tabulate(rows, cols, [&](int /*row*/, int /*col*/) {
        const int bits = random.integer(1, 14), significand = random.integer(-(1 << bits), 1 << bits);
        return std::ldexp(significand, random.integer(-26, 18) - bits);
    });
    values.values[1] = infinity;
    values.values[2] = -infinity;
    values.values[3] = not_written;
    return values;
}

template <class To>
struct convert_to {
    template <class Scope, class Tile>
    KITTENS_DEVICE auto operator()(Scope scope, const Tile& tile) const {
        return convert<To>(scope, tile);
    }
};

template <class From, class To, int Rows = 64, class Scope = warpgroup>
void check_conversion() {
    TRACE_INSTANCE();
    const matrix values = rounded(awkward_values(Rows, 32), format_of<From>());
    const matrix result =
        in_registers<reg_tile<From, Rows, 32, Scope>, reg_tile<To, Rows, 32, Scope>>(values, convert_to<To>{});
    EXPECT_TRUE(same(result, rounded(values, format_of<To>())));
}

template <class From>
void check_conversions_from() {
    check_conversion<From, float>();
    check_conversion<From, bf16>();
    check_conversion<From, fp16>();
    check_conversion<From, e4m3>();
    check_conversion<From, e5m2>();
}

TEST_F(Convert, FromFloat) { check_conversions_from<float>(); }
TEST_F(Convert, FromBf16) { check_conversions_from<bf16>(); }
TEST_F(Convert, FromFp16) { check_conversions_from<fp16>(); }
TEST_F(Convert, FromE4m3) { check_conversions_from<e4m3>(); }
TEST_F(Convert, FromE5m2) { check_conversions_from<e5m2>(); }

TEST_F(Convert, AWarpsTileOfSeveralSlabs) { check_conversion<e5m2, e4m3, 32, warp>(); }

template <class To>
struct interleave_to {
    template <class Scope, class Tile>
    KITTENS_DEVICE auto operator()(Scope /*scope*/, const Tile& tile) const {
        return convert_interleaved<To>(tile);
    }
};

template <class To, int Rows, class Scope>
void check_interleaved() {
    TRACE_INSTANCE();
    constexpr int order[] = {0, 1, 8, 9, 2, 3, 10, 11, 4, 5, 12, 13, 6, 7, 14, 15};
    const matrix values = awkward_values(Rows, 32), in_order = rounded(values, format_of<To>());
    const matrix result =
        in_registers<reg_tile<float, Rows, 32, Scope>, reg_tile<To, Rows, 32, Scope>>(values, interleave_to<To>{});
    EXPECT_TRUE(
        same(result, tabulate(Rows, 32, [&](int i, int j) { return in_order(i, j / 16 * 16 + order[j % 16]); })));
}

TEST_F(Convert, InterleavedReordersEverySixteenColumns) {
    check_interleaved<e4m3, 64, warpgroup>();
    check_interleaved<e5m2, 32, warp>();
}

struct transpose_tile {
    template <class Tile>
    KITTENS_DEVICE auto operator()(warp scope, const Tile& tile) const {
        return transpose(scope, tile);
    }
};

template <class T>
void check_transpose() {
    TRACE_INSTANCE();
    const matrix values = rounded({32, 48, random_normal(1536, 2)}, format_of<T>());
    const matrix result = in_registers<reg_tile<T, 32, 48, warp>, reg_tile<T, 48, 32, warp>>(values, transpose_tile{});
    EXPECT_TRUE(same(result, transpose_of(values)));
}

TEST_F(Convert, TransposeKeepsEveryBit) {
    check_transpose<float>();
    check_transpose<bf16>();
    check_transpose<fp16>();
    check_transpose<e4m3>();
    check_transpose<e5m2>();
}

}  // namespace
}  // namespace kittens::test

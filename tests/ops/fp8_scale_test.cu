#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Fp8Scale = device_test;

struct scales_with_floor {
    float min_amax;

    template <class Tile>
    KITTENS_DEVICE Tile operator()(warp /*scope*/, Tile amax) const {
        map(
            amax, [&](float value) { return scale_for_amax<e4m3>(value, min_amax); }, amax);
        return amax;
    }
};

TEST_F(Fp8Scale, IsTheLargerOfAmaxAndItsFloorOverTheLargestValue) {
    const matrix amax = tabulate(16, 8, [](int row, int col) { return std::ldexp(1.0f + 0.11f * col, -4 * row); });
    using tile = reg_tile<float, 16, 8, warp>;
    const matrix scales = in_registers<tile>(amax, scales_with_floor{1e-12f});
    EXPECT_TRUE(
        same(scales, tabulate(16, 8, [&](int row, int col) { return std::max<float>(amax(row, col), 1e-12f) / 448; })));
    EXPECT_EQ(scale_for_amax<e4m3>(0), 1e-4f / 448);
    EXPECT_EQ(scale_for_amax<e5m2>(infinity), infinity);
}

TEST(LargeFp8Scale, HasTheBitsOfTrueDivisionForEverySignificand) {
    int64_t wrong = 0;
    for (int significand = 1 << 23; significand < 1 << 24; ++significand) {
        for (const float unit : {0x1p-121f, 1.0f}) {
            const float amax = static_cast<float>(significand) * unit;
            wrong += scale_for_amax<e4m3>(amax, 1e-30f) != amax / 448 ? 1 : 0;
            wrong += scale_for_amax<e5m2>(amax, 1e-30f) != amax / 57344 ? 1 : 0;
        }
    }
    EXPECT_EQ(wrong, 0);
}

// Only a quotient beside a tie can round differently, and exponents do not matter, so this covers every case. The ties
// of both formats, subnormal ones included, have at most five significant bits.
TEST(LargeFp8Scale, AQuotientFallsOnTheSameSideOfEveryTieAsTrueDivision) {
    int64_t wrong = 0;
    for (int significand = 1 << 23; significand < 1 << 24; ++significand) {
        const auto scale = static_cast<float>(significand);
        for (int sixteenths = 16; sixteenths < 32; ++sixteenths) {
            const auto tie = static_cast<float>(sixteenths);
            for (int step = -1; step <= 1; ++step) {
                const auto value = detail::bit_cast<float>(detail::bit_cast<int>(tie * scale) + step);
                wrong += divide_by_scale(value, scale, 1 / scale) != value / scale ? 1 : 0;
            }
        }
    }
    EXPECT_EQ(wrong, 0);
}

}  // namespace
}  // namespace kittens::test

#include <kittens/base/math.cuh>
#include <tests/support/values.cuh>

#include <gtest/gtest.h>

namespace kittens::test {
namespace {

TEST(Math, RoundsUp) {
    EXPECT_EQ(ceil_div(0, 128), 0);
    EXPECT_EQ(ceil_div(128, 128), 1);
    EXPECT_EQ(ceil_div(129, 128), 2);
    EXPECT_EQ(round_up(129, 4), 132);
    EXPECT_EQ(round_up(int64_t{1} << 40 | 1, 16), (int64_t{1} << 40) + 16);
}

TEST(Math, CeilDivDoesNotOverflow) { EXPECT_EQ(ceil_div(INT32_MAX, 128), 1 << 24); }

TEST(Math, Clamps) {
    EXPECT_EQ(clamp(-1, 0, 9), 0);
    EXPECT_EQ(clamp(4, 0, 9), 4);
    EXPECT_EQ(clamp(10, 0, 9), 9);
}

TEST(Divisor, AgreesWithDivisionWhereItsErrorIsGreatest) {
    random_stream random(1);
    std::vector<int> values{INT32_MAX};
    for (int value = 1; value <= 3000; ++value) values.insert(values.end(), {value, random.integer(1, INT32_MAX)});
    for (int bit = 12; bit <= 30; ++bit) values.insert(values.end(), {(1 << bit) - 1, 1 << bit, (1 << bit) + 1});

    for (const int value : values) {
        const divisor by(value);
        const int last_multiple = INT32_MAX / value * value;
        ASSERT_EQ(by.value(), value);
        for (const int n : {0, value - 1, value, last_multiple - 1, last_multiple, INT32_MAX}) {
            ASSERT_EQ(n / by, n / value) << n << " / " << value;
            ASSERT_EQ(n % by, n % value) << n << " % " << value;
        }
    }
}

static_assert(100 / divisor(7) == 14 && 5 / divisor() == 5);

}  // namespace
}  // namespace kittens::test

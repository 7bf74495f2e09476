#include <kittens/base/types.cuh>

#include <gtest/gtest.h>

namespace kittens::test {
namespace {

static_assert(element<float> && element<bf16> && element<fp16> && element<e4m3> && element<e5m2>);
static_assert(!element<double> && !element<int> && !element<const float>);
static_assert(alignof(packet<bf16, 8>) == 16 && sizeof(packet<e4m3, 4>) == 4);

TEST(Types, EachNameHasItsEncodingOfOne) {
    EXPECT_EQ(detail::bit_cast<uint16_t>(bf16(1.0F)), 0x3F80);
    EXPECT_EQ(detail::bit_cast<uint16_t>(fp16(1.0F)), 0x3C00);
    EXPECT_EQ(detail::bit_cast<uint8_t>(e4m3(1.0F)), 0x38);
    EXPECT_EQ(detail::bit_cast<uint8_t>(e5m2(1.0F)), 0x3C);
}

}  // namespace
}  // namespace kittens::test

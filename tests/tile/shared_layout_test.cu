#include <kittens/tile/shared_layout.cuh>

#include <gtest/gtest.h>
#include <set>

namespace kittens::test {
namespace {

static_assert(detail::widest_swizzle(256) == swizzle::bytes128 && detail::widest_swizzle(192) == swizzle::bytes64);
static_assert(detail::widest_swizzle(96) == swizzle::bytes32 && detail::widest_swizzle(48) == swizzle::none);

template <int Width>
void check_banks() {
    using layout = detail::panel_layout<16, Width>;
    for (int byte = 0; byte < 256; byte += 16) {
        std::set<uint32_t> bank_groups;
        for (int row = 8; row < 16; ++row) bank_groups.insert(layout::swizzled(layout::offset(row, byte)) % 128 / 16);
        EXPECT_EQ(bank_groups.size(), 8U) << "width " << Width << ", byte " << byte;
    }
}

TEST(SharedLayout, EightRowsOfAColumnFallInDifferentBanks) {
    check_banks<16>();
    check_banks<32>();
    check_banks<64>();
    check_banks<128>();
}

/// The matrix descriptor's fields, as the PTX ISA places them.
constexpr uint64_t descriptor_of(uint64_t start, uint64_t leading_bytes, uint64_t stride_bytes, uint64_t mode) {
    return start >> 4 | leading_bytes >> 4 << 16 | stride_bytes >> 4 << 32 | mode << 62;
}

template <int Width>
using layout_of = detail::panel_layout<64, Width>;

TEST(SharedLayout, DescribesKMajorOperands) {
    EXPECT_EQ(layout_of<128>::descriptor<false>(0x400), descriptor_of(0x400, 8192, 1024, 1));
    EXPECT_EQ(layout_of<64>::descriptor<false>(0x400), descriptor_of(0x400, 4096, 512, 2));
    EXPECT_EQ(layout_of<32>::descriptor<false>(0x400), descriptor_of(0x400, 2048, 256, 3));
    EXPECT_EQ(layout_of<16>::descriptor<false>(0x400), descriptor_of(0x400, 1024, 128, 0));
}

TEST(SharedLayout, DescribesMnMajorOperands) {
    EXPECT_EQ(layout_of<128>::descriptor<true>(0x400), descriptor_of(0x400, 8192, 1024, 1));
    EXPECT_EQ(layout_of<16>::descriptor<true>(0x400), descriptor_of(0x400, 128, 1024, 0));
}

TEST(SharedLayout, ADescriptorIgnoresTheBlocksPlaceInItsCluster) {
    EXPECT_EQ(layout_of<128>::descriptor<false>(0x1038000), descriptor_of(0x38000, 8192, 1024, 1));
}

TEST(SharedLayout, AdvancingMovesOnlyTheStart) {
    EXPECT_EQ(layout_of<128>::advanced(descriptor_of(0x400, 8192, 1024, 1), 0x30020),
              descriptor_of(0x30420, 8192, 1024, 1));
}

}  // namespace
}  // namespace kittens::test

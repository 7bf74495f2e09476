#include <tests/support/kernels.cuh>

#include <algorithm>

namespace kittens::test {
namespace {

using Issuer = device_test;

static_assert(!std::is_default_constructible_v<issuer> && !std::is_copy_constructible_v<issuer>);

template <class Group>
struct count_elections {
    using team = warps<8>;
    struct shared {};
    int* wins;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        int mine = 0;
        for (int round = 0; round < 3; ++round) elect(this_scope<Group>(), [&](const issuer& /*me*/) { ++mine; });
        wins[this_block().thread()] = mine;
    }
};

template <class Group>
void check_election(int threads) {
    const device_buffer<int> wins(256);
    ASSERT_TRUE(runs(count_elections<Group>{wins.data()}));
    const std::vector<int> seen = wins.download();
    for (auto first = seen.begin(); first != seen.end(); first += threads) {
        EXPECT_EQ(std::count(first, first + threads, 3), 1);
        EXPECT_EQ(std::count(first, first + threads, 0), threads - 1);
    }
}

TEST_F(Issuer, IsAlwaysTheSameThreadOfAWarp) { check_election<warp>(32); }
TEST_F(Issuer, IsAlwaysTheSameThreadOfAWarpgroup) { check_election<warpgroup>(128); }
TEST_F(Issuer, IsAlwaysTheSameThreadOfABlock) { check_election<block>(256); }

}  // namespace
}  // namespace kittens::test

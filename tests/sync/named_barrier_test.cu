#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using NamedBarrier = device_test;

/// Warp 0 feeds the second warpgroup, while warps 1 to 3 take no part. The values go through global memory,
/// because racecheck takes no order from an `arrive`.
struct hand_over {
    using team = warps<8>;
    using filled = named_barrier<0, 5>;
    using drained = named_barrier<2, 5>;
    struct shared {};
    int *values, *out;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        const warp mine = this_warp();
        const warpgroup group = this_warpgroup();
        for (int round = 0; round < 3; ++round) {
            if (mine.index() == 0) {
                values[mine.thread()] = 100 * round + mine.thread();
                filled::arrive(mine);
                drained::sync(mine);
            } else if (group.index() == 1) {
                filled::sync(group);
                out[128 * round + group.thread()] = values[group.thread() / 4];
                drained::arrive(group);
            }
        }
    }
};

TEST_F(NamedBarrier, JoinsOnlyTheWarpsThatCallIt) {
    const device_buffer<int> values(32), out(384);
    ASSERT_TRUE(runs(hand_over{values.data(), out.data()}));
    const std::vector<int> seen = out.download();
    for (int index = 0; index < 384; ++index) ASSERT_EQ(seen[index], index / 128 * 100 + index % 128 / 4);
}

}  // namespace
}  // namespace kittens::test

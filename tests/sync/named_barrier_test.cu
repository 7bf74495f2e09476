#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using NamedBarrier = device_test;

/// Warp 0 feeds the second warpgroup, while warps 1 to 3 take no part.
struct hand_over {
    using team = warps<8>;
    using filled = named_barrier<0, 5>;
    using drained = named_barrier<2, 5>;
    struct shared {
        shared_vector<int, 32> values;
    };
    int* out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warp mine = this_warp();
        const warpgroup group = this_warpgroup();
        for (int round = 0; round < 3; ++round) {
            if (mine.index() == 0) {
                s.values.set(mine.thread(), 100 * round + mine.thread());
                filled::arrive(mine);
                drained::sync(mine);
            } else if (group.index() == 1) {
                filled::sync(group);
                out[128 * round + group.thread()] = s.values.get(group.thread() / 4);
                drained::arrive(group);
            }
        }
    }
};

TEST_F(NamedBarrier, JoinsOnlyTheWarpsThatCallIt) {
    const device_buffer<int> out(384);
    ASSERT_TRUE(runs(hand_over{out.data()}));
    const std::vector<int> seen = out.download();
    for (int index = 0; index < 384; ++index) ASSERT_EQ(seen[index], index / 128 * 100 + index % 128 / 4);
}

}  // namespace
}  // namespace kittens::test

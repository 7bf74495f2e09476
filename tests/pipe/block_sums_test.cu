#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using BlockSums = device_test;

constexpr int summed_cols = 16, summed_rounds = 3;
using summed_tile = reg_tile<float, 64, summed_cols>;

/// Block b has rows 64 b to 64 b + 63 of `in`, and each round takes the next columns.
struct sum_in_cluster {
    using team = warps<4, cluster_of<3>>;
    struct shared {
        cluster_sum<3, summed_cols> sum;
    };
    global_view<float, 2> in, out;
    int owner;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup wg = this_warpgroup();
        for (int round = 0; round < summed_rounds; ++round) {
            summed_tile sums;
            load(wg, sums, in.at({64 * this_cluster().rank(), round * summed_cols}));
            if (s.sum.collect(wg, sums, owner, round)) store(wg, out.at({0, round * summed_cols}), sums);
        }
    }
};

struct sum_in_global_memory {
    using team = warps<4>;
    struct shared {
        global_sum sum;
    };
    global_view<float, 2> in, out;
    float* slots;
    uint64_t* counters;
    bool reversed;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup wg = this_warpgroup();
        const int parts = this_block().grid().x,
                  part = reversed ? parts - 1 - this_block().index().x : this_block().index().x;
        for (int round = 0; round < summed_rounds; ++round) {
            summed_tile sums;
            load(wg, sums, in.at({64 * part, round * summed_cols}));
            if (s.sum.collect(wg, sums, part, parts, slots + round * parts * 64 * summed_cols, {counters + round})) {
                store(wg, out.at({0, round * summed_cols}), sums);
            }
        }
    }
};

/// Normal values, whose sum depends on the order.
matrix addends(int parts) {
    return {64 * parts, summed_rounds * summed_cols, random_normal(64 * parts * summed_rounds * summed_cols, parts)};
}

matrix sum_in_order(const matrix& values, int first) {
    return tabulate(64, values.cols, [&](int row, int col) {
        float sum = values(64 * first + row, col);
        for (int part = 0; part < values.rows / 64; ++part) sum += part == first ? 0 : values(64 * part + row, col);
        return sum;
    });
}

TEST_F(BlockSums, AClusterAddsToItsOwnersSumsInOrder) {
    const matrix values = addends(3);
    const device_matrix<float> in(values);
    for (const int owner : {0, 1, 2}) {
        const device_matrix<float> out(64, values.cols);
        ASSERT_TRUE(runs(sum_in_cluster{in.view(), out.view(), owner}));
        EXPECT_TRUE(same(out.download(), sum_in_order(values, owner)));
    }
}

// The workspace starts as NaN, and later launches find what the earlier ones left.
TEST_F(BlockSums, GlobalMemoryGivesTheSameBitsWhoeverComesLast) {
    for (const int parts : {1, 2, simulated ? 7 : 600}) {
        const matrix values = addends(parts);
        const device_matrix<float> in(values);
        const device_buffer<float> slots(summed_rounds * parts * 64 * summed_cols);
        const device_buffer<uint64_t> counters(summed_rounds);
        for (const bool reversed : {false, true}) {
            const device_matrix<float> out(64, values.cols);
            ASSERT_TRUE(
                runs(sum_in_global_memory{in.view(), out.view(), slots.data(), counters.data(), reversed}, parts));
            EXPECT_TRUE(same(out.download(), sum_in_order(values, 0))) << parts;
        }
    }
}

}  // namespace
}  // namespace kittens::test

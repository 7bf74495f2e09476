#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using ArrivalCounter = device_test;

/// Each block writes a row, and the last adds up the columns.
struct sum_by_last_block {
    using team = warps<2>;
    struct shared {
        shared_vector<int, 1> is_last;
    };
    arrival_counter counter;
    int *rows, *sums, *finishers;

    KITTENS_DEVICE void operator()(shared& s) const {
        const block all = this_block();
        elect(all, [&](const issuer& me) { counter.open(me); });
        rows[64 * all.index().x + all.thread()] = all.index().x + all.thread();
        sync(all);
        elect(all, [&](const issuer& me) { s.is_last.set(0, counter.arrive(me, all.grid().x) ? 1 : 0); });
        sync(all);
        if (s.is_last.get(0) == 0) return;
        int sum = 0;
        for (int row = 0; row < all.grid().x; ++row) sum += rows[64 * row + all.thread()];
        sums[all.thread()] = sum;
        elect(all, [&](const issuer& /*me*/) { atomic_add(finishers, 1); });
    }
};

TEST_F(ArrivalCounter, ElectsOneBlockThatSeesAllWritesWhateverTheWordHeld) {
    for (const uint64_t garbage : {uint64_t{0}, uint64_t{1}, UINT64_MAX, uint64_t{0x7FC0'0000'7FC0'0000}}) {
        const device_buffer<uint64_t> word(std::vector<uint64_t>{garbage});
        for (const int blocks : {1, 2, simulated ? 9 : 1000}) {
            const device_buffer<int> rows(64 * blocks), sums(64), finishers(std::vector<int>{0});
            ASSERT_TRUE(runs(sum_by_last_block{{word.data()}, rows.data(), sums.data(), finishers.data()}, blocks));
            EXPECT_EQ(finishers.download()[0], 1);
            const std::vector<int> seen = sums.download();
            for (int col = 0; col < 64; ++col) ASSERT_EQ(seen[col], blocks * (blocks - 1) / 2 + blocks * col);
            EXPECT_EQ(word.download()[0], 0) << "a later use of the memory could leave half of the tag";
        }
    }
}

}  // namespace
}  // namespace kittens::test

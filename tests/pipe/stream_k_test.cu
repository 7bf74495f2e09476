#include <tests/support/kernels.cuh>

#include <map>
#include <set>

namespace kittens::test {
namespace {

/// Also checks that every tile's parts follow each other along K and cover it.
int longest_worker(int rows, int cols, int steps, int max_workers, int overhead) {
    SCOPED_TRACE(testing::Message() << rows << " x " << cols << " x " << steps << " on " << max_workers << ", "
                                    << overhead);
    const stream_k_schedule schedule(rows, cols, steps, max_workers, overhead, 2);
    EXPECT_LE(schedule.workers(), max_workers);
    std::map<std::pair<int, int>, std::map<int, tile_share>> parts;
    int longest = 0;
    for (int worker = 0; worker < schedule.workers(); ++worker) {
        int total = 0;
        for (const tile_share share : schedule.of(worker)) {
            EXPECT_TRUE((parts[{share.tile.row, share.tile.col}].emplace(share.part, share).second));
            total += share.steps;
        }
        longest = std::max(longest, total);
    }
    EXPECT_EQ(std::ssize(parts), rows * cols);
    std::set<int> divided;
    for (const auto& [tile, shares] : parts) {
        int next = 0;
        const tile_share first = shares.begin()->second;
        for (const auto& [part, share] : shares) {
            EXPECT_TRUE(share.first_step == next && share.steps > 0 && share.parts == std::ssize(shares) &&
                        share.divided == first.divided);
            next += share.steps;
        }
        EXPECT_TRUE(next == steps && tile.first < rows && tile.second < cols);
        if (first.parts == 1) continue;
        EXPECT_TRUE(divided.insert(first.divided).second && first.divided < schedule.divided());
        EXPECT_TRUE(first.parts == schedule.parts() && first.steps == schedule.longest_part());
    }
    EXPECT_EQ(std::ssize(divided), schedule.divided());
    return longest;
}

TEST(StreamKSchedule, DealsEachStepOnceAndNeverLengthensTheLongestWorker) {
    for (const int workers : {1, 2, 3, 7, 66}) {
        for (const int cols : {0, 1, 2, 5, 16, 21, 23, 45}) {
            for (const int steps : {1, 3, 4, 17, 100, 1 << 23}) {
                for (const int overhead : {1, 2, 7, stream_k_schedule::never}) {
                    ASSERT_LE(longest_worker(3, cols, steps, workers, overhead), ceil_div(3 * cols, workers) * steps);
                    ASSERT_FALSE(HasFailure());
                }
            }
        }
    }
}

TEST(StreamKSchedule, ComesCloseToAnEvenShare) {
    for (const int tiles : {20, 48, 64, 90, 132 + 40, 132 + 98}) {
        EXPECT_LE(longest_worker(1, tiles, 1000, 132, 1), 1.15 * tiles * 1000 / 132) << tiles;
    }
}

TEST(StreamKSchedule, LeavesTilesWholeWhereDividingDoesNotPay) {
    EXPECT_EQ(stream_k_schedule(2, 66, 1000, 132, 1).divided(), 0);
    EXPECT_EQ(stream_k_schedule(1, 10, 8, 132, 4).divided(), 0);
    EXPECT_EQ(stream_k_schedule(1, 130, 64, 132, 4).divided(), 0);
}

}  // namespace
}  // namespace kittens::test

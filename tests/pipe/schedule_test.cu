#include <tests/support/kernels.cuh>

#include <algorithm>
#include <set>

namespace kittens::test {
namespace {

template <class Schedule>
testing::AssertionResult deals_each_tile_once(const Schedule& schedule, int rows, int cols, int max_workers) {
    const auto failure = [&] {
        return testing::AssertionFailure() << rows << " x " << cols << " on " << max_workers << ": ";
    };
    if (schedule.workers() != std::clamp(rows * cols, 1, max_workers)) return failure() << "wrong number of workers";
    std::vector<bool> dealt(static_cast<size_t>(rows) * cols);
    for (int worker = 0; worker < schedule.workers(); ++worker) {
        for (const auto [row, col] : schedule.of(worker)) {
            if (row < 0 || row >= rows || col < 0 || col >= cols || dealt[row * cols + col]) {
                return failure() << "(" << row << ", " << col << ") is outside, or dealt twice";
            }
            dealt[row * cols + col] = true;
        }
    }
    if (std::count(dealt.begin(), dealt.end(), false) > 0) return failure() << "a tile is not dealt";
    return testing::AssertionSuccess();
}

constexpr int grid_lengths[] = {0, 1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 33, 64, 131, 133, 300};
constexpr int worker_limits[] = {1, 2, 3, 7, 66, 132};

TEST(GridSchedule, DealsEachTileOnce) {
    for (const int rows : grid_lengths) {
        for (const int cols : grid_lengths) {
            for (const int workers : worker_limits) {
                for (const int band : {1, 3, 16}) {
                    ASSERT_TRUE(deals_each_tile_once(grid_schedule(rows, cols, workers, band), rows, cols, workers))
                        << "band " << band;
                }
            }
        }
    }
}

TEST(GridSchedule, ListsItsTilesInTheOrderDealt) {
    const grid_schedule schedule(3, 2, 4, 2);
    ASSERT_EQ(schedule.size(), 6);
    const position expected[] = {{0, 0}, {1, 0}, {0, 1}, {1, 1}, {2, 0}, {2, 1}};
    for (int index = 0; index < 6; ++index) {
        EXPECT_EQ(schedule[index].row, expected[index].row);
        EXPECT_EQ(schedule[index].col, expected[index].col);
    }
}

TEST(GridSchedule, AWaveComesFromOneBand) {
    const grid_schedule schedule(64, 64, 128, 8);
    std::set<int> rows, cols;
    for (int worker = 0; worker < 128; ++worker) {
        rows.insert((*schedule.of(worker)).row);
        cols.insert((*schedule.of(worker)).col);
    }
    EXPECT_EQ(rows.size(), 8U);
    EXPECT_EQ(cols.size(), 16U);
}

TEST(GridSchedule, ReachesTheEndOfTheLargestGrid) {
    const int side = 1 << 15, workers = 1 << 28;
    const grid_schedule schedule(side, side, workers, 8);
    std::vector<int> rows;
    for (const position tile : schedule.of(workers - 1)) {
        EXPECT_EQ(tile.col, side - 1);
        rows.push_back(tile.row);
    }
    EXPECT_EQ(rows, (std::vector<int>{8191, 16383, 24575, 32767}));
}

TEST(Schedules, AreEmptyByDefault) {
    EXPECT_TRUE(deals_each_tile_once(grid_schedule(), 0, 0, 1));
    EXPECT_TRUE(deals_each_tile_once(ramp_schedule(), 0, 0, 1));
}

TEST(RampSchedule, DealsEachTileOnce) {
    for (const int rows : grid_lengths) {
        for (const int cols : grid_lengths) {
            for (const int workers : worker_limits) {
                ASSERT_TRUE(deals_each_tile_once(ramp_schedule(rows, cols, workers), rows, cols, workers));
            }
        }
    }
}

/// How much longer than an even share the busiest worker takes, when a tile costs its column plus one.
double excess_of(int rows, int cols, int workers) {
    const ramp_schedule schedule(rows, cols, workers);
    double longest = 0;
    for (int worker = 0; worker < schedule.workers(); ++worker) {
        double load = 0;
        for (const position tile : schedule.of(worker)) load += tile.col + 1;
        longest = std::max(longest, load);
    }
    return longest - 0.5 * rows * cols * (cols + 1) / schedule.workers();
}

// With a worker for each tile, no schedule avoids half of the longest; sorting only two waves of tiles adds up to
// a tenth. The shortest pair, which is never split, costs 3.
TEST(RampSchedule, FinishesWithinSixTenthsOfATileOfAnEvenShare) {
    for (const int rows : grid_lengths) {
        for (const int cols : grid_lengths) {
            for (const int workers : worker_limits) {
                ASSERT_LE(excess_of(rows, cols, workers), std::max(0.6 * cols, 3.0))
                    << rows << " x " << cols << " on " << workers;
            }
        }
    }
}

using SchedulesOnDevice = device_test;

template <class Schedule>
struct count_visits {
    using team = warps<1, cluster_of<2>>;
    struct shared {};
    Schedule schedule;
    global_view<int, 2> visits;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        elect(this_block(), [&](const issuer& /*me*/) {
            for (const position tile : my_tiles<team>(schedule)) {
                atomic_add(visits.at({tile.row, tile.col}).data, 1 + 100 * this_cluster().rank());
            }
        });
    }
};

template <class Schedule>
void check_visits() {
    const Schedule schedule(11, 7, 5);
    const device_buffer<int> visits(std::vector<int>(77, 0));
    ASSERT_TRUE(runs(count_visits<Schedule>{schedule, packed_view(visits.data(), {11, 7})}, 2 * schedule.workers()));
    EXPECT_EQ(visits.download(), std::vector<int>(77, 1 + 101));
}

TEST_F(SchedulesOnDevice, EachBlockOfAClusterVisitsItsTilesOnce) {
    check_visits<grid_schedule>();
    check_visits<ramp_schedule>();
}

}  // namespace
}  // namespace kittens::test

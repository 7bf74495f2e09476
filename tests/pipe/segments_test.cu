#include <tests/support/kernels.cuh>

#include <algorithm>
#include <random>
#include <set>

namespace kittens::test {
namespace {

using SegmentSchedule = device_test;

constexpr int segment_tile_rows = 4, segment_cols = 3, segment_rows = 50;

/// Adds one more than the segment's number to each row of a tile.
struct mark_segments {
    using team = warps<1>;
    struct shared {};
    segment_schedule schedule;
    int* marks;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        for (const segment_tile tile : my_tiles<team>(schedule)) {
            const int row = tile.row + this_warp().thread();
            if (row < tile.row + segment_tile_rows && row < tile.end_row) {
                atomic_add(marks + row * segment_cols + tile.col, tile.segment + 1);
            }
        }
    }
};

TEST_F(SegmentSchedule, CoversEachSegmentOnce) {
    const std::vector<int> offsets{2, 2, 3, 30, 30, 38, 47};
    const device_buffer<int> table(offsets);
    for (const int workers : {1, 5, 100}) {
        const device_buffer<int> marks(std::vector<int>(segment_rows * segment_cols));
        const segment_schedule schedule({table.data(), 6, segment_rows}, segment_tile_rows, segment_cols, workers, 2);
        ASSERT_TRUE(runs(mark_segments{schedule, marks.data()}, schedule.workers()));
        const std::vector<int> found = marks.download();
        for (int index = 0; index < segment_rows * segment_cols; ++index) {
            const auto starts_before = std::ranges::upper_bound(offsets, index / segment_cols) - offsets.begin();
            ASSERT_EQ(found[index], starts_before == 7 ? 0 : starts_before) << index << " with " << workers;
        }
    }
}

TEST(SegmentTable, MayHoldAnything) {
    std::minstd_rand random(1);
    for (int trial = 0; trial < 200; ++trial) {
        std::vector<int> values(6);
        for (int& value : values)
            value = random() % 8 == 0 ? static_cast<int>(random() << 1) : static_cast<int>(random() % 70) - 10;
        const bool holds_lengths = trial % 2 == 1;
        const segment_schedule schedule({values.data(), holds_lengths ? 6 : 5, segment_rows, holds_lengths},
                                        segment_tile_rows, 1, 3);
        std::set<std::pair<int, int>> covered;
        for (int worker = 0; worker < schedule.workers(); ++worker) {
            for (const segment_tile tile : schedule.of(worker)) {
                ASSERT_TRUE(tile.row >= 0 && tile.row < tile.end_row && tile.end_row <= segment_rows && tile.col == 0);
                for (int row = tile.row; row < std::min(tile.row + segment_tile_rows, tile.end_row); ++row) {
                    ASSERT_TRUE(covered.emplace(holds_lengths ? tile.segment : 0, row).second);
                }
            }
        }
        int wanted = 0;
        for (const int length : values) wanted += std::clamp(length, 0, segment_rows);
        if (holds_lengths) {
            EXPECT_EQ(std::ssize(covered), wanted);
        }
    }
}

}  // namespace
}  // namespace kittens::test

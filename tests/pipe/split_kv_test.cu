#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using SplitKv = device_test;

/// An item's result is the mean of its steps' numbers, plus the row, the column and the item. Each step has a score of
/// 1e12.
struct mean_of_steps {
    using team = warps<1>;
    using tile = reg_tile<float, 16, 32, warp>;
    static constexpr int rows = 5, dim = 24, most_items = 5;
    struct shared {
        task_ring<share_schedule::task, team, 2> tasks;
        share_schedule::progress progress;
        shared_vector<int, 1> is_last;
    };
    share_schedule shares;
    int count;
    const share_schedule::segment* segments;
    split_results splits;
    global_view<float, 2> out;

    KITTENS_DEVICE void operator()(shared& memory) const {
        const warp me = this_warp();
        const auto segment_at = [&](int index) { return segments[index]; };
        auto mine = shares.of(me, this_block().index().x, count, segment_at, memory.progress);
        auto writer = memory.tasks.open_writer(me);
        auto reader = memory.tasks.open_reader(me);
        const auto next = [&](share_schedule::task& task) { return !mine.empty() && (task = *mine, ++mine, true); };
        for (bool more = true; more;) {
            more = writer.push(next) != nullptr;
            const auto task = reader.pop();
            if (task) work_on(me, memory, *task);
            task.release();
        }
    }

    KITTENS_DEVICE void work_on(warp me, shared& memory, const share_schedule::task& task) const {
        const auto [from, to] = task.part.of(segments[task.segment].steps);
        const auto target = out.at({rows * (task.segment * most_items + task.item), 0});
        const float mean = float(from + to - 1) / 2 + float(task.item);
        tile output;
        map(
            output, [&](position at) { return mean + float(at.row + at.col); }, coordinates(me));
        if (task.part.parts == 1) return store(me, global_view<float, 2>{target.data, {rows, dim}, {dim, 1}}, output);
        softmax_totals<col_vector<16, warp>> totals;
        fill(totals.peak, 1e12f), fill(totals.sum, float(to - from));
        const auto row_in_slot = [](int row) { return row < rows ? row : -1; };
        splits.store(me, task.part, columns<tile::cols / 2>(output, 0), nullptr, row_in_slot);
        splits.store(me, task.part, columns<tile::cols / 2>(output, 1), totals, row_in_slot, tile::cols / 2);
        sync(me);
        elect(me, [&](const issuer& one) {
            splits.counter(task.part).open(one);
            memory.is_last.set(0, splits.counter(task.part).arrive(one, task.part.parts));
        });
        sync(me);
        for (int piece = 0; memory.is_last.get(0) != 0 && piece < splits.pieces(rows); ++piece) {
            splits.merge(me, task.part, rows, piece, [&](int row, int first, const partial_output<8>& merged) {
                for (int col = 0; col < 8; ++col) target[{row, first + col}] = merged.values[col];
            });
        }
    }
};

TEST_F(SplitKv, EqualSharesCoverEachStepOnceAndTheirPartsMerge) {
    using kernel = mean_of_steps;
    random_stream random(1);
    for (const int count : {1, 7, 70}) {
        std::vector<share_schedule::segment> segments(count);
        for (auto& [items, steps] : segments)
            items = random.integer(count == 1, 5), steps = random.integer(1, 400 / count);
        const device_buffer<share_schedule::segment> on_device(segments);
        for (const share_schedule shares :
             {share_schedule(1), share_schedule(40), share_schedule(5, 4), share_schedule(9, 2, 30)}) {
            const device_matrix<float> out(count * kernel::most_items * kernel::rows, kernel::dim);
            const device_buffer<float> outputs(shares.slots() * kernel::rows * kernel::dim);
            const device_buffer<softmax_sum> totals(shares.slots() * kernel::rows);
            const device_buffer<uint64_t> counters(shares.slots());
            const split_results splits{outputs.data(), totals.data(), counters.data(),
                                       kernel::rows,   kernel::dim,   count == 7 ? 1 : 32};
            ASSERT_TRUE(runs(kernel{shares, count, on_device.data(), splits, out.view()}, shares.workers()));
            const matrix means = out.download();
            for (int row = 0; row < means.rows; ++row) {
                const auto [items, steps] = segments[row / kernel::rows / kernel::most_items];
                const int item = row / kernel::rows % kernel::most_items;
                ASSERT_EQ(std::isnan(means(row, 7)), item >= items) << "row " << row;
                if (item >= items) continue;
                const double first = (steps - 1) / 2.0 + item + row % kernel::rows;
                for (int col = 0; col < kernel::dim; ++col)
                    ASSERT_NEAR(means(row, col), first + col, 1e-3) << "row " << row << ", column " << col;
            }
        }
    }
}

}  // namespace
}  // namespace kittens::test

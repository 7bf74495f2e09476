#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using OrderedSums = device_test;

/// Task p is party p of every sum, and each consumer has ten sums of 64 rows. A tile takes one buffer and a half.
struct sum_parties {
    static constexpr int width = 96, sums = 20;
    using team = roles<producer<40>, consumers<2, 128>>;
    using way_out = ordered_sums<team, bf16, 64, 32>;
    struct shared {
        way_out out;
        task_ring<int, warps<10>> tasks;
    };

    tensor_map<way_out::tile> totals;
    global_view<float, 2> terms;  // the parties' tiles, one under another
    queue_schedule queue;
    float* values;
    int* counters;
    int parties;
    bool in_any_order;

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run([&](const issuer& me) { produce(me, s); }, [&](warpgroup consumer) { send(consumer, s); },
                  [&](courier me) { deliver(me, s); });
    }

    KITTENS_DEVICE void produce(const issuer& me, shared& s) const {
        auto tasks = s.tasks.open_writer(me);
        auto mine = queue.of(this_block().index().x);
        while (tasks.push([&](int& party) { return party = *mine, !mine.empty(); }) != nullptr) ++mine;
    }

    KITTENS_DEVICE void send(warpgroup consumer, shared& s) const {
        for (const int party : s.tasks.open_reader(consumer)) {
            KITTENS_ROLLED
            for (int sum = consumer.index(); sum < sums; sum += 2) {
                reg_tile<float, 64, width> tile;
                load(consumer, tile, terms.at({64 * (party * sums + sum), 0}));
                s.out.send(consumer, tile, 0.5f);
            }
        }
    }

    KITTENS_DEVICE void deliver(courier me, shared& s) const {
        auto out = s.out.open(me);
        const int cols = static_cast<int>(terms.extents[1]);
        for (const int party : s.tasks.open_reader(me.my_warp())) {
            for (int sum = me.consumer(); sum < sums; sum += 2) {
                // Turns need not be adjacent numbers, and some parties have more slack than is used.
                const sum_turn turn{
                    values + int64_t{64} * cols * sum, counters + sum,       cols,         party * party,
                    (party + 1) * (party + 1),         party == parties - 1, in_any_order, 3 * party};
                out.deliver(width, turn, totals.at({64 * sum, 0}));
            }
            out.flush();
        }
    }
};

matrix summed(const matrix& terms, int parties, bool in_any_order) {
    const device_matrix<float> in(terms);
    const device_matrix<bf16> totals(64 * sum_parties::sums, terms.cols, {.padding = 8});
    const device_buffer<float> values(parties > 1 ? size_t{64} * sum_parties::sums * terms.cols : 0);
    const device_buffer<int> counters{std::vector<int>(sum_parties::sums + 1)};
    const queue_schedule queue(counters.data() + sum_parties::sums, parties, 5);
    EXPECT_TRUE(runs(sum_parties{map_for<sum_parties::way_out::tile>(totals.view()), in.view(), queue, values.data(),
                                 counters.data(), parties, in_any_order},
                     queue.workers()));
    return totals.download();
}

TEST_F(OrderedSums, AddUpAndScaleWhatEveryPartySends) {
    constexpr int rows = 64 * sum_parties::sums;
    for (const auto [parties, cols] : {position{1, 96}, {2, 8}, {3, 72}, {7, 96}}) {
        const matrix terms = integer_matrix(parties * rows, cols, 1);
        const matrix wanted = tabulate(rows, cols, [&, count = parties](int row, int col) {
            double sum = 0;
            for (int party = 0; party < count; ++party) sum += terms(party * rows + row, col);
            return sum / 2;
        });
        EXPECT_TRUE(same(summed(terms, parties, parties == 7), wanted)) << parties << " parties";
    }
}

// In this order 2^24 swallows the 1, and then cancels. Any other order of the middle parties keeps the 1, or the 3.
TEST_F(OrderedSums, KeepThePartiesOrder) {
    constexpr int rows = 64 * sum_parties::sums;
    constexpr float of_party[] = {0x1p24f, 1, -0x1p24f, 3, 0x1p26f, -0x1p26f, 8};
    const matrix terms = tabulate(7 * rows, 8, [&](int row, int /*col*/) { return of_party[row / rows]; });
    for (int run = 0; run < (simulated ? 1 : 20); ++run) {
        EXPECT_TRUE(same(summed(terms, 7, false), tabulate(rows, 8, [](int, int) { return 4; })));
    }
}

}  // namespace
}  // namespace kittens::test

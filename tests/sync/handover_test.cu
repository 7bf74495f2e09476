// Hand-overs that depend on a fence or a sync inside the library, and that no other test makes.
#include <tests/support/kernels.cuh>

#include <numeric>

namespace kittens::test {
namespace {

using Handover = device_test;

std::vector<float> counting_up(size_t size) {
    std::vector<float> values(size);
    std::iota(values.begin(), values.end(), 0.0f);
    return values;
}

struct small_copies_then_tma {
    using team = warps<4>;
    struct shared {
        shared_vector<float, 128> values;
    };
    const float* in;
    float* out;

    KITTENS_DEVICE void operator()(shared& s) const {
        load_async(this_block(), s.values, [&](int index) { return in + 127 - index; });
        wait_for_loads(this_block());
        elect(this_block(), [&](const issuer& me) {
            tma::store(me, out, s.values);
            tma::wait_for_reads(me);
        });
    }
};

TEST_F(Handover, WaitingForLoadsShowsThemToTma) {
    const device_buffer<float> in(counting_up(128)), out(128);
    ASSERT_TRUE(runs(small_copies_then_tma{in.data(), out.data()}));
    const std::vector<float> seen = out.download();
    EXPECT_EQ(std::vector<float>(seen.rbegin(), seen.rend()), counting_up(128));
}

struct gathered_by_ordinary_stores {
    using team = roles<producer<40>, consumers<1, 232>>;
    using values = shared_vector<float, 128>;
    struct shared {
        ring<2, team, gathered<values>> rows;
    };
    static constexpr int steps = 5;
    float* out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const auto produce = [&](warpgroup wg) {
            auto rows = s.rows.open_gatherer(wg);
            const int index = 127 - wg.thread();
            for (int step = 0; step < steps; ++step)
                rows.push([&](values& row) { row.set(index, 128 * step + index); });
        };
        team::run(produce, [&](warpgroup wg) {
            auto rows = s.rows.open_reader(wg);
            for (int step = 0; step < steps; ++step) {
                const auto stage = rows.pop();
                out[128 * step + wg.thread()] = slot(stage).get(wg.thread());
                stage.release();
            }
        });
    }
};

TEST_F(Handover, AGatherersPushPublishesEveryThreadsStores) {
    const device_buffer<float> out(128 * gathered_by_ordinary_stores::steps);
    ASSERT_TRUE(runs(gathered_by_ordinary_stores{out.data()}));
    EXPECT_EQ(out.download(), counting_up(out.size()));
}

struct tests_of_a_count {
    using team = warps<1>;
    struct shared {};
    int *count, *reached;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        elect(this_warp(), [&](const issuer& me) {
            global_counter{count}.raise(me, 2);
            for (int least = 1; least <= 3; ++least) reached[least - 1] = global_counter{count}.has_reached(me, least);
        });
    }
};

TEST_F(Handover, ACounterHasReachedItsCountAndThoseBelow) {
    const device_buffer<int> count(std::vector<int>{0}), reached(3);
    ASSERT_TRUE(runs(tests_of_a_count{count.data(), reached.data()}));
    EXPECT_EQ(reached.download(), (std::vector<int>{1, 1, 0}));
}

}  // namespace
}  // namespace kittens::test

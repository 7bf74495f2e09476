// What the simulator promises apart from the instructions: seeds, poison, settings, recovery and host threads.
#include <kittens/kittens.cuh>
#include <tests/sim/settings.cuh>
#include <tests/sim/stopwatch.cuh>
#include <tests/support/device_buffer.cuh>
#include <tests/support/device_test.cuh>

#include <cmath>
#include <set>
#include <string>
#include <thread>

namespace kittens::test {
namespace {

using Simulator = keeps_settings;

/// Each warp takes a ticket.
struct take_tickets {
    using team = warps<8, cluster_of<2>>;
    struct shared {};
    int* counter;
    int* tickets;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        const warp mine = this_warp();
        elect(mine, [&](const issuer& /*me*/) {
            tickets[8 * this_cluster().rank() + mine.index()] = atomic_add(counter, 1);
        });
    }
};

std::vector<int> order_of_warps() {
    int counter = 0;
    std::vector<int> tickets(16);
    EXPECT_TRUE(runs(take_tickets{&counter, tickets.data()}));
    return tickets;
}

TEST_F(Simulator, ASeedFixesTheOrderOfWarpsAndAnotherChangesIt) {
    std::set<std::vector<int>> orders;
    for (int seed = 1; seed <= 10; ++seed) {
        sim::set_seed(seed);
        const std::vector<int> order = order_of_warps();
        EXPECT_EQ(order_of_warps(), order);
        orders.insert(order);
    }
    EXPECT_EQ(orders.size(), 10);
}

/// Reads behind the simulator's back.
[[gnu::no_sanitize_thread]] float peek(const void* place) { return *static_cast<const float*>(place); }

/// Looks at a load's destination before and after the wait.
struct peek_at_load {
    using team = warps<1>;
    struct shared {
        shared_vector<float, 4> values;
        semaphore<> landed;
    };
    const float* in;
    float* seen;

    KITTENS_DEVICE void operator()(shared& s) const {
        elect(this_warp(), [&](const issuer& me) {
            s.landed.expect_bytes(me, 16);
            tma::load(me, s.values, in, s.landed);
            seen[0] = peek(&s.values);
            s.landed.wait(0);
            seen[1] = peek(&s.values);
        });
    }
};

TEST_F(Simulator, SharedMemoryIsPoisonUntilALoadLands) {
    const device_buffer<float> in(std::vector<float>{5, 6, 7, 8});
    for (int launches = 0; launches < 2; ++launches) {
        float seen[2] = {};
        ASSERT_TRUE(runs(peek_at_load{in.data(), seen}));
        EXPECT_TRUE(std::isnan(seen[0]));
        EXPECT_EQ(seen[1], 5);
    }
}

/// Looks at a store's destination after each of the two waits.
struct peek_at_store {
    using team = warps<1>;
    struct shared {
        shared_vector<float, 4> values;
    };
    float* out;
    float* seen;

    KITTENS_DEVICE void operator()(shared& s) const {
        s.values.set(this_warp().thread() % 4, 5);
        publish(this_warp());
        elect(this_warp(), [&](const issuer& me) {
            tma::store(me, out, s.values);
            tma::wait_for_reads(me);
            s.values.set(0, 9);
            seen[0] = peek(out);
            tma::wait_for_writes(me);
            seen[1] = *out;
        });
    }
};

TEST_F(Simulator, AStoreThatHasReadItsSourceHasNotYetWritten) {
    const device_buffer<float> out(4);
    float seen[2] = {};
    ASSERT_TRUE(runs(peek_at_store{out.data(), seen}));
    EXPECT_TRUE(std::isnan(seen[0]));
    EXPECT_EQ(seen[1], 5);
}

enum class mistake {
    none,
    race,
    divergence,
    lonely_sync,
    unfilled_map,
    local_map,
    negative_store,
    three_warps,
    short_wait
};

/// Only the grid's last block makes the mistake.
struct mistaken {
    using team = warps<4>;
    using tile = shared_tile<bf16, 64, 16>;
    struct shared {
        tile values;
    };
    tensor_map<tile> map;
    mistake kind;

    KITTENS_DEVICE void operator()(shared& s) const {
        const block all = this_block();
        const warpgroup group = this_warpgroup();
        if (all.index().x < all.grid().x - 1 || all.index().y < all.grid().y - 1) return;
        if (kind == mistake::race) {
            s.values.set(all.thread() % 64, all.thread() / 64, bf16(1.0f));
            s.values.get(63 - all.thread() % 64, all.thread() / 64);
        }
        if (kind == mistake::divergence) all.thread() % 2 == 0 ? sync(group.my_warp()) : sync(group);
        if (kind == mistake::lonely_sync) group.my_warp().index() == 0 ? sync(this_cluster()) : sync(all);
        if (kind == mistake::three_warps && group.my_warp().index() < 3) {
            reg_tile<float, 64, 64> sums;
            wait(mma(group, sums, s.values, transposed(s.values), write_mode::overwrite));
        }
        if (kind == mistake::short_wait) {
            reg_tile<float, 64, 64> sums;
            wait<1>(mma(group, sums, s.values, transposed(s.values), write_mode::overwrite));
        }
        elect(group, [&](const issuer& me) {
            const tensor_map<tile> copy = map;
            if (kind == mistake::unfilled_map) tma::prefetch(me, map.at({0, 0}));
            if (kind == mistake::local_map) tma::prefetch(me, copy.at({0, 0}));
            if (kind == mistake::negative_store) tma::store(me, map.at({-8, 0}), s.values);
        });
    }
};

status make_mistake(mistake kind) {
    const device_buffer<bf16> tensor(64 * 16);
    mistaken kernel{{}, kind};
    if (kind != mistake::unfilled_map)
        KITTENS_TRY(make_tensor_map("map", kernel.map, packed_view(tensor.data(), {64, 16})));
    return launch(kernel, {.blocks = {3, 2}});
}

testing::AssertionResult is_reported(mistake kind, std::string_view text) {
    return refused(make_mistake(kind), text, status_code::kernel_fault);
}

TEST_F(Simulator, AReportNamesTheBlockAndTheSeedThatReplaysIt) {
    sim::set_seed(77);
    EXPECT_TRUE(is_reported(mistake::race, "kittens: shared-memory race in block (2,1,0), seed 77\n"));
    EXPECT_STREQ(make_mistake(mistake::race).message(), make_mistake(mistake::race).message());
}

TEST_F(Simulator, NamesMistakesInMeeting) {
    EXPECT_TRUE(is_reported(mistake::divergence, "divergent warp"));
    EXPECT_TRUE(is_reported(mistake::lonely_sync, "for the cluster barrier\n  it has 32 of its 128 threads"));
    EXPECT_TRUE(is_reported(mistake::lonely_sync, "for hardware barrier 0\n  it has 3 of its 4 warps"));
    EXPECT_TRUE(is_reported(mistake::three_warps, "warp 0 ran 1 WGMMAs and warp 3 ran 0"));
}

TEST_F(Simulator, NamesAWaitThatLeavesItsProductRunning) {
    EXPECT_TRUE(is_reported(mistake::short_wait, "wait<1> needs that many newer products, but 0 started after"));
}

/// Each of a consumer's threads reads what another has written, with no `sync` between.
struct racing_consumer {
    using team = roles<producer<40>, consumers<1, 232>>;
    struct shared {
        shared_vector<int, 128> values;
    };

    KITTENS_DEVICE void operator()(shared& s) const {
        const auto consume = [&](warpgroup wg) {
            s.values.set(wg.thread(), 1);
            s.values.get(127 - wg.thread());
        };
        team::run([](const issuer& /*me*/) {}, consume);
    }
};

TEST_F(Simulator, ARaceWithinAConsumerNamesItsWarps) {
    EXPECT_TRUE(refused(launch(racing_consumer{}), "they are the consumer's warps", status_code::kernel_fault));
}

TEST_F(Simulator, NamesMistakesWithTensorMaps) {
    EXPECT_TRUE(is_reported(mistake::unfilled_map, "make_tensor_map has not filled this tensor map"));
    EXPECT_TRUE(is_reported(mistake::local_map, "the tensor map is a local copy"));
    EXPECT_TRUE(is_reported(mistake::negative_store, "negative coordinate -8"));
}

TEST_F(Simulator, AReportLeavesNoTraceOnTheNextLaunch) {
    const std::vector<int> before = order_of_warps();
    ASSERT_TRUE(is_reported(mistake::lonely_sync, "deadlock"));
    EXPECT_TRUE(succeeded(synchronize()));
    EXPECT_EQ(order_of_warps(), before);
    EXPECT_TRUE(succeeded(make_mistake(mistake::none)));
}

TEST_F(Simulator, HostThreadsLaunchAtOnce) {
    const std::vector<int> alone = order_of_warps();
    std::vector<std::thread> threads(4);
    for (std::thread& thread : threads) {
        thread = std::thread([&] {
            for (int launches = 0; launches < 50; ++launches) {
                EXPECT_EQ(order_of_warps(), alone);
                EXPECT_TRUE(is_reported(mistake::race, "shared-memory race"));
            }
        });
    }
    for (std::thread& thread : threads) thread.join();
}

/// One block that lives long, with every kind of traffic that the simulator keeps records of.
struct long_lived {
    using team = roles<producer<40>, consumers<1, 232>>;
    using tile = shared_tile<bf16, 64, 16>;
    using out_box = outbox<team, bf16, 64>;
    struct shared {
        ring<3, team, tile, gathered<shared_vector<float, 32>>> in;
        out_box out;
    };
    tensor_map<tile> in;
    tensor_map<out_box::tile> out;
    const float* scale;
    int steps;

    KITTENS_DEVICE void operator()(shared& s) const {
        const auto produce = [&](const issuer& me) {
            auto writer = s.in.open_writer(me);
            for (int step = 0; step < steps; ++step) writer.push(in.at({0, 0}));
        };
        const auto gather = [&](warp loader) {
            auto gatherer = s.in.open_gatherer(loader);
            for (int step = 0; step < steps; ++step) gatherer.push([&](int /*index*/) { return scale; });
        };
        const auto consume = [&](warpgroup wg) {
            auto reader = s.in.open_reader(wg);
            auto sender = s.out.open(wg);
            reg_tile<float, 64, 64> sums;
            for (int step = 0; step < steps; ++step) {
                const auto stage = reader.pop();
                wait(mma(wg, sums, slot(stage), transposed(slot(stage)), write_mode::overwrite));
                stage.release();
                sender.send(out.at({0, 0}), sums);
            }
        };
        team::run(produce, consume, gather);
    }
};

TEST_F(Simulator, TimeGrowsLinearlyWithABlocksLife) {
    const device_buffer<bf16> in(64 * 16), out(64 * 64);
    const float scale = 1;
    long_lived kernel{{}, {}, &scale, 0};
    ASSERT_TRUE(succeeded(make_tensor_map("in", kernel.in, packed_view(in.data(), {64, 16}))));
    ASSERT_TRUE(succeeded(make_tensor_map("out", kernel.out, packed_view(out.data(), {64, 64}))));
    const auto seconds_for = [&](int steps) {
        kernel.steps = steps;
        return processor_seconds([&] { EXPECT_TRUE(runs(kernel)); });
    };
    // Sixteen times the work would take 256 times as long if each step looked at all earlier ones.
    EXPECT_LT(seconds_for(800), 2 * 16 * seconds_for(50));
}

struct rounding_error {
    using team = warps<1>;
    struct shared {};
    float factor, rounded_square;
    float* error;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const { *error = factor * factor - rounded_square; }
};

TEST_F(Simulator, RoundsAProductAndASumOnceAsTheGpuDoes) {
#if !defined(__FP_FAST_FMAF) || !defined(__OPTIMIZE__)
    GTEST_SKIP() << "skipped: this build has no fused multiply-add";
#endif
    float error = 0;
    ASSERT_TRUE(runs(rounding_error{4097, 4097 * 4097 - 1, &error}));
    EXPECT_EQ(error, 1);
}

TEST_F(Simulator, HasTheNumberOfSmsThatWasSet) {
    int sms = 0;
    sim::set_sm_count(132);
    EXPECT_TRUE(succeeded(count_sms(sms)));
    EXPECT_EQ(sms, 132);
    sim::set_sm_count(0);
    EXPECT_TRUE(refused(count_sms(sms), "set to 0 SMs", status_code::no_device));
}

}  // namespace
}  // namespace kittens::test

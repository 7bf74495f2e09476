#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Relay = device_test;

/// Consumers take 64 rows each in turn, so the later ones may have fewer trips or none. Each tile is Width columns.
template <int Consumers, class T, int Cols, int Width, bool TakeTurns>
struct relay_tiles {
    using team = roles<producer<40>, consumers<Consumers, 128>>;
    using way_out = relay<team, T, Cols>;
    struct shared {
        way_out out;
    };
    tensor_map<typename way_out::tile> map;
    global_view<T, 2> plain;  // used instead of the map, if it is given
    global_view<float, 2> in;
    write_mode mode = write_mode::overwrite;

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run([](const issuer& /*me*/) {}, [&](warpgroup consumer) { send(consumer, s); },
                  [&](courier me) { deliver(me, s); });
    }

    template <class Visit>
    KITTENS_DEVICE void for_each_tile(int consumer, Visit&& visit) const {
        // Turns must be equal in number, so there a consumer also sends tiles that lie wholly past the last row.
        const int64_t rows = TakeTurns ? round_up(in.extents[0], 64 * Consumers) : in.extents[0];
        for (int row = 64 * consumer; row < rows; row += 64 * Consumers) {
            for (int col = 0; col < in.extents[1]; col += Width) visit(row, col);
        }
    }

    KITTENS_DEVICE void send(warpgroup consumer, shared& s) const {
        auto out = s.out.open(consumer);
        const turnstile<team> turn(consumer);
        for_each_tile(consumer.index(), [&](int row, int col) {
            reg_tile<float, 64, Width> tile;
            if (TakeTurns) turn.wait();
            load(consumer, tile, in.at({row, col}));
            if (TakeTurns) turn.pass();
            out.send(tile);
        });
    }

    KITTENS_DEVICE void deliver(courier me, shared& s) const {
        auto out = s.out.open(me);
        for_each_tile(me.consumer(), [&](int row, int col) {
            if (plain.data == nullptr) {
                out.template deliver<Width>(map.at({row, col}), mode);
            } else {
                out.template deliver<Width>(plain.at({row, col}), mode);
            }
        });
    }
};

template <int Consumers, class T, int Cols, int Width, bool TakeTurns = false>
void check_relay() {
    TRACE_INSTANCE();
    using kernel = relay_tiles<Consumers, T, Cols, Width, TakeTurns>;
    for (const auto [rows, cols] : {position{1, 16}, {64 * (Consumers + 1) - 7, 2 * Width + 16}}) {
        const matrix values = integer_matrix(rows, cols, 1);
        const device_matrix<float> in(values);

        const device_matrix<T> by_tma(rows, cols, {.padding = 16});
        ASSERT_TRUE(runs(kernel{map_for<typename kernel::way_out::tile>(by_tma.view()), {}, in.view()}));
        EXPECT_TRUE(same(by_tma.download(), values));

        for (const placement place : placements) {
            const device_matrix<T> by_stores(rows, cols, place);
            ASSERT_TRUE(runs(kernel{{}, by_stores.view(), in.view()}));
            EXPECT_TRUE(same(by_stores.download(), values));
        }
    }

    const device_matrix<T> unused(64, Width);
    ASSERT_TRUE(runs(kernel{{}, unused.view(), {}})) << "with no trips";
    EXPECT_TRUE(same(unused.download(), tabulate(64, Width, [](int /*row*/, int /*col*/) { return not_written; })));
}

TEST_F(Relay, OneConsumerSendsWholeTiles) { check_relay<1, float, 32, 32>(); }
TEST_F(Relay, TwoConsumersSendTilesInPieces) { check_relay<2, bf16, 16, 48>(); }
TEST_F(Relay, ThreeConsumersSendTilesInPieces) { check_relay<3, e4m3, 32, 64>(); }

TEST_F(Relay, AccumulatesByTmaAndByStores) {
    using kernel = relay_tiles<2, bf16, 16, 48, false>;
    const matrix values = integer_matrix(150, 56, 1), before = integer_matrix(150, 56, 2);
    const device_matrix<float> in(values);
    const device_matrix<bf16> by_tma(before), by_stores(before, {.padding = 1});
    ASSERT_TRUE(runs(kernel{map_for<kernel::way_out::tile>(by_tma.view()), {}, in.view(), write_mode::accumulate}));
    ASSERT_TRUE(runs(kernel{{}, by_stores.view(), in.view(), write_mode::accumulate}));
    EXPECT_TRUE(same(by_tma.download(), sum_of(before, values)));
    EXPECT_TRUE(same(by_stores.download(), sum_of(before, values)));
}

/// Each block takes a turn, and then sends 64 rows of floats, of which the first block's overwrite the sums.
struct relay_sums {
    using team = roles<producer<40>, consumers<1, 128>>;
    struct shared {
        relay<team, bf16, 16, 16> out;
    };
    global_view<float, 2> in;
    float* sums;
    int *turns, *done;
    int cols;

    KITTENS_DEVICE void operator()(shared& s) const {
        const auto send = [&](warpgroup consumer) {
            reg_tile<float, 64, 48> tile;
            load(consumer, tile, in);
            s.out.open(consumer).send_sums(tile);
        };
        const auto deliver = [&](courier me) {
            auto out = s.out.open(me);
            int turn = 0;
            elect(me.my_warp(), [&](const issuer& one) {
                turn = atomic_add(turns, 1);
                global_counter{done}.wait_for(one, turn);
            });
            sync(me.my_warp());
            out.deliver_sums<48>(sums, cols, turn == 0 ? write_mode::overwrite : write_mode::accumulate);
            elect(me.my_warp(), [&](const issuer& one) {
                tma::wait_for_writes(one);
                global_counter{done}.raise(one);
            });
        };
        team::run([](const issuer& /*me*/) {}, send, deliver);
    }
};

struct read_sums {
    using team = warps<4>;
    struct shared {};
    const float* sums;
    int cols;
    global_view<float, 2> out;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        reg_tile<float, 64, 48> tile;
        load_sums(this_warpgroup(), tile, sums, cols);
        store(this_warpgroup(), out, tile);
    }
};

TEST_F(Relay, BlocksAddUpSumsInTurn) {
    constexpr int blocks = 9;
    const matrix values = integer_matrix(64, 48, 1);
    const device_matrix<float> in(values);
    for (const int cols : {48, 24, 0}) {
        const device_buffer<float> sums(64 * cols + 4);
        const device_buffer<int> counts(std::vector<int>{0, 0});
        const device_matrix<float> out(64, 48);
        ASSERT_TRUE(runs(relay_sums{in.view(), sums.data(), counts.data(), counts.data() + 1, cols}, blocks));
        ASSERT_TRUE(runs(read_sums{sums.data(), cols, out.view()}));
        const auto total = [&](int row, int col) { return col < cols ? blocks * values(row, col) : 0; };
        EXPECT_TRUE(same(out.download(), tabulate(64, 48, total)));
        EXPECT_EQ(counts.download(), (std::vector<int>{blocks, blocks}));
        EXPECT_TRUE(std::isnan(sums.download()[64 * cols]));
    }
}

/// The consumer waits for something that its courier does after a delivery.
struct answer_delivery {
    using team = roles<producer<40>, consumers<1, 128>>;
    struct shared {
        relay<team, float, 16> out;
        semaphore<> delivered{"delivered"};
    };
    global_view<float, 2> in, out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const auto send = [&](warpgroup consumer) {
            auto sender = s.out.open(consumer);
            reg_tile<float, 64, 16> tile;
            load(consumer, tile, in);
            sender.send(tile);
            s.delivered.wait(0);
        };
        const auto deliver = [&](courier me) {
            auto deliverer = s.out.open(me);
            deliverer.deliver(out);
            elect(me.my_warp(), [&](const issuer& one) { s.delivered.arrive(one); });
            sync(me.my_warp());
        };
        team::run([](const issuer& /*me*/) {}, send, deliver);
    }
};

TEST_F(Relay, ADeliveryEndsWithoutTheConsumersNextSend) {
    const matrix values = integer_matrix(64, 16, 1);
    const device_matrix<float> in(values), out(64, 16);
    ASSERT_TRUE(runs(answer_delivery{in.view(), out.view()}));
    EXPECT_TRUE(same(out.download(), values));
}

// Both use hardware barriers, and with three consumers they use the most.
TEST_F(Relay, WorksBesideATurnstile) { check_relay<3, fp16, 16, 32, true>(); }

}  // namespace
}  // namespace kittens::test

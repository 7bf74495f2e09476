#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Ring = device_test;

using stage_tile = shared_tile<bf16, 64, 16>;
using stage_vector = shared_vector<float, 64>;
constexpr int most_trips = 13;

/// Trip i carries tile i, and the block's own vector i of row scales. Each consumer sums the scaled tiles.
template <int Stages, class Team, class TileSlot, class VectorSlot>
struct sum_stages {
    using team = Team;
    static constexpr bool gathers = std::is_same_v<VectorSlot, gathered<stage_vector>>;
    struct shared {
        ring<Stages, team, TileSlot, VectorSlot> in{"in"};
    };
    tensor_map<stage_tile> tiles;
    tensor_map<stage_vector> scale_map;
    global_view<float, 2> scales, out;
    int trips;

    /// Trips take turns at the two sizes of piece.
    KITTENS_DEVICE void gather_scales([[maybe_unused]] warp loader, [[maybe_unused]] shared& s) const {
        if constexpr (gathers) {
            auto in = s.in.open_gatherer(loader);
            for (int trip = 0; trip < trips; ++trip) {
                const float* const first = scales.at({this_block().index().x, 64 * trip}).data;
                if (trip % 2 == 0) {
                    in.push([&](int index) { return first + index; });
                } else {
                    in.push([&](int index) { return reinterpret_cast<const float4*>(first) + index; });
                }
            }
        }
    }

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run(
            [&](const issuer& me) {
                auto in = s.in.open_writer(me);
                for (int trip = 0; trip < trips; ++trip) {
                    if constexpr (gathers) {
                        in.push(tiles.at({0, 16 * trip}));
                    } else {
                        in.push(tiles.at({0, 16 * trip}), scale_map.at({this_block().index().x, 64 * trip}));
                    }
                }
            },
            [&](warpgroup consumer) {
                auto in = s.in.open_reader(consumer);
                reg_tile<float, 64, 16> sum{};
                const auto add_scaled = [](float total, float value, float scale) { return total + value * scale; };
                for (int trip = 0; trip < trips; ++trip) {
                    reg_tile<bf16, 64, 16> tile;
                    col_vector<64> scale;
                    const auto stage = in.pop();
                    load(consumer, tile, slot<0>(stage));
                    load(consumer, scale, slot<1>(stage));
                    stage.release();
                    map(sum, add_scaled, sum, tile, scale);
                }
                store(consumer, out.at({64 * this_block().index().x, 16 * consumer.index()}), sum);
            },
            [&](warp loader) { gather_scales(loader, s); });
    }
};

void check_sums(const matrix& sums, const matrix& tiles, const matrix& scales, int trips) {
    const matrix expected = tabulate(sums.rows, sums.cols, [&](int row, int col) {
        float sum = 0;
        for (int i = 0; i < trips; ++i) sum += tiles(row % 64, 16 * i + col % 16) * scales(row / 64, 64 * i + row % 64);
        return sum;
    });
    EXPECT_TRUE(same(sums, expected)) << trips << " trips";
}

template <int Stages, class Team, class TileSlot = stage_tile, class VectorSlot = stage_vector>
void check_ring() {
    TRACE_INSTANCE();
    constexpr int blocks = 2 * Team::cluster_size;
    const matrix values = integer_matrix(64, 16 * most_trips, 1), factors = integer_matrix(blocks, 64 * most_trips, 2);
    const device_matrix<bf16> tiles(values);
    const device_matrix<float> scales(factors);
    for (const int trips : {0, 1, Stages, Stages + 1, most_trips}) {
        const device_matrix<float> out(64 * blocks, 16 * Team::consumer_count);
        const sum_stages<Stages, Team, TileSlot, VectorSlot> kernel{
            map_for<stage_tile>(tiles.view()), map_for<stage_vector>(scales.view()), scales.view(), out.view(), trips};
        ASSERT_TRUE(runs(kernel, blocks));
        check_sums(out.download(), values, factors, trips);
    }
}

template <int Consumers, int Blocks = 1>
using team_of = roles<producer<56>, consumers<Consumers, 96>, cluster_of<Blocks>>;

TEST_F(Ring, OneTwoAndThreeStages) {
    check_ring<1, team_of<2>>();
    check_ring<2, team_of<1>>();
    check_ring<3, team_of<3>>();
}

TEST_F(Ring, MulticastBesideASlotOfTheBlocksOwn) {
    check_ring<1, team_of<1, 2>, multicast<stage_tile>>();
    check_ring<2, team_of<2, 2>, multicast<stage_tile>>();
    check_ring<3, team_of<1, 4>, multicast<stage_tile>>();
}

TEST_F(Ring, MulticastWithoutACluster) { check_ring<2, team_of<1>, multicast<stage_tile>>(); }

TEST_F(Ring, GatheredSlot) {
    check_ring<1, team_of<1>, stage_tile, gathered<stage_vector>>();
    check_ring<3, team_of<2, 2>, multicast<stage_tile>, gathered<stage_vector>>();
}

/// Each consumer has its own ring, and holds a stage until it has popped the next: it writes out their difference.
struct subtract_neighbours {
    using team = team_of<2>;
    using queue = ring<2, team::one_consumer, stage_tile>;
    struct shared {
        queue queues[2] = {"upper", "lower"};
    };
    tensor_map<stage_tile> tiles;
    global_view<bf16, 2> out;

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run(
            [&](const issuer& me) {
                auto upper = s.queues[0].open_writer(me);
                auto lower = s.queues[1].open_writer(me);
                for (int trip = 0; trip < most_trips; ++trip) {
                    upper.push(tiles.at({0, 16 * trip}));
                    lower.push(tiles.at({64, 16 * trip}));
                }
            },
            [&](warpgroup consumer) {
                auto in = s.queues[consumer.index()].open_reader(consumer);
                const auto minus = [](float a, float b) { return a - b; };
                auto older = in.pop();
                for (int trip = 0; trip + 1 < most_trips; ++trip) {
                    auto newer = in.pop();
                    reg_tile<bf16, 64, 16> before, after;
                    load(consumer, before, slot(older));
                    load(consumer, after, slot(newer));
                    older.release();
                    older = std::move(newer);
                    map(after, minus, after, before);
                    store(consumer, out.at({64 * consumer.index(), 16 * trip}), after);
                }
                older.release();
            });
    }
};

TEST_F(Ring, OneConsumerMayHoldTwoStages) {
    const matrix values = integer_matrix(128, 16 * most_trips, 3);
    const device_matrix<bf16> tiles(values), out(128, values.cols - 16);
    ASSERT_TRUE(runs(subtract_neighbours{map_for<stage_tile>(tiles.view()), out.view()}));
    const matrix expected =
        tabulate(128, values.cols - 16, [&](int i, int j) { return values(i, j + 16) - values(i, j); });
    EXPECT_TRUE(same(out.download(), expected));
}

/// A warpgroup gathers tiles for the tensor cores, and names each trip's place in a plain struct.
template <int Stages>
struct multiply_gathered {
    using team = team_of<2>;
    struct note {
        int col;
    };
    struct shared {
        ring<Stages, team, gathered<stage_tile>, gathered<note>> in{"in"};
    };
    global_view<bf16, 2> tiles;
    global_view<float, 2> out;
    int trips;

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run(
            [&](warpgroup producer) {
                auto in = s.in.open_gatherer(producer);
                for (int trip = 0; trip < trips; ++trip) {
                    const auto source = [&](int row) { return tiles.at({row, 16 * trip}).data; };
                    in.push([&](stage_tile& tile) { load_rows_async(producer, tile, source, 16); },
                            [&](note& to) { elect(producer, [&](const issuer& /*me*/) { to.col = 64 * trip; }); });
                }
            },
            [&](warpgroup consumer) {
                auto in = s.in.open_reader(consumer);
                for (int trip = 0; trip < trips; ++trip) {
                    reg_tile<float, 64, 64> square;
                    const auto stage = in.pop();
                    const int col = slot<1>(stage).col;
                    wait(mma(consumer, square, slot<0>(stage), transposed(slot<0>(stage)), write_mode::overwrite));
                    stage.release();
                    store(consumer, out.at({64 * consumer.index(), col}), square);
                }
            });
    }
};

template <int Stages>
void check_gathered_tiles() {
    const matrix values = integer_matrix(64, 16 * most_trips, 4);
    const device_matrix<bf16> tiles(values);
    for (const int trips : {0, 1, 2 * Stages + 1}) {
        const device_matrix<float> out(128, 64 * trips);
        ASSERT_TRUE(runs(multiply_gathered<Stages>{tiles.view(), out.view(), trips}));
        const matrix expected = tabulate(128, 64 * trips, [&](int row, int col) {
            float sum = 0;
            for (int k = col / 64 * 16; k < col / 64 * 16 + 16; ++k) sum += values(row % 64, k) * values(col % 64, k);
            return sum;
        });
        EXPECT_TRUE(same(out.download(), expected)) << Stages << " stages, " << trips << " trips";
    }
}

TEST_F(Ring, AWarpgroupGathersTilesAndPlainStructs) {
    check_gathered_tiles<1>();
    check_gathered_tiles<3>();
}

/// One thread counts down, and each consumer sums what it is told until that is 0.
struct count_down {
    using team = team_of<2>;
    struct shared {
        ring<2, team, gathered<int>> numbers{"numbers"};
    };
    int* sums;

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run(
            [&](const issuer& me) {
                auto numbers = s.numbers.open_gatherer(me);
                for (int left = most_trips; left >= 0; --left) numbers.push([&](int& told) { told = left; });
            },
            [&](warpgroup consumer) {
                auto numbers = s.numbers.open_reader(consumer);
                int sum = 0;
                for (int told = -1; told != 0; sum += told) {
                    const auto stage = numbers.pop();
                    told = slot(stage);
                    stage.release();
                }
                sums[128 * consumer.index() + consumer.thread()] = sum;
            });
    }
};

TEST_F(Ring, OneThreadFillsAGatheredSlot) {
    const device_buffer<int> sums(256);
    ASSERT_TRUE(runs(count_down{sums.data()}));
    EXPECT_EQ(sums.download(), std::vector<int>(256, most_trips * (most_trips + 1) / 2));
}

}  // namespace
}  // namespace kittens::test

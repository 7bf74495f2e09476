#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using ClaimedStage = device_test;

/// Copies tiles of 64 rows. The writer loads the lower halves of the first stages before any of their upper halves.
/// With `gathers`, a warp brings the upper halves instead, and the consumer releases each stage a step late.
struct copy_in_halves {
    using team = roles<producer<40>, consumers<1, 128>>;
    using whole = shared_tile<bf16, 64, 64>;
    using half = shared_tile<bf16, 32, 64>;
    static constexpr int stages = 3, tiles = 8;
    struct shared {
        ring<stages, team, whole, gathered<char>> in;
    };
    tensor_map<half> map;
    global_view<bf16, 2> in, out;
    bool gathers;

    template <class Stage>
    static KITTENS_DEVICE half& half_of(const Stage& stage, int index) {
        return reinterpret_cast<half*>(&slot(stage))[index];
    }

    KITTENS_DEVICE void produce(const issuer& me, shared& s) const {
        auto writer = s.in.open_writer(me);
        auto behind = writer.upcoming();
        for (int tile = 0, done = 0; tile < tiles; ++tile) {
            const auto stage = writer.claim(gathers ? half::bytes : whole::bytes);
            stage.load<0>(half_of(stage, 1), map.at({64 * tile + 32, 0}));
            for (; !gathers && tile >= stages - 1 && done <= tile; ++done, behind = behind.next()) {
                behind.load<0>(half_of(behind, 0), map.at({64 * done, 0}));
                behind.skip_gatherer();
            }
        }
    }

    KITTENS_DEVICE void gather(warp me, shared& s) const {
        if (!gathers) return;
        auto gatherer = s.in.open_gatherer(me);
        for (int tile = 0; tile < tiles; ++tile) {
            const auto stage = gatherer.claim();
            load_async(me, half_of(stage, 0), in.at({64 * tile, 0}));
            gatherer.commit(stage);
        }
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& s) const {
        auto reader = s.in.open_reader(wg);
        for (int tile = 0; tile < tiles; ++tile) {
            const auto stage = reader.pop();
            store(wg, out.at({64 * tile, 0}), slot(stage));
            if (!gathers) stage.release();
            if (gathers && tile > 0) stage.previous().release();
            if (gathers && tile == tiles - 1) stage.release();
        }
    }

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run([&](const issuer& me) { produce(me, s); }, [&](warpgroup wg) { consume(wg, s); },
                  [&](warp me) { gather(me, s); });
    }
};

TEST_F(ClaimedStage, IsFilledInPiecesOutOfOrderOrByTheGatherer) {
    const matrix values = integer_matrix(64 * copy_in_halves::tiles, 64, 1);
    const device_matrix<bf16> in(values);
    for (const bool gathers : {false, true}) {
        const device_matrix<bf16> out(values.rows, 64);
        ASSERT_TRUE(runs(copy_in_halves{map_for<copy_in_halves::half>(in.view()), in.view(), out.view(), gathers}));
        EXPECT_TRUE(same(out.download(), values));
    }
}

}  // namespace
}  // namespace kittens::test

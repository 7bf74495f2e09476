#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Staging = device_test;

/// Each store warp fetches a tile, its consumer doubles and narrows it in the same memory, and the warp stores it.
template <int Consumers>
struct double_through_staging {
    using team = roles<producer<40>, consumers<Consumers, 128>>;
    union contents {
        shared_tile<float, 64, 16> wide;
        shared_tile<bf16, 64, 16> narrow;
    };
    struct shared {
        staging<team, contents> buffers;
    };
    global_view<float, 2> in;
    global_view<bf16, 2> out;

    KITTENS_DEVICE void consume(warpgroup wg, shared& s) const {
        for (int row = 64 * wg.index(); row < in.extents[0]; row += 64 * Consumers) {
            s.buffers.borrow(wg, [&](contents& mine) {
                reg_tile<float, 64, 16> values;
                load(wg, values, mine.wide);
                sync(wg);
                store(wg, mine.narrow, convert<bf16>(wg, values += values));
            });
        }
    }

    KITTENS_DEVICE void move(courier me, shared& s) const {
        for (int row = 64 * me.consumer(); row < in.extents[0]; row += 64 * Consumers) {
            load_async(me.my_warp(), s.buffers.of(me).wide, in.at({row, 0}));
            wait_for_loads(me.my_warp());
            s.buffers.lend(me);
            store(me.my_warp(), out.at({row, 0}), s.buffers.of(me).narrow);
            sync(me.my_warp());
        }
    }

    KITTENS_DEVICE void operator()(shared& s) const {
        team::run([](const issuer& /*me*/) {}, [&](warpgroup wg) { consume(wg, s); }, [&](courier me) { move(me, s); });
    }
};

TEST_F(Staging, CarriesDataBothWays) {
    for (const int rows : {1, 64 * 7 + 5}) {
        const matrix values = integer_matrix(rows, 16, 1);
        const device_matrix<float> in(values);
        const device_matrix<bf16> out(rows, 16);
        ASSERT_TRUE(runs(double_through_staging<3>{in.view(), out.view()}));
        EXPECT_TRUE(same(out.download(), sum_of(values, values)));
    }
}

}  // namespace
}  // namespace kittens::test

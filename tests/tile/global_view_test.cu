#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

template <int Rank>
std::vector<int64_t> listed(const int64_t (&values)[Rank]) {
    return {values, values + Rank};
}
using sizes = std::vector<int64_t>;

static_assert(std::is_convertible_v<global_view<bf16, 3>, global_view<const bf16, 3>>);
static_assert(!std::is_convertible_v<global_view<const bf16, 3>, global_view<bf16, 3>>);

TEST(GlobalView, PackedStridesAreProductsOfInnerExtents) {
    const auto view = packed_view(static_cast<float*>(nullptr), {2, 70000, 3, 1000, 128});
    EXPECT_EQ(listed(view.strides), (sizes{26'880'000'000, 384'000, 128'000, 128, 1}));
    EXPECT_EQ(view.offset({1, 69999, 2, 999, 127}), 2 * 26'880'000'000 - 1);
}

TEST(GlobalView, AtAndAlongGiveWhatRemains) {
    float data[1000];
    const global_view<const float, 3> view = global_view<float, 3>{data, {4, 5, 6}, {7, 100, 2}};
    const auto tile = view.at({3, 1, 2});
    EXPECT_EQ(tile.data, data + 125);
    EXPECT_EQ(listed(tile.extents), (sizes{4, 4}));
    EXPECT_EQ(listed(tile.strides), (sizes{100, 2}));

    const auto line = along<0>(view, {3, 1, 2});
    EXPECT_EQ(line.data, data + 125);
    EXPECT_EQ(line.extents[0], 1);
    EXPECT_EQ(line.strides[0], 7);

    EXPECT_FALSE(view.at({0, 4, 5}).empty());
    EXPECT_TRUE(view.at({0, 5, 0}).empty());
    EXPECT_TRUE(view.at({0, 0, 8}).empty());
}

TEST(GlobalView, BracketsNameOneElement) {
    float data[1000] = {};
    const global_view<float, 3> view{data, {4, 5, 6}, {7, 100, 2}};
    view[{3, 1, 2}] = 5;
    EXPECT_EQ(data[125], 5);
    EXPECT_EQ(&along<0>(view, {0, 1, 2})[{3}], data + 125);
}

using GlobalViewOnDevice = device_test;

/// Block (x, y, z) copies the tile at those outer coordinates.
struct copy_rank_five {
    using team = warps<1>;
    struct shared {};
    global_view<const fp16, 5> in;
    global_view<fp16, 5> out;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        const auto [x, y, z] = this_block().index();
        reg_tile<fp16, 16, 16, warp> tile;
        load(this_warp(), tile, in.at({x, y, z, 0, 0}));
        store(this_warp(), out.at({x, y, z, 0, 0}), tile);
    }
};

TEST_F(GlobalViewOnDevice, PermutesATensorOfRankFive) {
    const matrix values = integer_matrix(1, 2 * 3 * 4 * 5 * 7, 6, 2000);
    const device_matrix<fp16> in(values), out(1, values.cols);
    const global_view<fp16, 5> axes_reversed{out.view().data, {2, 3, 4, 5, 7}, {1, 2, 6, 24, 120}};
    const copy_rank_five kernel{packed_view(in.view().data, {2, 3, 4, 5, 7}), axes_reversed};
    ASSERT_TRUE(completed(launch(kernel, {.blocks = {2, 3, 4}})));
    const matrix expected = tabulate(1, values.cols, [&](int /*row*/, int i) {
        return values(0, i % 2 * 420 + i / 2 % 3 * 140 + i / 6 % 4 * 35 + i / 24 % 5 * 7 + i / 120);
    });
    EXPECT_TRUE(same(out.download(), expected));
}

/// Reads one view into registers, with cp.async and with TMA.
struct reach_far {
    using team = warps<1>;
    using tile = shared_tile<e4m3, 16, 16>;
    struct shared {
        tile by_threads, by_tma;
        semaphore<> landed;
    };
    tensor_map<tile> far_map;
    global_view<e4m3, 2> far, by_registers, by_threads, by_tma;

    KITTENS_DEVICE void operator()(shared& s) const {
        reg_tile<e4m3, 16, 16, warp> values;
        load(this_warp(), values, far);
        store(this_warp(), by_registers, values);
        load_async(this_warp(), s.by_threads, far);
        wait_for_loads(this_warp());
        get_elements(by_threads, s.by_threads);
        elect(this_warp(), [&](const issuer& me) {
            s.landed.expect_bytes(me, tile::bytes);
            tma::load(me, s.by_tma, far_map.at({0, 0}), s.landed);
        });
        s.landed.wait(0);
        get_elements(by_tma, s.by_tma);
    }
};

TEST_F(GlobalViewOnDevice, ReachesPastTwoToThe31And32Elements) {
    constexpr int64_t stride = (int64_t{1} << 31) + 16;
    const matrix values = integer_matrix(3, 16, 7);
    const std::vector<e4m3> rows = converted<e4m3>(values.values);
    const memory::owner sparse(memory::allocate(2 * stride + 16), memory::release);
    const global_view<e4m3, 2> far{static_cast<e4m3*>(sparse.get()), {3, 16}, {stride, 1}};
    for (size_t row = 0; row < 3; ++row) memory::copy(far.data + row * stride, &rows[row * 16], 16);

    const device_matrix<e4m3> by_registers(16, 16), by_threads(16, 16), by_tma(16, 16);
    ASSERT_TRUE(
        runs(reach_far{map_for<reach_far::tile>(far), far, by_registers.view(), by_threads.view(), by_tma.view()}));
    const matrix expected = window_of(values, {0, 0}, 16, 16);
    EXPECT_TRUE(same(by_registers.download(), expected));
    EXPECT_TRUE(same(by_threads.download(), expected));
    EXPECT_TRUE(same(by_tma.download(), expected));
}

}  // namespace
}  // namespace kittens::test

#include <tests/support/kernels.cuh>

#include <thread>

namespace kittens::test {
namespace {

using TensorMap = device_test;

using mapped_tile = shared_tile<bf16, 64, 64>;

/// For refusals that come before the pointer is looked at.
alignas(16) bf16 unread[16];

template <int Rank>
status make_map(const global_view<bf16, Rank>& view) {
    tensor_map<mapped_tile, Rank> map{};
    return make_tensor_map("k", map, view);
}

TEST(TensorMapRefusal, NamesAStrideThatIsNotAMultipleOfSixteenBytes) {
    EXPECT_TRUE(
        refused(make_map(packed_view(unread, {64, 511})), "k: row stride is 1022 bytes; TMA needs a multiple of 16"));
    EXPECT_TRUE(refused(make_map<3>({unread, {2, 8, 8}, {68, 8, 1}}),
                        "k: an outer stride is 136 bytes; TMA needs a multiple of 16"));
}

TEST(TensorMapRefusal, NamesAStrideOutOfRange) {
    EXPECT_TRUE(
        refused(make_map<2>({unread, {2, 8}, {-8, 1}}), "k: row stride is -16 bytes; TMA needs 0 to 2^40 - 16"));
    EXPECT_TRUE(refused(make_map<2>({unread, {2, 8}, {int64_t{1} << 39, 1}}), "k: row stride is 1099511627776 bytes"));
    EXPECT_TRUE(refused(make_map<2>({unread, {2, 8}, {INT64_MAX, 1}}), "TMA needs 0 to 2^40 - 16"));
    EXPECT_TRUE(succeeded(check_tma_layout("k", global_view<bf16, 2>{unread, {2, 8}, {(int64_t{1} << 39) - 8, 1}})));
}

// On an H100, a store to such a tensor also writes the padding up to the next multiple of 16 bytes.
TEST(TensorMapRefusal, NamesAWritableRowThatIsNotAMultipleOfSixteenBytes) {
    EXPECT_TRUE(
        refused(make_map<2>({unread, {2, 13}, {16, 1}}), "k: a row is 26 bytes; TMA can write only a multiple of 16"));
    EXPECT_TRUE(succeeded(check_tma_layout("k", global_view<const bf16, 2>{unread, {2, 13}, {16, 1}})));
}

TEST(TensorMapRefusal, NamesALastAxisThatIsNotContiguous) {
    EXPECT_TRUE(refused(make_map<2>({unread, {8, 8}, {1, 8}}), "k: the last axis has stride 8; TMA needs 1"));
}

TEST(TensorMapRefusal, NamesABadAddress) {
    const status misaligned = make_map(packed_view(unread + 1, {8, 8}));
    EXPECT_TRUE(refused(misaligned, "k: the address is 0x"));
    EXPECT_TRUE(refused(misaligned, "2; TMA needs a multiple of 16"));
    EXPECT_TRUE(refused(make_map<2>({nullptr, {8, 8}, {8, 1}}), "k: the pointer is null"));
}

TEST(TensorMapRefusal, NamesAnExtentOutOfRange) {
    EXPECT_TRUE(refused(make_map<2>({unread, {0, 8}, {8, 1}}), "k: an axis has 0 elements"));
    EXPECT_TRUE(refused(make_map<2>({unread, {8, -1}, {8, 1}}), "k: axis 1 has -1 elements"));
    EXPECT_TRUE(refused(make_map<2>({unread, {max_extent + 1, 8}, {8, 1}}),
                        "k: axis 0 has 2147479553 elements; it must have 0 to 2147479552"));
}

TEST(CheckView, AcceptsAnEmptyViewWithoutData) {
    EXPECT_TRUE(succeeded(check_view("scale", global_view<float, 2>{nullptr, {0, 8}, {8, 1}})));
}

TEST(CheckView, NamesAnAddressBetweenElements) {
    const global_view<float, 1> view{reinterpret_cast<float*>(unread + 1), {4}, {1}};
    EXPECT_TRUE(refused(check_view("scale", view), "its elements need a multiple of 4"));
}

TEST_F(TensorMap, AcceptsTheLongestAxis) {
    const device_buffer<bf16> data(64);
    EXPECT_TRUE(succeeded(make_map<2>({data.data(), {max_extent, 64}, {0, 1}})));
}

TEST_F(TensorMap, CanBeMadeInAThreadThatHasMadeNoCudaCall) {
    const device_buffer<bf16> data(64);
    status made(status_code::cuda_error, "the thread did not run");
    std::thread([&] { made = make_map(packed_view(data.data(), {8, 8})); }).join();
    EXPECT_TRUE(succeeded(made));
}

TEST_F(TensorMap, RefusesAHostPointer) {
    if (simulated) GTEST_SKIP() << "skipped: the simulator's device memory is host memory";
    EXPECT_TRUE(refused(make_map(packed_view(unread, {2, 8})), "is a host pointer; it must be device memory"));
}

template <class Tile>
struct copy_through_any_maps {
    using team = warps<1>;
    struct shared {
        Tile tile;
        semaphore<> landed{"landed"};
    };
    short_tensor_map<any_tile> in;
    tensor_map<any_tile> out;

    KITTENS_DEVICE void operator()(shared& s) const {
        elect(this_warp(), [&](const issuer& me) {
            s.landed.expect_bytes(me, in.bytes);
            tma::load(me, s.tile, in.at<Tile>({0, 0}), s.landed);
            s.landed.wait(0);
            tma::store(me, out.at<Tile>({0, 0}), s.tile);
            tma::wait_for_reads(me);
        });
    }
};

template <class Tile>
void expect_copy_through_any_maps() {
    using T = typename Tile::value_type;
    const matrix values = integer_matrix(5, Tile::cols, 3, 8);
    const device_matrix<T> in(values), out(5, Tile::cols);
    const global_view<const void, 2> untyped{in.view().data, {5, Tile::cols}, {in.view().strides[0], 1}};
    copy_through_any_maps<Tile> kernel{};
    ASSERT_TRUE(succeeded(make_tensor_map("in", kernel.in, untyped, shape_of<Tile>)));
    ASSERT_TRUE(succeeded(make_tensor_map("out", kernel.out, out.view(), shape_of<Tile>)));
    ASSERT_TRUE(runs(kernel));
    EXPECT_TRUE(same(out.download(), values));
}

TEST_F(TensorMap, CanBeMadeForATileThatIsChosenAtRunTime) {
    expect_copy_through_any_maps<shared_tile<bf16, 16, 128>>();
    expect_copy_through_any_maps<shared_tile<float, 8, 16>>();
}

}  // namespace
}  // namespace kittens::test

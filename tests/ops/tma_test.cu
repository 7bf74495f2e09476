#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Tma = device_test;

template <int Rank>
struct corner_of {
    int at[Rank];
};

/// One sequence of a ragged map, as a map.
template <class Tile, int Rank>
struct sequence_map {
    ragged_tensor_map<Tile, Rank> whole;
    int begin, end;

    KITTENS_DEVICE auto at(const int (&corner)[Rank], cache_hint hint = cache_hint::normal) const {
        return whole.at(begin, end, corner, hint);
    }
};

template <class Tile, int Rank = 2, class Map = tensor_map<Tile, Rank>>
struct load_box {
    using team = warps<4>;
    struct shared {
        Tile tile;
        semaphore<> landed{"landed"};
    };
    Map map;
    corner_of<Rank> corner;
    cache_hint hint;
    global_view<typename Tile::value_type, 2> out;

    KITTENS_DEVICE void operator()(shared& s) const {
        elect(this_block(), [&](const issuer& me) {
            if constexpr (std::is_same_v<Map, tensor_map<Tile, Rank>>) tma::prefetch(me, map);
            tma::prefetch(me, map.at(corner.at));
            s.landed.expect_bytes(me, Tile::bytes);
            tma::load(me, s.tile, map.at(corner.at, hint), s.landed);
        });
        s.landed.wait(0);
        get_elements(out, s.tile);
    }
};

template <class Tile, int Rank, class T>
matrix loaded_box(const global_view<T, Rank>& tensor, corner_of<Rank> corner, cache_hint hint = cache_hint::normal) {
    const device_matrix<T> out(Tile::rows, Tile::cols);
    EXPECT_TRUE(
        runs(load_box<Tile, Rank>{map_for<Tile>(global_view<const T, Rank>(tensor)), corner, hint, out.view()}));
    return out.download();
}

enum class write_by { storing, adding };

/// Every block writes the same tile to the same place.
template <class Tile, int Rank, write_by How, class Map = tensor_map<Tile, Rank>>
struct write_box {
    using team = warps<4>;
    struct shared {
        Tile tile;
    };
    Map map;
    corner_of<Rank> corner;
    cache_hint hint;
    global_view<typename Tile::value_type, 2> in;

    KITTENS_DEVICE void operator()(shared& s) const {
        set_elements(s.tile, in);
        elect(this_block(), [&](const issuer& me) {
            if constexpr (How == write_by::adding) {
                tma::reduce_add(me, map.at(corner.at, hint), s.tile);
            } else {
                tma::store(me, map.at(corner.at, hint), s.tile);
            }
            tma::wait_for_reads(me);
        });
    }
};

template <class Tile, write_by How = write_by::storing, int Rank, class T>
void write_tile(const global_view<T, Rank>& tensor, corner_of<Rank> corner, const matrix& values,
                cache_hint hint = cache_hint::normal, int blocks = 1) {
    const device_matrix<T> in(values);
    EXPECT_TRUE(runs(write_box<Tile, Rank, How>{map_for<Tile>(tensor), corner, hint, in.view()}, blocks));
}

/// Loads and stores a tile inside a padded tensor, over its far edges, and wholly outside it.
template <class Tile>
void check_boxes(int missing_cols = 0, cache_hint hint = cache_hint::normal) {
    TRACE_INSTANCE();
    using stored = device_matrix<typename Tile::value_type>;
    const int rows = Tile::rows + 5, cols = Tile::cols + 32 - missing_cols;
    const placement padded{.padding = 16 + missing_cols};
    const matrix values = integer_matrix(rows, cols, 1), tile = integer_matrix(Tile::rows, Tile::cols, 2);
    const stored source(values, padded);
    for (const position at : {position{3, 16}, {10, 0}, {0, 48}, {rows - 1, Tile::cols + 16}, {rows, 0}}) {
        SCOPED_TRACE(testing::Message() << "at (" << at.row << ", " << at.col << ")");
        const corner_of<2> corner{{at.row, at.col}};
        EXPECT_TRUE(same(loaded_box<Tile>(source.view(), corner, hint), window_of(values, at, Tile::rows, Tile::cols)));
        if (missing_cols > 0) continue;  // no map may write such rows
        const stored target(rows, cols, padded);
        write_tile<Tile>(target.view(), corner, tile, hint);
        EXPECT_TRUE(same(target.download(), window_of(tile, {-at.row, -at.col}, rows, cols, not_written)));
    }
}

using bf16_box = shared_tile<bf16, 16, 128>;

TEST_F(Tma, MovesEverySwizzle) {
    check_boxes<shared_tile<bf16, 16, 128, swizzle::none>>();
    check_boxes<shared_tile<bf16, 16, 128, swizzle::bytes32>>();
    check_boxes<shared_tile<bf16, 16, 128, swizzle::bytes64>>();
    check_boxes<bf16_box>();
}

// Two matrices of 30 rows each hold sequences of 3, 0, 20 and 7 rows.
TEST_F(Tma, ARaggedMapClipsAtTheEndOfEachSequence) {
    constexpr int total = 30, cols = bf16_box::cols;
    const matrix values = integer_matrix(2 * total, cols, 1), tile = integer_matrix(16, cols, 2);
    using sequence = sequence_map<bf16_box, 3>;
    const auto ragged_map = [&](const device_matrix<bf16>& from) {
        const int64_t row_stride = from.view().strides[0];
        const global_view<bf16, 3> view{from.view().data, {2, total, cols}, {total * row_stride, row_stride, 1}};
        ragged_tensor_map<bf16_box, 3> map{};
        EXPECT_TRUE(succeeded(make_tensor_map("tensor", map, view)));
        return map;
    };
    const device_matrix<bf16> source(values, {.padding = 8}), in(tile);
    for (const auto [start, length] : {position{0, 3}, {3, 0}, {3, 20}, {23, 7}}) {
        for (const auto [which, row] : {position{0, 0}, {1, 0}, {1, 16}}) {
            SCOPED_TRACE(testing::Message() << "row " << row << " of " << length << ", in matrix " << which);
            const corner_of<3> corner{{which, row, 0}};
            const int first = which * total + start + row, inside = clamp(length - row, 0, 16);
            const device_matrix<bf16> out(16, cols), target(2 * total, cols, {.padding = 8});
            ASSERT_TRUE(runs(load_box<bf16_box, 3, sequence>{
                {ragged_map(source), start, start + length}, corner, cache_hint::normal, out.view()}));
            EXPECT_TRUE(same(out.download(), window_of(window_of(values, {first, 0}, inside, cols), {0, 0}, 16, cols)));
            ASSERT_TRUE(runs(write_box<bf16_box, 3, write_by::storing, sequence>{
                {ragged_map(target), start, start + length}, corner, cache_hint::normal, in.view()}));
            const matrix written = window_of(tile, {0, 0}, inside, cols);
            EXPECT_TRUE(same(target.download(), window_of(written, {-first, 0}, 2 * total, cols, not_written)));
        }
    }
}

// The view is far longer than any memory around it. Only its first sequence, of 3 rows, exists.
TEST_F(Tma, ARaggedMapNeedsNoMemoryBeforeItsTensor) {
    const matrix values = integer_matrix(3, bf16_box::cols, 1);
    const device_matrix<bf16> source(values), out(16, bf16_box::cols);
    global_view<bf16, 2> view = source.view();
    view.extents[0] = 1 << 30;
    ragged_tensor_map<bf16_box> map{};
    ASSERT_TRUE(succeeded(make_tensor_map("tensor", map, view)));
    ASSERT_TRUE(
        runs(load_box<bf16_box, 2, sequence_map<bf16_box, 2>>{{map, 0, 3}, {{0, 0}}, cache_hint::normal, out.view()}));
    EXPECT_TRUE(same(out.download(), window_of(values, {0, 0}, 16, bf16_box::cols)));

    ++view.extents[0];
    EXPECT_TRUE(refused(make_tensor_map("tensor", map, view), "tensor: it has 1073741825 rows"));
}

TEST_F(Tma, MovesEveryElementType) {
    check_boxes<shared_tile<float, 8, 64>>();
    check_boxes<shared_tile<fp16, 24, 96>>();
    check_boxes<shared_tile<e4m3, 256, 128>>();
    check_boxes<shared_tile<e5m2, 8, 48>>();
}

TEST_F(Tma, LoadsARowThatIsNotAMultipleOfSixteenBytes) {
    check_boxes<bf16_box>(3);
    check_boxes<shared_tile<float, 8, 64>>(1);
    check_boxes<shared_tile<e5m2, 8, 48>>(7);
}

TEST_F(Tma, CacheHintsChangeNoValue) {
    check_boxes<bf16_box>(0, cache_hint::evict_first);
    check_boxes<bf16_box>(0, cache_hint::evict_last);
}

TEST_F(Tma, LoadsZerosBeforeTheStart) {
    const matrix values = integer_matrix(16, 128, 3);
    const device_matrix<bf16> source(values);
    EXPECT_TRUE(same(loaded_box<bf16_box>(source.view(), {{-3, -8}}), window_of(values, {-3, -8}, 16, 128)));
}

TEST_F(Tma, LoadsFromATensorSmallerThanTheTile) {
    const matrix value{1, 1, {7}};
    const device_matrix<bf16> source(value);
    EXPECT_TRUE(same(loaded_box<bf16_box>(source.view(), {{0, 0}}), window_of(value, {0, 0}, 16, 128)));
}

TEST_F(Tma, AZeroStrideRepeatsARow) {
    const matrix values = integer_matrix(1, 128, 4);
    const device_matrix<bf16> source(values);
    const global_view<bf16, 2> repeated{source.view().data, {12, 128}, {0, 1}};
    const matrix expected = tabulate(16, 128, [&](int row, int col) { return row < 12 ? values(0, col) : 0; });
    EXPECT_TRUE(same(loaded_box<bf16_box>(repeated, {{0, 0}}), expected));
}

/// The tensor is 5 rows of planes of 32 columns, side by side: its outer strides are smaller than its row stride, as
/// for the heads of one projection.
template <int Rank>
void check_rank(global_view<fp16, Rank> tensor, corner_of<Rank> corner, int plane) {
    TRACE_INSTANCE();
    using tile = shared_tile<fp16, 8, 64>;
    const matrix values = integer_matrix(5, 768, 5, 2000), sent = integer_matrix(8, 64, 6, 2000);
    const device_matrix<fp16> source(values), target(5, 768);
    tensor.data = source.view().data;
    EXPECT_TRUE(
        same(loaded_box<tile>(tensor, corner), window_of(window_of(values, {0, 32 * plane}, 5, 32), {0, 0}, 8, 64)));
    tensor.data = target.view().data;
    write_tile<tile>(tensor, corner, sent);
    EXPECT_TRUE(
        same(target.download(), window_of(window_of(sent, {0, 0}, 5, 32), {0, -32 * plane}, 5, 768, not_written)));
}

TEST_F(Tma, AddressesEveryRank) {
    check_rank<3>({nullptr, {24, 5, 32}, {32, 768, 1}}, {{7, 0, 0}}, 7);
    check_rank<4>({nullptr, {4, 6, 5, 32}, {32, 128, 768, 1}}, {{3, 2, 0, 0}}, 3 + 2 * 4);
    check_rank<5>({nullptr, {2, 3, 4, 5, 32}, {384, 128, 32, 768, 1}}, {{1, 2, 3, 0, 0}}, 12 + 2 * 4 + 3);
}

TEST_F(Tma, IgnoresTheStrideOfAnAxisOfOneElement) {
    check_rank<4>({nullptr, {1, 24, 5, 32}, {-7, 32, 768, 1}}, {{0, 9, 0, 0}}, 9);
}

template <class T>
void check_reduce_add() {
    TRACE_INSTANCE();
    constexpr int blocks = 5;
    const matrix before = integer_matrix(20, 80, 7), tile = integer_matrix(16, 64, 8);
    const device_matrix<T> target(before, {.padding = 8});
    write_tile<shared_tile<T, 16, 64>, write_by::adding>(target.view(), {{7, 24}}, tile, cache_hint::evict_last,
                                                         blocks);
    const matrix added = window_of(tile, {-7, -24}, 20, 80);
    EXPECT_TRUE(
        same(target.download(), tabulate(20, 80, [&](int i, int j) { return before(i, j) + blocks * added(i, j); })));
}

TEST_F(Tma, ReduceAddSumsWhatSeveralBlocksSend) {
    check_reduce_add<float>();
    check_reduce_add<bf16>();
    check_reduce_add<fp16>();
}

template <class T, int Rank>
struct copy_vector_box {
    using team = warps<1>;
    using vector = shared_vector<T, 64>;
    struct shared {
        vector values;
        semaphore<> landed{"landed"};
    };
    tensor_map<vector, Rank> from;
    tensor_map<vector, 1> to;
    corner_of<Rank> corner;

    KITTENS_DEVICE void operator()(shared& s) const {
        elect(this_block(), [&](const issuer& me) {
            s.landed.expect_bytes(me, vector::bytes);
            tma::load(me, s.values, from.at(corner.at), s.landed);
            s.landed.wait(0);
            tma::store(me, to.at({0}), s.values);
            tma::wait_for_writes(me);
        });
    }
};

template <class T, int Rank>
std::vector<T> copied_vector(const global_view<T, Rank>& source, corner_of<Rank> corner) {
    const global_view<const T, Rank> from = source;  // TMA can read, but not write, a row of any length
    using kernel = copy_vector_box<T, Rank>;
    using vector = typename kernel::vector;
    const device_buffer<T> out(60);
    EXPECT_TRUE(runs(kernel{map_for<vector>(from), map_for<vector>(packed_view(out.data(), {60})), corner}));
    return out.download();
}

TEST_F(Tma, MovesVectorsAndClipsThem) {
    const matrix values = integer_matrix(3, 50, 9, 1000);
    const device_matrix<float> floats(values, {.padding = 2});
    EXPECT_EQ(copied_vector(floats.view(), {{2, 4}}), window_of(values, {2, 4}, 1, 60).values);

    const device_buffer<int> ints(converted<int>(values.values));
    EXPECT_EQ(copied_vector(packed_view(ints.data(), {50}), {{8}}),
              converted<int>(window_of(values, {0, 8}, 1, 60).values));
}

struct load_short_box {
    using team = warps<4>;
    using tile = shared_tile<bf16, 16, 128>;
    struct shared {
        tile values;
        semaphore<> landed{"landed"};
    };
    short_tensor_map<tile> map;
    global_view<bf16, 2> before, out;

    KITTENS_DEVICE void operator()(shared& s) const {
        set_elements(s.values, before);
        elect(this_block(), [&](const issuer& me) {
            s.landed.expect_bytes(me, map.bytes);
            tma::load(me, s.values, map.at({0, 0}), s.landed);
        });
        s.landed.wait(0);
        get_elements(out, s.values);
    }
};

TEST_F(Tma, AShortMapLeavesTheRowsThatTheTensorLacks) {
    const matrix old = integer_matrix(16, 128, 1);
    for (const int rows : {1, 11, 16, 20}) {
        const matrix values = integer_matrix(rows, 128, 2);
        const device_matrix<bf16> in(values), before(old), out(16, 128);
        load_short_box kernel{{}, before.view(), out.view()};
        ASSERT_TRUE(succeeded(make_tensor_map("in", kernel.map, in.view())));
        ASSERT_TRUE(runs(kernel));
        const auto expected = [&](int row, int col) { return row < rows ? values(row, col) : old(row, col); };
        EXPECT_TRUE(same(out.download(), tabulate(16, 128, expected)));
    }
}

/// Streams rows through two buffers, and refills each as soon as its own store has read it.
struct stream_rows {
    using team = warps<1>;
    using row = shared_vector<float, 512>;
    struct shared {
        row buffers[2];
        semaphore<> landed{"landed"};
    };
    global_view<float, 2> in, out;

    KITTENS_DEVICE void operator()(shared& s) const {
        elect(this_block(), [&](const issuer& me) {
            for (int index = 0; index < in.extents[0]; ++index) {
                tma::wait_for_reads<1>(me);
                s.landed.expect_bytes(me, row::bytes);
                tma::load(me, s.buffers[index % 2], in.at({index, 0}).data, s.landed);
                s.landed.wait(index);
                tma::store(me, out.at({index, 0}).data, s.buffers[index % 2]);
            }
            tma::wait_for_reads(me);
        });
    }
};

TEST_F(Tma, PlainBulkCopiesNeedNoMap) {
    const matrix values = integer_matrix(7, 512, 10, 1000);
    const device_matrix<float> in(values, {.padding = 4}), out(7, 512, {.offset = 4});
    ASSERT_TRUE(runs(stream_rows{in.view(), out.view()}));
    EXPECT_TRUE(same(out.download(), values));
}

/// Stores a tile, and loads it back into another.
struct read_own_store {
    using team = warps<4>;
    struct shared {
        bf16_box sent, fetched;
        semaphore<> landed{"landed"};
    };
    tensor_map<bf16_box> scratch;
    global_view<bf16, 2> in, out;

    KITTENS_DEVICE void operator()(shared& s) const {
        set_elements(s.sent, in);
        elect(this_block(), [&](const issuer& me) {
            tma::store(me, scratch.at({0, 0}), s.sent);
            tma::wait_for_writes(me);
            s.landed.expect_bytes(me, bf16_box::bytes);
            tma::load(me, s.fetched, scratch.at({0, 0}), s.landed);
        });
        s.landed.wait(0);
        get_elements(out, s.fetched);
    }
};

TEST_F(Tma, AStoreHasArrivedAfterWaitForWrites) {
    const matrix values = integer_matrix(16, 128, 11);
    const device_matrix<bf16> in(values), scratch(16, 128), out(16, 128);
    ASSERT_TRUE(runs(read_own_store{map_for<bf16_box>(scratch.view()), in.view(), out.view()}));
    EXPECT_TRUE(same(out.download(), values));
}

}  // namespace
}  // namespace kittens::test

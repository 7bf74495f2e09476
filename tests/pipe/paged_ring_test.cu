#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using PagedRing = device_test;

constexpr int paged_blocks = 6;
constexpr column_range cached_keys{70, 64 * 4 + 9};
using cached_tile = shared_tile<e4m3, 64, 64>;

/// Copies the blocks of one head of a sequence out, as the ring's readers get them. Half way comes a tile of `own`, a
/// different one for each block of the cluster.
template <class Ring, class Read, int Blocks>
struct read_pages {
    using team = roles<producer<40>, consumers<1, 232>, cluster_of<Blocks>>;
    struct shared {
        Ring keys{"keys"};
    };
    paged_view<cached_tile> cache;
    tensor_map<shared_tile<Read, 64, 64>> own;
    page_table table;
    global_view<Read, 2> out;
    int leader;

    KITTENS_DEVICE void operator()(shared& memory) const {
        const int rank = this_block().index().x;
        team::run(
            [&](warpgroup wg) {
                auto keys = memory.keys.open_loader(wg, leader);
                for (int block = 0; block < paged_blocks; ++block) {
                    if (block == paged_blocks / 2) keys.flush(), keys.push_direct(own.at({64 * rank, 0}));
                    keys.push(cache.at(table.find<64>(wg, 0, 1, 64 * block, cached_keys)));
                }
                keys.flush();
            },
            [&](warpgroup wg) {
                auto keys = memory.keys.open_reader(wg);
                for (int block = 0; block <= paged_blocks; ++block) {
                    reg_tile<Read, 64, 64> values;
                    const auto stage = keys.pop();
                    load(wg, values, slot(stage));
                    stage.release();
                    store(wg, out.at({64 * (rank * (paged_blocks + 1) + block), 0}), values);
                }
            });
    }
};

/// `source_of(row, col)` is the place in the sequence that an element of the output must come from.
template <class Ring, class Read, int Blocks = 1, class SourceOf>
void check_pages(SourceOf source_of) {
    TRACE_INSTANCE();
    constexpr int dim = 48;
    const matrix keys = integer_matrix(64 * paged_blocks, dim, 1), own = integer_matrix(64 * Blocks, 64, 2);
    const device_matrix<Read> own_tiles(own);
    constexpr int rows_each = 64 * (paged_blocks + 1), own_row = 64 * (paged_blocks / 2);
    for (const int page_size : {1, 5, 8, 48, 256}) {
        // Pages lie backwards. Slots and entries that no wanted key has hold NaN and -1, and so does the other head.
        const int pages = ceil_div(cached_keys.end, page_size);
        std::vector<int> entries(pages, -1);
        for (int page = cached_keys.begin / page_size; page < pages; ++page) entries[page] = pages - 1 - page;
        const device_buffer<int> table(entries);
        const device_matrix<e4m3> cache(tabulate(pages * page_size, 2 * dim, [&](int slot, int col) {
            const int key = (pages - 1 - slot / page_size) * page_size + slot % page_size;
            return key >= cached_keys.begin && key < cached_keys.end && col >= dim ? keys(key, col - dim) : not_written;
        }));
        const device_matrix<Read> out(Blocks * rows_each, 64);
        read_pages<Ring, Read, Blocks> kernel{
            {}, {}, {{table.data(), {1, pages}, {0, 1}}, divisor(page_size), pages}, out.view(), page_size % 4};
        const global_view<const e4m3, 4> view{
            cache.view().data, {pages, 2, page_size, dim}, {2 * dim * page_size, dim, 2 * dim, 1}};
        ASSERT_TRUE(succeeded(make_paged_view("cache", kernel.cache, view)));
        ASSERT_TRUE(succeeded(make_tensor_map("own", kernel.own, own_tiles.view())));
        EXPECT_EQ(kernel.cache.box_rows, page_size < 8 ? 0 : std::min(page_size, 16));
        ASSERT_TRUE(runs(kernel));
        const matrix expected = tabulate(Blocks * rows_each, 64, [&](int out_row, int col) {
            const int row = out_row % rows_each;
            if (row / 64 == own_row / 64) return own(out_row / rows_each * 64 + row % 64, col);
            const position at = source_of(row < own_row ? row : row - 64, col);
            return at.row >= cached_keys.begin && at.row < cached_keys.end && at.col < dim ? keys(at.row, at.col) : 0;
        });
        EXPECT_TRUE(same(out.download(), expected)) << "pages of " << page_size;
    }
}

position in_place(int row, int col) { return {row, col}; }

TEST_F(PagedRing, BringsWantedKeysAndZerosFromPagesOfAnySize) {
    check_pages<paged_ring<2, warps<4>, cached_tile>, e4m3>(in_place);
}

TEST_F(PagedRing, MulticastsPagesToACluster) {
    check_pages<paged_ring<2, warps<4, cluster_of<2>>, multicast<cached_tile>>, e4m3, 2>(in_place);
}

TEST_F(PagedRing, WidensOrTransposesOnTheWay) {
    check_pages<converting_ring<1, warps<4>, shared_tile<fp16, 64, 64>, 2, cached_tile>, fp16>(in_place);
    check_pages<converting_ring<2, warps<4>, cached_tile, 1, cached_tile>, e4m3>([](int row, int col) {
        return position{row / 64 * 64 + col / 16 * 16 + col % 16 / 4 * 2 + col % 4 / 2 * 8 + col % 2, row % 64};
    });
}

/// Widens Count tiles in a warpgroup that neither loads nor reads, and that has less than an even share of registers.
template <int Count>
struct widen_apart {
    using team = roles<producer<160>, consumers<2, 248, 96>>;
    struct shared {
        converting_ring<1, warps<4>, shared_tile<fp16, 64, 64>, 2, cached_tile, true> values{"values"};
    };
    tensor_map<cached_tile> in;
    global_view<fp16, 2> out;

    KITTENS_DEVICE void operator()(shared& memory) const {
        team::run(
            [&](warpgroup wg) {
                auto values = memory.values.open_loader(wg);
                for (int block = 0; block < Count; ++block) values.push(in.at({64 * block, 0}));
            },
            [&](warpgroup wg) {
                auto values = memory.values.open_reader(wg);
                for (int block = 0; block < Count; ++block) {
                    const auto stage = values.pop();
                    store(wg, out.at({64 * block, 0}), slot(stage));
                    stage.release();
                }
            },
            [&](warpgroup wg) {
                auto values = memory.values.open_converter(wg);
                for (int block = 0; block < Count; ++block) values.convert_next();
            });
    }
};

template <int Count>
void check_widening_apart() {
    TRACE_INSTANCE();
    const matrix values = integer_matrix(64 * Count, 64, 1);
    const device_matrix<e4m3> in(values);
    const device_matrix<fp16> out(64 * Count, 64);
    widen_apart<Count> kernel{{}, out.view()};
    ASSERT_TRUE(succeeded(make_tensor_map("in", kernel.in, in.view())));
    ASSERT_TRUE(runs(kernel));
    EXPECT_TRUE(same(out.download(), values));
}

TEST_F(PagedRing, AWarpgroupOfItsOwnCanConvert) {
    check_widening_apart<1>();
    check_widening_apart<5>();
}

/// Transposes three tiles of 64 by 128, each in two pieces.
struct transpose_in_pieces {
    using team = roles<producer<40>, consumers<1, 232>>;
    using ring_type = converting_ring<2, warps<4>, shared_tile<e4m3, 128, 64>, 2, cached_tile>;
    static_assert(ring_type::pieces == 2);
    struct shared {
        ring_type values{"values"};
    };
    tensor_map<cached_tile> in;
    global_view<e4m3, 2> out;

    KITTENS_DEVICE void operator()(shared& memory) const {
        team::run(
            [&](warpgroup wg) {
                auto values = memory.values.open_loader(wg);
                for (int piece = 0; piece < 6; ++piece) values.push(in.at({piece / 2 * 64, piece % 2 * 64}));
                values.flush();
            },
            [&](warpgroup wg) {
                auto values = memory.values.open_reader(wg);
                for (int block = 0; block < 3; ++block) {
                    const auto stage = values.pop();
                    store(wg, out.at({128 * block, 0}), slot(stage));
                    stage.release();
                }
            });
    }
};

TEST_F(PagedRing, TransposesAWideTileInPieces) {
    const matrix values = integer_matrix(3 * 64, 128, 1);
    const device_matrix<e4m3> in(values), out(3 * 128, 64);
    transpose_in_pieces kernel{{}, out.view()};
    ASSERT_TRUE(succeeded(make_tensor_map("in", kernel.in, in.view())));
    ASSERT_TRUE(runs(kernel));
    const auto expected = [&](int row, int col) {
        return values(row / 128 * 64 + col / 16 * 16 + col % 16 / 4 * 2 + col % 4 / 2 * 8 + col % 2, row % 128);
    };
    EXPECT_TRUE(same(out.download(), tabulate(3 * 128, 64, expected)));
}

}  // namespace
}  // namespace kittens::test

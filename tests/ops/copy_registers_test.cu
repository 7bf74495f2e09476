#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using CopyRegisters = device_test;

template <class Tile>
struct copy_through_registers {
    using team = warps<Tile::scope::warps>;
    struct shared {};
    global_view<const typename Tile::value_type, 2> in;
    global_view<typename Tile::value_type, 2> out;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        const auto scope = this_scope<typename Tile::scope>();
        Tile tile;
        load(scope, tile, in);
        store(scope, out, tile);
    }
};

template <class Tile>
void check_global_copies() {
    TRACE_INSTANCE();
    using stored = device_matrix<typename Tile::value_type>;
    constexpr int rows = Tile::rows, cols = Tile::cols;
    const matrix whole = integer_matrix(rows, cols, 1);
    for (const placement place : placements) {
        for (const position size : {position{0, 0}, {1, 1}, {rows - 1, cols - 1}, {rows + 1, cols + 4}}) {
            const matrix part = integer_matrix(size.row, size.col, 2);
            const stored ragged_in(part, place), whole_out(rows, cols), whole_in(whole),
                ragged_out(size.row, size.col, place);
            ASSERT_TRUE(runs(copy_through_registers<Tile>{ragged_in.view(), whole_out.view()}));
            ASSERT_TRUE(runs(copy_through_registers<Tile>{whole_in.view(), ragged_out.view()}));
            EXPECT_TRUE(same(whole_out.download(), window_of(part, {0, 0}, rows, cols)));
            EXPECT_TRUE(same(ragged_out.download(), window_of(whole, {0, 0}, size.row, size.col, not_written)));
        }
    }
}

TEST_F(CopyRegisters, GlobalLoadsFillWithZerosAndStoresClip) {
    check_global_copies<reg_tile<float, 64, 16>>();
    check_global_copies<reg_tile<bf16, 64, 16>>();
    check_global_copies<reg_tile<fp16, 32, 8, warp>>();
    check_global_copies<reg_tile<e4m3, 64, 32>>();
    check_global_copies<reg_tile<e5m2, 16, 16, warp>>();
}

/// Moves every piece of one shared tile to another through registers, which it also writes out.
template <class Tile, class Stored, bool Transposed>
struct copy_shared_pieces {
    using team = warps<Tile::scope::warps>;
    struct shared {
        Stored source, target;
    };
    global_view<typename Tile::value_type, 2> in, loaded, stored;

    KITTENS_DEVICE void operator()(shared& s) const {
        const auto scope = this_scope<typename Tile::scope>();
        const auto source = transposed_if<Transposed>(s.source), target = transposed_if<Transposed>(s.target);
        set_elements(source, in);
        for (int row = 0; row < in.extents[0]; row += Tile::rows) {
            for (int col = 0; col < in.extents[1]; col += Tile::cols) {
                const position piece{row / Tile::rows, col / Tile::cols};
                Tile tile;
                load(scope, tile, subtile<Tile::rows, Tile::cols>(source, piece));
                store(scope, loaded.at({row, col}), tile);
                store(scope, subtile<Tile::rows, Tile::cols>(target, piece), tile);
            }
        }
        get_elements(stored, target);
    }
};

template <class Tile, class Stored, bool Transposed>
void check_shared_copies() {
    TRACE_INSTANCE();
    const int rows = Transposed ? Stored::cols : Stored::rows, cols = Transposed ? Stored::rows : Stored::cols;
    const matrix values = integer_matrix(rows, cols, 3);
    const device_matrix<typename Tile::value_type> in(values), loaded(rows, cols), stored(rows, cols);
    ASSERT_TRUE(runs(copy_shared_pieces<Tile, Stored, Transposed>{in.view(), loaded.view(), stored.view()}));
    EXPECT_TRUE(same(loaded.download(), values));
    EXPECT_TRUE(same(stored.download(), values));
}

template <class T, int Cols, bool Transposed>
void check_every_swizzle() {
    using tile = reg_tile<T, 64, Cols>;
    check_shared_copies<tile, shared_tile<T, 128, 128, swizzle::none>, Transposed>();
    check_shared_copies<tile, shared_tile<T, 128, 128, swizzle::bytes32>, Transposed>();
    check_shared_copies<tile, shared_tile<T, 128, 128, swizzle::bytes64>, Transposed>();
    check_shared_copies<tile, shared_tile<T, 128, 128, swizzle::bytes128>, Transposed>();
}

TEST_F(CopyRegisters, SharedFloat) { check_every_swizzle<float, 16, false>(); }
TEST_F(CopyRegisters, Shared16Bit) { check_every_swizzle<bf16, 32, false>(); }
TEST_F(CopyRegisters, SharedFp8) { check_every_swizzle<e4m3, 64, false>(); }
TEST_F(CopyRegisters, SharedTransposed16Bit) { check_every_swizzle<fp16, 32, true>(); }

TEST_F(CopyRegisters, SharedTransposedFloatAndFp8) {
    check_shared_copies<reg_tile<float, 64, 16>, shared_tile<float, 32, 128>, true>();
    check_shared_copies<reg_tile<e5m2, 64, 32>, shared_tile<e5m2, 64, 128>, true>();
}

TEST_F(CopyRegisters, SharedWithSeveralSlabsOrPanels) {
    check_shared_copies<reg_tile<bf16, 128, 16>, shared_tile<bf16, 128, 64>, false>();
    check_shared_copies<reg_tile<bf16, 16, 128, warp>, shared_tile<bf16, 32, 128>, false>();
    check_shared_copies<reg_tile<bf16, 32, 16, warp>, shared_tile<bf16, 32, 128>, true>();
}

TEST_F(CopyRegisters, SharedWithAnOddNumberOfColumnGroups) {
    check_shared_copies<reg_tile<bf16, 64, 24>, shared_tile<bf16, 64, 24>, false>();
    check_shared_copies<reg_tile<bf16, 64, 24>, shared_tile<bf16, 48, 64>, true>();
    check_shared_copies<reg_tile<fp16, 16, 8, warp>, shared_tile<fp16, 16, 64>, false>();
    check_shared_copies<reg_tile<e5m2, 16, 48, warp>, shared_tile<e5m2, 32, 48>, false>();
}

/// Each block reads from the next one's shared memory, and writes that to the previous one's.
template <class T>
struct copy_between_peers {
    using team = warps<4, cluster_of<3>>;
    struct shared {
        shared_tile<T, 64, 32> source, target;
    };
    global_view<T, 2> in, loaded, stored;

    KITTENS_DEVICE void operator()(shared& s) const {
        const int rank = this_cluster().rank();
        set_elements(s.source, in.at({64 * rank, 0}));
        sync(this_cluster());
        reg_tile<T, 64, 32> tile;
        load(this_warpgroup(), tile, in_peer(s.source, peer{(rank + 1) % 3}));
        store(this_warpgroup(), loaded.at({64 * rank, 0}), tile);
        store(this_warpgroup(), in_peer(s.target, peer{(rank + 2) % 3}), tile);
        sync(this_cluster());
        get_elements(stored.at({64 * rank, 0}), s.target);
    }
};

template <class T>
void check_peer_copies() {
    TRACE_INSTANCE();
    const matrix values = integer_matrix(192, 32, 4);
    const device_matrix<T> in(values), loaded(192, 32), stored(192, 32);
    ASSERT_TRUE(runs(copy_between_peers<T>{in.view(), loaded.view(), stored.view()}));
    const auto rows_from = [&](int first) {
        return tabulate(192, 32, [&](int row, int col) { return values((first + row) % 192, col); });
    };
    EXPECT_TRUE(same(loaded.download(), rows_from(64)));
    EXPECT_TRUE(same(stored.download(), rows_from(128)));
}

TEST_F(CopyRegisters, ReachesAPeersSharedMemory) {
    check_peer_copies<float>();
    check_peer_copies<bf16>();
    check_peer_copies<e4m3>();
}

/// Takes a vector from global memory to the second half of a shared vector, and from there to global memory again.
template <class Vector, class T>
struct copy_vector {
    using team = warps<Vector::scope::warps>;
    static constexpr int size = Vector::rows * Vector::cols;
    struct shared {
        shared_vector<T, 2 * size> values;
    };
    global_view<T, 1> in, out;
    T* in_shared;

    KITTENS_DEVICE void operator()(shared& s) const {
        const auto scope = this_scope<typename Vector::scope>();
        Vector there, back;
        load(scope, there, in);
        store(scope, s.values, there, size);
        sync(scope);
        for (int i = scope.thread(); i < size; i += scope.threads()) in_shared[i] = s.values.get(size + i);
        load(scope, back, s.values, size);
        store(scope, out, back);
    }
};

template <class Vector, class T>
void check_vector_copies() {
    TRACE_INSTANCE();
    constexpr int size = copy_vector<Vector, T>::size;
    const matrix values = integer_matrix(size - 5, 1, 5);
    const device_matrix<T> in(values, {.padding = 2}), out(size - 3, 1, {.padding = 1}), in_shared(size, 1);
    ASSERT_TRUE(runs(copy_vector<Vector, T>{in.first_col(), out.first_col(), in_shared.view().data}));
    EXPECT_TRUE(same(in_shared.download(), window_of(values, {0, 0}, size, 1)));
    EXPECT_TRUE(same(out.download(), window_of(values, {0, 0}, size - 3, 1)));
}

TEST_F(CopyRegisters, VectorsConvertAndClip) {
    check_vector_copies<col_vector<128>, float>();
    check_vector_copies<row_vector<24>, bf16>();
    check_vector_copies<col_vector<32, warp>, fp16>();
    check_vector_copies<row_vector<16, warp>, e4m3>();
}

/// Scatters the rows in reverse, and leaves out every fifth.
template <class Tile>
struct scatter_rows {
    using scope = typename Tile::scope;
    using team = warps<scope::warps>;
    struct shared {};
    global_view<typename Tile::value_type, 2> in, out;
    int cols;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        Tile tile;
        load(this_scope<scope>(), tile, in);
        const auto target = [&](int row) { return row % 5 == 0 ? nullptr : out.at({Tile::rows - 1 - row, 0}).data; };
        store_rows(this_scope<scope>(), target, tile, cols);
    }
};

template <class Tile>
void check_scattered_rows() {
    TRACE_INSTANCE();
    constexpr int rows = Tile::rows;
    const matrix values = integer_matrix(rows, Tile::cols, 1, 256);
    for (const int cols : {0, 10, Tile::cols}) {
        const device_matrix<typename Tile::value_type> in(values), out(rows, Tile::cols, {.padding = 2, .offset = 2});
        ASSERT_TRUE(runs(scatter_rows<Tile>{in.view(), out.view(), cols}));
        const auto wanted = [&](int row, int col) {
            return (rows - 1 - row) % 5 == 0 || col >= cols ? not_written : values(rows - 1 - row, col);
        };
        EXPECT_TRUE(same(out.download(), tabulate(rows, Tile::cols, wanted))) << cols << " columns";
    }
}

TEST_F(CopyRegisters, ScattersRows) {
    check_scattered_rows<reg_tile<bf16, 64, 24>>();
    check_scattered_rows<reg_tile<float, 32, 16, warp>>();
}

}  // namespace
}  // namespace kittens::test

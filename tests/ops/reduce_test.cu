#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Reduce = device_test;

/// Spreads the row and column results over whole tiles, so that each thread's copy of them is seen.
template <class Tile, class Combine>
struct reduce_both_ways {
    using scope = typename Tile::scope;
    using team = warps<scope::warps>;
    struct shared {
        shared_vector<float, 4 * Tile::cols> scratch;
    };
    global_view<typename Tile::value_type, 2> in;
    global_view<float, 2> by_row, by_col;

    template <class Vector>
    static KITTENS_DEVICE void spread(const global_view<float, 2>& to, const Vector& vector) {
        reg_tile<float, Tile::rows, Tile::cols, scope> tile{};
        map(tile, plus{}, tile, vector);
        store(this_scope<scope>(), to, tile);
    }

    KITTENS_DEVICE void operator()([[maybe_unused]] shared& s) const {
        const auto group = this_scope<scope>();
        Tile tile;
        load(group, tile, in);
        spread(by_row, reduce_rows(group, tile, Combine{}));
        if constexpr (std::is_same_v<scope, warp>) {
            spread(by_col, reduce_cols(group, tile, Combine{}));
        } else {
            reduce_cols(group, Tile{}, Combine{}, s.scratch);  // must leave the scratch free
            spread(by_col, reduce_cols(group, tile, Combine{}, s.scratch));
        }
    }
};

using combiner = float (*)(float, float);

/// Each row replaced by copies of its reduction.
matrix reduced_rows(const matrix& values, combiner combine) {
    return tabulate(values.rows, values.cols, [&](int row, int /*col*/) {
        float result = values(row, 0);
        for (int col = 1; col < values.cols; ++col) result = combine(result, values(row, col));
        return result;
    });
}

template <class Tile, class Combine>
void check_reductions(const matrix& values, combiner reference) {
    TRACE_INSTANCE();
    const device_matrix<typename Tile::value_type> in(values);
    const device_matrix<float> by_row(Tile::rows, Tile::cols), by_col(Tile::rows, Tile::cols);
    ASSERT_TRUE(runs(reduce_both_ways<Tile, Combine>{in.view(), by_row.view(), by_col.view()}));
    EXPECT_TRUE(same(by_row.download(), reduced_rows(values, reference)));
    EXPECT_TRUE(same(by_col.download(), transpose_of(reduced_rows(transpose_of(values), reference))));
}

float add(float a, float b) { return a + b; }

TEST_F(Reduce, Sums) {
    check_reductions<reg_tile<float, 128, 24>, plus>(integer_matrix(128, 24, 1, 1000), add);
    check_reductions<reg_tile<bf16, 32, 8, warp>, plus>(integer_matrix(32, 8, 2, 256), add);
}

TEST_F(Reduce, Products) {
    const matrix exponents = integer_matrix(16, 16, 3, 3);
    const matrix powers = tabulate(16, 16, [&](int row, int col) { return std::pow(-2, exponents(row, col)); });
    check_reductions<reg_tile<float, 16, 16, warp>, times>(powers, [](float a, float b) { return a * b; });
}

TEST_F(Reduce, ExtremesSkipNanAndNeedNoStartingValue) {
    matrix negative{64, 16, random_normal(1024, 4, -100)}, positive{64, 16, random_normal(1024, 5, 100)};
    negative.values[0] = positive.values[37] = not_written;
    check_reductions<reg_tile<float, 64, 16>, maximum>(negative, [](float a, float b) { return std::fmax(a, b); });
    check_reductions<reg_tile<float, 64, 16>, minimum>(positive, [](float a, float b) { return std::fmin(a, b); });
}

using wide_tile = reg_tile<float, 128, 32>;

/// Three times the sum of a row's first half, plus the sum of its second.
struct weigh_halves {
    KITTENS_DEVICE wide_tile operator()(warpgroup scope, const wide_tile& tile) const {
        auto partial = partial_rows(columns<16>(tile, 0), plus{});
        map(partial, times{}, partial, 3.0F);
        map(partial, plus{}, partial, partial_rows(columns<16>(tile, 1), plus{}));
        wide_tile result{};
        map(result, plus{}, result, finish_rows(scope, partial, plus{}));
        return result;
    }
};

TEST_F(Reduce, PartialRowsCombineBeforeTheyFinish) {
    const matrix x = integer_matrix(128, 32, 6, 1000);
    const matrix weighted =
        tabulate(128, 32, [&](int row, int col) { return col < 16 ? 3 * x(row, col) : x(row, col); });
    EXPECT_TRUE(same(in_registers<wide_tile>(x, weigh_halves{}), reduced_rows(weighted, add)));
}

template <class Combine>
struct scan {
    KITTENS_DEVICE wide_tile operator()(warpgroup scope, wide_tile tile) const {
        scan_rows(scope, tile, Combine{});
        return tile;
    }
};

TEST_F(Reduce, ScanIncludesEachElementAndThoseToItsLeft) {
    const matrix x = integer_matrix(128, 32, 8, 1000);
    const auto scanned = [&](combiner combine) {
        return tabulate(128, 32, [&](int row, int col) {
            return reduced_rows(window_of(x, {row, 0}, 1, col + 1), combine)(0, 0);
        });
    };
    EXPECT_TRUE(same(in_registers<wide_tile>(x, scan<plus>{}), scanned(add)));
    EXPECT_TRUE(
        same(in_registers<wide_tile>(x, scan<minimum>{}), scanned([](float a, float b) { return std::fmin(a, b); })));
}

struct flag_large_rows {
    KITTENS_DEVICE wide_tile operator()(warpgroup scope, wide_tile tile) const {
        const auto exceeds = [](float value, float limit) { return value > limit; };
        fill(tile, any_row(scope, exceeds, reduce_rows(scope, tile, maximum{}), 8.0F) ? 1 : 0);
        return tile;
    }
};

TEST_F(Reduce, AnyRowAnswersForTheCallingWarp) {
    for (const int large_row : {0, 29, 64 + 40, 127}) {
        matrix x = integer_matrix(128, 32, 7);
        x.values[large_row * 32 + 21] = 9;
        const matrix expected =
            tabulate(128, 32, [&](int row, int /*col*/) { return row / 16 % 4 == large_row / 16 % 4; });
        EXPECT_TRUE(same(in_registers<wide_tile>(x, flag_large_rows{}), expected)) << "row " << large_row;
    }
}

/// Adds each row's sum to its element of `by_row`, and writes each thread's sum of its warp's thread numbers.
struct visit_rows_and_threads {
    using team = warps<4>;
    struct shared {};
    global_view<float, 2> in;
    global_view<float, 1> by_row, by_thread;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        const warpgroup wg = this_warpgroup();
        wide_tile tile;
        load(wg, tile, in);
        for_each_row(wg, reduce_rows(wg, tile, plus{}), [&](int row, float sum) { by_row[{row}] += sum; });
        by_thread[{wg.thread()}] = reduce(wg.my_warp(), static_cast<float>(wg.thread()), plus{});
    }
};

TEST_F(Reduce, ForEachRowVisitsEachOnceAndAWarpReducesOneValueOfEachThread) {
    const matrix x = integer_matrix(128, 32, 3), sums = reduced_rows(x, add);
    const device_matrix<float> in(x), by_row(tabulate(1, 128, [](int, int) { return 1; })), by_thread(1, 128);
    ASSERT_TRUE(runs(visit_rows_and_threads{in.view(), by_row.first_row(), by_thread.first_row()}));
    EXPECT_TRUE(same(by_row.download(), tabulate(1, 128, [&](int, int row) { return 1 + sums(row, 0); })));
    EXPECT_TRUE(
        same(by_thread.download(), tabulate(1, 128, [](int, int thread) { return 496 + 1024 * (thread >> 5); })));
}

struct scan_threads {
    using team = warps<2>;
    struct shared {};
    global_view<float, 1> out;

    KITTENS_DEVICE void operator()(shared& /*unused*/) const {
        const int thread = this_block().thread();
        out[{thread}] = kittens::scan(this_warp(), static_cast<float>(thread), plus{});
    }
};

TEST_F(Reduce, AWarpScansOneValueOfEachThread) {
    const device_matrix<float> out(1, 64);
    ASSERT_TRUE(runs(scan_threads{out.first_row()}));
    const auto sum_up_to = [](int, int thread) { return (thread * (thread + 1) >> 1) - (thread < 32 ? 0 : 496); };
    EXPECT_TRUE(same(out.download(), tabulate(1, 64, sum_up_to)));
}

}  // namespace
}  // namespace kittens::test

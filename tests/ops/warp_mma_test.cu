#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using WarpMma = device_test;

/// Multiplies a[32, 64] by b[64, 32] with the operands in each of their forms, and writes out the running sum.
template <class A, class B>
struct multiply_in_a_warp {
    using team = warps<1>;
    struct shared {
        shared_tile<A, 32, 64> a;
        shared_tile<A, 64, 32> a_transposed;
        shared_tile<B, 64, 32> b;
        shared_tile<B, 32, 64> b_transposed;
        shared_tile<float, 128, 32> sums;
    };
    global_view<A, 2> a;
    global_view<B, 2> b;
    global_view<float, 2> sums;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warp mine = this_warp();
        set_elements(s.a, a);
        set_elements(transposed(s.a_transposed), a);
        set_elements(s.b, b);
        set_elements(transposed(s.b_transposed), b);
        reg_tile<A, 32, 64, warp> held_a;
        reg_tile<B, 64, 32, warp> held_b;
        reg_tile<B, 32, 64, warp> held_b_transposed;
        load(mine, held_a, s.a);
        load(mine, held_b, s.b);
        load(mine, held_b_transposed, s.b_transposed);

        reg_tile<float, 32, 32, warp> sum;
        fill(sum, infinity);
        mma(mine, sum, held_a, transposed(held_b_transposed), write_mode::overwrite);
        store(mine, subtile<32, 32>(s.sums, {0, 0}), sum);
        mma(mine, sum, held_a, held_b, write_mode::accumulate);
        store(mine, subtile<32, 32>(s.sums, {1, 0}), sum);
        mma(mine, sum, s.a, transposed(s.b_transposed), write_mode::accumulate);
        store(mine, subtile<32, 32>(s.sums, {2, 0}), sum);
        mma(mine, sum, transposed(s.a_transposed), s.b, write_mode::accumulate);
        store(mine, subtile<32, 32>(s.sums, {3, 0}), sum);
        get_elements(sums, s.sums);
    }
};

template <class A, class B>
void check_warp_products() {
    TRACE_INSTANCE();
    const matrix a = integer_matrix(32, 64, 1, 3), b = integer_matrix(64, 32, 2, 3), once = product_of(a, b);
    const device_matrix<A> left(a);
    const device_matrix<B> right(b);
    const device_matrix<float> sums(128, 32);
    ASSERT_TRUE(runs(multiply_in_a_warp<A, B>{left.view(), right.view(), sums.view()}));
    const matrix expected = tabulate(128, 32, [&](int row, int col) {
        const int products = row / 32 + 1;
        return static_cast<double>(once(row % 32, col)) * products;
    });
    EXPECT_TRUE(same(sums.download(), expected));
}

TEST_F(WarpMma, SixteenBitOperandsInEveryForm) {
    check_warp_products<bf16, bf16>();
    check_warp_products<fp16, fp16>();
}

TEST_F(WarpMma, MixedFp8OperandsInEveryForm) {
    check_warp_products<e4m3, e5m2>();
    check_warp_products<e5m2, e4m3>();
}

}  // namespace
}  // namespace kittens::test

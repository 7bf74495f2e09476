#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using ScheduleFence = device_test;

/// 2 * addend + a * b, with fences on operand views, on registers and on nothing, around a running product.
struct fenced_product {
    using team = warps<4>;
    struct shared {
        shared_tile<bf16, 64, 32> a;
        shared_tile<bf16, 16, 32> b;
    };
    global_view<bf16, 2> a, b;
    global_view<float, 2> addend, out;

    KITTENS_DEVICE void operator()(shared& s) const {
        const warpgroup group = this_warpgroup();
        auto left = s.a.view();
        auto right = transposed(s.b);
        set_elements(left, a);
        set_elements(right, b);
        reg_tile<float, 64, 16> product, sum;
        load(group, sum, addend);

        schedule_fence(left, right);
        const auto running = mma(group, product, left, right, write_mode::overwrite);
        schedule_fence();
        map(sum, plus{}, sum, sum);
        schedule_fence(sum, left);
        wait(running);
        map(sum, plus{}, sum, product);
        store(group, out, sum);
    }
};

TEST_F(ScheduleFence, KeepsTheValuesThatItFences) {
    const matrix a = integer_matrix(64, 32, 1), b = integer_matrix(32, 16, 2), addend = integer_matrix(64, 16, 3);
    const device_matrix<bf16> left(a), right(b);
    const device_matrix<float> added(addend), out(64, 16);
    ASSERT_TRUE(runs(fenced_product{left.view(), right.view(), added.view(), out.view()}));
    EXPECT_TRUE(same(out.download(), sum_of(sum_of(addend, addend), product_of(a, b))));
}

}  // namespace
}  // namespace kittens::test

#include <tests/support/device_matrix.cuh>
#include <tests/toolchain/square.cuh>

namespace kittens::test {
namespace {

#ifdef NDEBUG
#error "this test needs asserts on"
#endif
static_assert(std::is_unsigned_v<char>);

using Toolchain = device_test;

TEST_F(Toolchain, TwoUnitsShareAKernelWithAssertsAndUnsignedChar) {
    const matrix values = integer_matrix(128, 96, 1, 3), expected = product_of(values, transpose_of(values));
    const device_matrix<e4m3> in(values);
    const device_matrix<float> first(128, 128), second(128, 128);
    const auto writing = [&](const device_matrix<float>& out) {
        return square{map_for<square::tile>(in.view()), map_for<square::way_out::tile>(out.view()), values.cols};
    };
    ASSERT_TRUE(runs(writing(first)));
    ASSERT_TRUE(completed(launch_from_second_unit(writing(second))));
    EXPECT_TRUE(same(first.download(), expected));
    EXPECT_TRUE(same(second.download(), expected));
}

}  // namespace
}  // namespace kittens::test

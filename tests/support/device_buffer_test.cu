#include <tests/support/device_buffer.cuh>
#include <tests/support/device_test.cuh>
#include <tests/support/values.cuh>

namespace kittens::test {
namespace {

using DeviceBuffer = device_test;

template <class T>
bool starts_as_nan() {
    return std::isnan(static_cast<float>(device_buffer<T>(1).download()[0]));
}

TEST_F(DeviceBuffer, StartsAsNanInEveryType) {
    EXPECT_TRUE(starts_as_nan<float>() && starts_as_nan<bf16>() && starts_as_nan<fp16>());
    EXPECT_TRUE(starts_as_nan<e4m3>() && starts_as_nan<e5m2>());
}

TEST_F(DeviceBuffer, ReturnsWhatWasUploaded) {
    const std::vector<float> values = random_normal(100, 1);
    EXPECT_EQ(device_buffer<float>(values).download(), values);
}

TEST_F(DeviceBuffer, NoticesAWriteOnEitherSide) {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "skipped: AddressSanitizer would report the write first";
#endif
    const device_buffer<char> buffer(10);
    for (char* stray : {buffer.data() - 1, buffer.data() + 10}) {
        memory::fill(stray, 0, 1);
        EXPECT_FALSE(buffer.guards_intact());
        memory::fill(stray, nan_byte, 1);
    }
}

}  // namespace
}  // namespace kittens::test

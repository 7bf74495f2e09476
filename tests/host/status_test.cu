#include <tests/support/device_test.cuh>

#include <string>

namespace kittens::test {
namespace {

TEST(Status, IsSuccessByDefault) {
    const status result;
    EXPECT_TRUE(result.ok());
    EXPECT_STREQ(result.message(), "");
}

TEST(Status, FormatsItsMessage) {
    const status result(status_code::cuda_error, "%s is %d", "k", 511);
    EXPECT_FALSE(result.ok());
    EXPECT_EQ(result.code(), status_code::cuda_error);
    EXPECT_STREQ(result.message(), "k is 511");
}

TEST(Status, CutsALongMessageShort) {
    const std::string text(100000, 'x');
    const std::string kept = status(status_code::cuda_error, "%s", text.c_str()).message();
    EXPECT_FALSE(kept.empty());
    EXPECT_LT(kept.size(), sizeof(status));
    EXPECT_TRUE(text.starts_with(kept));
}

TEST(Status, TryReturnsTheFirstFailure) {
    int steps = 0;
    const auto step = [&] { return ++steps == 2 ? status(status_code::invalid_argument, "step %d", steps) : status(); };
    const auto three_steps = [&]() -> status {
        KITTENS_TRY(step());
        KITTENS_TRY(step());
        return step();
    };
    EXPECT_TRUE(refused(three_steps(), "step 2"));
    EXPECT_EQ(steps, 2);
}

}  // namespace
}  // namespace kittens::test

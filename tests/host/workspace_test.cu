#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using Workspace = device_test;

TEST_F(Workspace, IsMeasuredAndLaidOutByTheSameCalls) {
    workspace_layout measured;
    EXPECT_EQ(measured.take<float>(65), nullptr);
    EXPECT_EQ(measured.take<char>(1), nullptr);
    ASSERT_EQ(measured.bytes(), 768);

    const device_buffer<char> memory(measured.bytes());
    workspace_layout laid_out(memory.data());
    EXPECT_EQ(static_cast<void*>(laid_out.take<float>(65)), memory.data());
    EXPECT_EQ(laid_out.take<char>(1), memory.data() + 512);
    EXPECT_TRUE(succeeded(laid_out.check(768, "query")));
    EXPECT_TRUE(
        refused(laid_out.check(767, "query"), "workspace: it has 767 bytes; the call needs 768, as query says"));
    EXPECT_TRUE(refused(measured.check(768, "query"), "workspace: it has 0 bytes"));

    workspace_layout misaligned(memory.data() + 8);
    EXPECT_TRUE(succeeded(misaligned.check(0, "query"))) << "nothing has been taken";
    misaligned.take<char>(1);
    EXPECT_TRUE(refused(misaligned.check(256, "query"), "it must be a multiple of 16"));
}

}  // namespace
}  // namespace kittens::test

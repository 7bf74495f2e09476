// The fixture for tests that run kernels, and matchers for a status.
#pragma once

#include <kittens/host/launch.cuh>

#include <gtest/gtest.h>

#include <string_view>

namespace kittens::test {

#ifdef KITTENS_SIMULATED
inline constexpr bool simulated = true;
#else
inline constexpr bool simulated = false;
#endif

/// Skips the test when it is built for the GPU and there is no Hopper. Name a suite with `using Tma = device_test;`.
class device_test : public testing::Test {
protected:
    void SetUp() override {
        const status found = count_sms(sms);
        if (found.code() == status_code::no_device) GTEST_SKIP() << "skipped: " << found.message();
        ASSERT_TRUE(found.ok()) << found.message();
    }

    int sms = 0;
};

inline testing::AssertionResult succeeded(const status& result) {
    return result.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << result.message();
}

/// Whether the call failed with `code` and a message that contains `text`.
inline testing::AssertionResult refused(const status& result, std::string_view text,
                                        status_code code = status_code::invalid_argument) {
    if (result.ok()) return testing::AssertionFailure() << "the call succeeded";
    if (result.code() == code && std::string_view(result.message()).find(text) != std::string_view::npos) {
        return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "code " << static_cast<int>(result.code()) << ": " << result.message();
}

/// Whether a call that launches succeeded, and so did its kernels.
inline testing::AssertionResult completed(const status& launched, cudaStream_t stream = nullptr) {
    return succeeded(launched.ok() ? synchronize(stream) : launched);
}

/// Launches the kernel and waits for it.
template <class Kernel>
testing::AssertionResult runs(const Kernel& kernel, int blocks = Kernel::team::cluster_size) {
    return completed(launch(kernel, {.blocks = {blocks}}));
}

}  // namespace kittens::test

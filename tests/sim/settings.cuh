// A fixture for tests that change the simulator's settings.
#pragma once

#include <tests/support/device_test.cuh>

namespace kittens::test {

class keeps_settings : public testing::Test {
protected:
    ~keeps_settings() override { detail::sim::process_settings() = saved_; }

private:
    detail::sim::settings saved_ = detail::sim::process_settings();
};

}  // namespace kittens::test

// What tests can do with any host call that has its tensors on the device.
#pragma once

#include <tests/kernels/device_tensor.cuh>

namespace kittens::test {

/// While it lives, the simulator lets a table's bad entries pass, as a release build does.
struct requirements_off {
#ifdef KITTENS_SIMULATED
    requirements_off() { sim::set_requirements(false); }
    ~requirements_off() { sim::set_requirements(true); }
#endif
};

class kernel_call {
public:
    virtual ~kernel_call() = default;

    virtual status start(const call_options& options) const = 0;
    /// Whether the outputs agree with the reference.
    virtual testing::AssertionResult is_right() const = 0;
    virtual std::vector<device_tensor*> inputs() = 0;
    virtual std::vector<device_tensor*> outputs() = 0;

    void clear_outputs() {
        for (device_tensor* output : outputs()) output->storage().fill_with_nan();
    }

    bool outputs_untouched() {
        const std::vector<device_tensor*> all = outputs();
        return std::all_of(all.begin(), all.end(), [](device_tensor* output) { return output->untouched(); });
    }

    std::vector<std::vector<unsigned char>> output_bits() {
        std::vector<std::vector<unsigned char>> bits;
        for (device_tensor* output : outputs()) bits.push_back(output->storage().download());
        return bits;
    }

    /// Whether a start of this call, made in any way, succeeded and gave the right result.
    testing::AssertionResult ends_right(const status& started, cudaStream_t stream = nullptr) const {
        const testing::AssertionResult finished = completed(started, stream);
        return finished ? is_right() : finished;
    }

    testing::AssertionResult runs_right(const call_options& options = {}) {
        clear_outputs();
        return ends_right(start(options), options.stream) << " (max_sms " << options.max_sms << ")";
    }

    /// Whether a start of this call was refused with `text`, and wrote nothing.
    testing::AssertionResult was_refused(const status& started, std::string_view text) {
        const testing::AssertionResult named = refused(started, text);
        if (!named) return named;
        if (synchronize().ok() && outputs_untouched()) return testing::AssertionSuccess();
        return testing::AssertionFailure() << "an output was written despite: " << started.message();
    }
};

}  // namespace kittens::test

// A backward call's tensors on the device.
#pragma once

#include <kittens/kernels/attn/backward.cuh>
#include <tests/kernels/attention_call.cuh>
#include <tests/reference/attention_backward.cuh>

namespace kittens::test {

struct backward_layouts {
    attention_layouts forward = {};
    layout dout = {}, dq = {}, dk = {}, dv = {};
    /// If given, a gradient arrives through the LSE.
    std::optional<layout> dlse = {};
};

using backward_starter =
    std::function<status(const attention_arguments&, const attention_gradients&, const call_options&)>;

/// The forward's results come from the reference, so that this tests the backward pass alone.
class backward_call final : public kernel_call {
public:
    attention_call forward;
    host_tensor host_dout, host_dlse;
    expected_gradients expected;
    device_tensor o, lse, dout, dq, dk, dv, dsinks, dlse;
    attention_arguments arguments = with_results(forward.arguments());
    attention_gradients gradients{dout.view(),
                                  dq.view(),
                                  dk.view(),
                                  dv.view(),
                                  forward.host.size.sinks ? dsinks.view() : tensor{},
                                  false,
                                  host_dlse.values.empty() ? tensor{} : dlse.view()};
    backward_starter starter = [](const auto&... all) { return attention_backward(all...); };

    explicit backward_call(const attention_inputs& inputs, const backward_layouts& layouts = {},
                           const reference_slope& slope = {})
        : forward(inputs, layouts.forward),
          host_dout(normal_tensor(inputs.size.type, inputs.size.o_extents(), 77)),
          host_dlse(normal_tensor(dtype::fp32, layouts.dlse ? inputs.size.lse_extents() : shape{0}, 78, 0, 4)),
          expected(backward_reference(inputs, host_dout, slope, host_dlse)),
          o(expected.o, layouts.forward.o),
          lse(expected.lse, layouts.forward.lse),
          dout(host_dout, layouts.dout),
          dq(inputs.size.type, inputs.size.q_extents(), layouts.dq),
          dk(inputs.size.type, inputs.size.k_extents(), layouts.dk),
          dv(inputs.size.type, inputs.size.v_extents(), layouts.dv),
          dsinks(dtype::fp32, {inputs.size.heads}, layouts.forward.tables),
          dlse(host_dlse, layouts.dlse.value_or(layout{})) {}

    /// The workspace is as large as the call asks for, and holds NaN or what an earlier call left.
    call_options with_workspace(call_options options = {}) const {
        const size_t bytes = workspace_bytes();
        if (!workspace_ || workspace_->size() != bytes) workspace_.emplace(bytes);
        options.workspace = workspace_->data(), options.workspace_bytes = bytes;
        return options;
    }

    /// 0 for a call that will be refused.
    size_t workspace_bytes() const {
        size_t bytes = 0;
        return attention_backward_workspace(arguments, gradients, bytes).ok() ? bytes : 0;
    }

    status start(const call_options& options) const override {
        return starter(arguments, gradients, with_workspace(options));
    }
    std::vector<device_tensor*> outputs() override { return {&dq, &dk, &dv, &dsinks}; }
    std::vector<device_tensor*> inputs() override {
        std::vector<device_tensor*> all = forward.inputs();
        all.insert(all.end(), {&o, &lse, &dout, &dlse});
        return all;
    }

    testing::AssertionResult is_right() const override {
        comparison result;
        compare_gradient(result, "dq", dq.download(), expected.dq);
        compare_gradient(result, "dk", dk.download(), expected.dk);
        compare_gradient(result, "dv", dv.download(), expected.dv);
        compare_gradient(result, "dsinks", dsinks.download(), expected.dsinks);
        return agrees(result) << " in " << forward.host.size << (gradients.deterministic ? ", deterministic" : "");
    }

    bool is_finite() const {
        return std::ranges::all_of(std::array{&dq, &dk, &dv}, [](const device_tensor* gradient) {
            return std::ranges::all_of(gradient->download().values, [](float value) { return std::isfinite(value); });
        });
    }

private:
    attention_arguments with_results(attention_arguments all) const {
        all.o = o.view(), all.lse = lse.view();
        return all;
    }

    mutable std::optional<device_buffer<unsigned char>> workspace_;
};

/// In both modes, the second on two SMs, so that blocks take several tasks.
inline testing::AssertionResult both_modes_right(backward_call& call) {
    const testing::AssertionResult usual = call.runs_right();
    call.gradients.deterministic = true;
    return usual ? call.runs_right({.max_sms = 2}) : usual;
}

inline testing::AssertionResult has_right_gradients(const attention_case& size, const backward_layouts& layouts) {
    backward_call call(normal_inputs(size), layouts);
    return both_modes_right(call);
}
inline testing::AssertionResult has_right_gradients(const attention_case& size) {
    return has_right_gradients(size, {});
}

}  // namespace kittens::test

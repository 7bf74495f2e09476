// A backward call's tensors on the device.
#pragma once

#include <kittens/kernels/attn/backward.cuh>
#include <tests/kernels/attention_call.cuh>
#include <tests/reference/attention_backward.cuh>

namespace kittens::test {

struct backward_layouts {
    attention_layouts forward = {};
    layout dout = {}, dq = {}, dk = {}, dv = {};
};

using backward_starter =
    std::function<status(const attention_arguments&, const attention_gradients&, const call_options&)>;

/// The forward's results come from the reference, so that this tests the backward pass alone.
class backward_call final : public kernel_call {
public:
    attention_call forward;
    host_tensor host_dout;
    expected_gradients expected;
    device_tensor o, lse, dout, dq, dk, dv, dsinks;
    attention_arguments arguments = with_results(forward.arguments());
    attention_gradients gradients{dout.view(), dq.view(), dk.view(), dv.view(),
                                  forward.host.size.sinks ? dsinks.view() : tensor{}};
    backward_starter starter = [](const auto&... all) { return attention_backward(all...); };

    explicit backward_call(const attention_inputs& inputs, const backward_layouts& layouts = {},
                           const reference_slope& slope = {})
        : forward(inputs, layouts.forward),
          host_dout(normal_tensor(inputs.size.type, inputs.size.o_extents(), 77)),
          expected(backward_reference(inputs, host_dout, slope)),
          o(expected.o, layouts.forward.o),
          lse(expected.lse, layouts.forward.lse),
          dout(host_dout, layouts.dout),
          dq(inputs.size.type, inputs.size.q_extents(), layouts.dq),
          dk(inputs.size.type, inputs.size.k_extents(), layouts.dk),
          dv(inputs.size.type, inputs.size.v_extents(), layouts.dv),
          dsinks(dtype::fp32, {inputs.size.heads}, layouts.forward.tables),
          workspace_(workspace_bytes()) {}

    /// The workspace is as large as the call asks for, and holds NaN or what an earlier call left.
    call_options with_workspace(call_options options = {}) const {
        options.workspace = workspace_.data(), options.workspace_bytes = workspace_.size();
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
        all.insert(all.end(), {&o, &lse, &dout});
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

private:
    attention_arguments with_results(attention_arguments all) const {
        all.o = o.view(), all.lse = lse.view();
        return all;
    }

    device_buffer<unsigned char> workspace_;
};

}  // namespace kittens::test

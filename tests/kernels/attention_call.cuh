// An attention call's tensors on the device.
#pragma once

#include <kernels/attn/attention.cuh>
#include <tests/kernels/call.cuh>
#include <tests/reference/attention.cuh>

namespace kittens::test {

inline constexpr int head_dims[] = {64, 128, 256};

inline std::ostream& operator<<(std::ostream& stream, const attention_case& size) {
    return stream << (size.type == dtype::fp16 ? "fp16" : "bf16") << (size.causal ? " causal" : " full") << ", B "
                  << size.batch << ", Sq " << size.queries << ", Sk " << size.keys << ", H " << size.heads << ", Hk "
                  << size.kv_heads << ", D " << size.dim;
}

struct attention_layouts {
    layout q = {}, k = {}, v = {}, o = {}, lse = {};
};

struct attention_call final : kernel_call {
    attention_inputs host;
    device_tensor q, k, v, o, lse;

    explicit attention_call(attention_inputs given, const attention_layouts& layouts = {})
        : host(std::move(given)),
          q(host.q, layouts.q),
          k(host.k, layouts.k),
          v(host.v, layouts.v),
          o(host.size.type, host.size.q_extents(), layouts.o),
          lse(dtype::fp32, host.size.lse_extents(), layouts.lse) {}

    attention_arguments arguments() const {
        attention_arguments result;
        result.q = q.view();
        result.k = k.view();
        result.v = v.view();
        result.o = o.view();
        result.lse = lse.view();
        result.causal = host.size.causal;
        result.scale = host.scale;
        return result;
    }

    status start(const call_options& options) const override { return attention(arguments(), options); }
    std::vector<device_tensor*> inputs() override { return {&q, &k, &v}; }
    std::vector<device_tensor*> outputs() override { return {&o, &lse}; }

    testing::AssertionResult is_right() const override {
        const host_tensor sums = lse.download();
        return agrees(compare_attention(host, o.download(), &sums)) << " in " << host.size;
    }
};

}  // namespace kittens::test

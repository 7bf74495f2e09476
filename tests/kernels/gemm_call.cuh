// A GEMM's tensors on the device.
#pragma once

#include <kittens/kernels/gemm/gemm.cuh>
#include <tests/kernels/call.cuh>
#include <tests/reference/gemm.cuh>

namespace kittens::test {

/// By default, rows of A and B are padded as TMA needs, and A's scales have their fast layout.
struct gemm_layouts {
    layout a = {.row_multiple = 16}, b = {.row_multiple = 16}, d = {};
    layout a_scale = {.order = {1, 0}, .row_multiple = 4}, b_scale = {};
};

struct gemm_call final : kernel_call {
    gemm_inputs host;
    device_tensor a, b, d, a_scale, b_scale;

    explicit gemm_call(gemm_inputs given, const gemm_layouts& layouts = {})
        : host(std::move(given)),
          a(host.a.data, layouts.a),
          b(host.b.data, layouts.b),
          d(dtype::bf16, {host.a.rows(), host.b.rows()}, layouts.d),
          a_scale(host.a.scales, layouts.a_scale),
          b_scale(host.b.scales, layouts.b_scale) {}

    gemm_arguments arguments() const {
        gemm_arguments result;
        result.a = a.view();
        result.b = b.view();
        result.d = d.view();
        result.a_scale = a_scale.view();
        result.b_scale = b_scale.view();
        return result;
    }

    status start(const call_options& options) const override { return gemm(arguments(), options); }
    std::vector<device_tensor*> inputs() override { return {&a, &b, &a_scale, &b_scale}; }
    std::vector<device_tensor*> outputs() override { return {&d}; }

    testing::AssertionResult is_right() const override {
        return agrees(compare_gemm(host, d.download()))
               << " in " << host.a.rows() << " x " << host.b.rows() << " x " << host.a.cols();
    }
};

}  // namespace kittens::test

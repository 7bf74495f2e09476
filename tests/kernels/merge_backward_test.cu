#include <kittens/kernels/attn/backward.cuh>
#include <tests/kernels/merge_call.cuh>

namespace kittens::test {
namespace {

using MergeBackward = device_test;

struct merge_backward_call final : kernel_call {
    merge_inputs host;
    host_tensor host_dout, host_dlse;
    device_tensor o_parts, lse_parts, dout, dlse, dout_parts, dlse_parts;
    merge_attention_backward_arguments arguments{o_parts.view(),    lse_parts.view(),  dout.view(),
                                                 dout_parts.view(), dlse_parts.view(), dlse.view()};

    static shape one_part(const host_tensor& parts) { return {parts.extents.begin() + 1, parts.extents.end()}; }

    merge_backward_call(merge_inputs given, dtype dout_type, int padding = 0)
        : host(std::move(given)),
          host_dout(normal_tensor(dout_type, one_part(host.o_parts), 5)),
          host_dlse(normal_tensor(dtype::fp32, one_part(host.lse_parts), 6)),
          o_parts(host.o_parts, {.padding = 8 * padding}),
          lse_parts(host.lse_parts, {.padding = padding}),
          dout(host_dout, {.spare = padding}),
          dlse(host_dlse, {.spare = 2 * padding}),
          dout_parts(host.o_parts.type, host.o_parts.extents, {.padding = 16 * padding}),
          dlse_parts(dtype::fp32, host.lse_parts.extents, {.padding = 3 * padding}) {}

    status start(const call_options& options) const override { return merge_attention_backward(arguments, options); }
    std::vector<device_tensor*> inputs() override { return {&o_parts, &lse_parts, &dout, &dlse}; }
    std::vector<device_tensor*> outputs() override { return {&dout_parts, &dlse_parts}; }

    /// FP32 and the fast functions lose under 2^-16 of each term.
    testing::AssertionResult is_right() const override {
        const host_tensor of_o = dout_parts.download(), of_lse = dlse_parts.download();
        const int64_t parts = of_o.extents[0], dim = of_o.extents.back(), rows = std::ssize(host_dlse.values);
        const int64_t tokens = of_lse.extents.back(), heads = of_lse.extents.end()[-2];
        comparison result;
        for (int64_t row = 0; row < rows; ++row) {
            const int64_t in_lse = (row / heads / tokens * heads + row % heads) * tokens + row / heads % tokens;
            const float* const gradient = &host_dout.values[row * dim];
            const double through_lse = arguments.dlse.given() ? host_dlse.values[in_lse] : 0;
            std::vector<double> weights(parts), dots(parts);
            double total = 0, mean = 0, size = std::abs(through_lse);
            for (int64_t part = 0; part < parts; ++part) {
                const float lse = host.lse_parts.at({part})[in_lse], *const output =
                                                                         host.o_parts.at({part}) + row * dim;
                if (std::isinf(lse)) continue;
                total += weights[part] = std::exp(double{lse});
                mean += weights[part] * (dots[part] = dot(gradient, output, dim));
                size += std::sqrt(dot(gradient, gradient, dim) * dot(output, output, dim));
            }
            for (int64_t part = 0; part < parts; ++part) {
                const double weight = total == 0 ? 0 : weights[part] / total;
                const double slope = weight == 0 ? 0 : weight * (dots[part] - mean / total + through_lse);
                result.add("dlse_parts", {part, in_lse}, of_lse.at({part})[in_lse], {slope, 0x1p-16 * weight * size});
                for (int64_t col = 0; col < dim; ++col) {
                    const double wanted = weight * gradient[col], tiny = of_o.type == dtype::fp16 ? 0x1p-25 : 0;
                    result.add("dout_parts", {part, row, col}, of_o.at({part})[row * dim + col],
                               {wanted, (unit_roundoff(of_o.type) + 0x1p-16) * std::abs(wanted) + tiny});
                }
            }
        }
        return agrees(result);
    }
};

TEST_F(MergeBackward, EveryTypeAndStride) {
    for (const dtype parts : {dtype::fp32, dtype::bf16, dtype::fp16}) {
        for (const dtype gradient : {dtype::fp32, dtype::bf16, dtype::fp16}) {
            merge_backward_call call(normal_parts(parts, {3, 2, 7, 3, 40}), gradient, parts == gradient ? 1 : 0);
            EXPECT_TRUE(call.runs_right());
        }
    }
}

TEST_F(MergeBackward, PackedTokensWithoutDlse) {
    for (const int64_t tokens : {0, 1, 300}) {
        merge_backward_call call(normal_parts(dtype::fp32, {tokens == 1 ? 1 : 2, tokens, 2, 4}), dtype::fp32);
        call.arguments.dlse = {};
        EXPECT_TRUE(call.runs_right({.max_sms = 2}));
    }
}

TEST_F(MergeBackward, EmptyPartsGetZeros) {
    merge_inputs inputs = normal_parts(dtype::bf16, {3, 1, 4, 1, 64});
    for (const auto [part, token] : {position{0, 0}, {1, 1}, {0, 2}, {1, 2}, {2, 2}}) {
        *inputs.lse_parts.at({part, 0, 0, token}) = part == 1 ? INFINITY : -INFINITY;
        std::fill_n(inputs.o_parts.at({part, 0, token}), 64, NAN);
    }
    EXPECT_TRUE(merge_backward_call(inputs, dtype::bf16).runs_right());
}

TEST_F(MergeBackward, RefusesByName) {
    merge_backward_call call(normal_parts(dtype::bf16, {2, 1, 5, 3, 16}), dtype::bf16);
    using given = merge_attention_backward_arguments;
    const auto refuses = [&](std::string_view text, void (*spoil)(given&)) {
        given arguments = call.arguments;
        spoil(arguments);
        return call.was_refused(merge_attention_backward(arguments), text);
    };
    EXPECT_TRUE(refuses("o_parts: the type is e4m3", [](given& all) { all.o_parts.type = dtype::e4m3; }));
    EXPECT_TRUE(refuses("o_parts: P is 0", [](given& all) { all.o_parts.extents[0] = 0; }));
    EXPECT_TRUE(refuses("o_parts: Dv is 6", [](given& all) { all.o_parts.extents[4] = 6; }));
    EXPECT_TRUE(refuses("lse_parts: H is 2; it must be 3", [](given& all) { all.lse_parts.extents[2] = 2; }));
    EXPECT_TRUE(refuses("dout: the type is not given", [](given& all) { all.dout = {}; }));
    EXPECT_TRUE(refuses("dout: the length is 4; it must be 5", [](given& all) { all.dout.extents[1] = 4; }));
    EXPECT_TRUE(refuses("dlse: the rank is 4; it must be 3", [](given& all) { all.dlse = all.lse_parts; }));
    EXPECT_TRUE(refuses("dout_parts: the type is fp16", [](given& all) { all.dout_parts.type = dtype::fp16; }));
    EXPECT_TRUE(refuses("dlse_parts: axis 0 has stride 0", [](given& all) { all.dlse_parts.strides[0] = 0; }));
}

}  // namespace
}  // namespace kittens::test

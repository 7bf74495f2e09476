// 4-bit weights on the host and the device, and any member of the GEMM family with them as its b.
#pragma once

#include <tests/kernels/gemm_variant_call.cuh>

namespace kittens::test {

struct weight_case {
    weight_format format = weight_format::int4;
    /// 0 means all of K.
    int span = format == weight_format::int4 ? 128 : 32;
    bool has_zero = false;
};

inline constexpr weight_case mxfp4_case{weight_format::mxfp4};

/// What `pack_weights` takes. For MXFP4, `scale` holds the bytes' values.
struct host_weights {
    weight_case kind;
    host_tensor codes, scale, zero;

    /// Every weight is a small multiple of 1/16, and INT4's scales have either sign.
    host_weights(weight_case given, dtype type, shape extents, uint64_t seed) : kind(given) {
        if (kind.span == 0) kind.span = std::max(static_cast<int>(extents.back()), 1);
        codes = integer_tensor(dtype::uint8, extents, seed, 0, 15);
        extents.back() /= kind.span;
        if (kind.has_zero) zero = integer_tensor(dtype::uint8, extents, seed + 1, 0, 16);
        scale = is_int4() ? integer_tensor(type, extents, seed + 2, -4, 4)
                          : integer_tensor(dtype::uint8, extents, seed + 2, 124, 128);
        for (float& value : scale.values) value /= is_int4() ? 16 : 1;
    }

    bool is_int4() const { return kind.format == weight_format::int4; }

    /// INT4's weights are rounded to `type`, as the kernel's are.
    __attribute__((no_sanitize("thread"))) host_tensor values(dtype type) const {
        constexpr float magnitudes[] = {0, 0.5f, 1, 1.5f, 2, 3, 4, 6};
        host_tensor result(type, codes.extents);
        for (size_t span = 0; span < scale.values.size(); ++span) {
            float of_code[16];
            for (int code = 0; code < 16; ++code) {
                const float shifted = static_cast<float>(code) - (kind.has_zero ? zero.values[span] : 8);
                of_code[code] = is_int4() ? rounded(type, shifted * scale.values[span])
                                          : std::ldexp(code < 8 ? magnitudes[code] : -magnitudes[code - 8],
                                                       static_cast<int>(scale.values[span]) - 127);
            }
            const float* const from = &codes.values[span * kind.span];
            float* const to = &result.values[span * kind.span];
            for (int k = 0; k < kind.span; ++k) to[k] = of_code[static_cast<int>(from[k])];
        }
        return result;
    }
};

/// The arguments of `pack_weights`, and room for its result.
class device_weights {
public:
    explicit device_weights(const host_weights& host)
        : arguments_{add(host.codes), add(host.scale), add(host.zero), host.kind.format},
          stored_(dtype::e4m3, {bytes_for(arguments_)}),
          packed_{storage().data(), storage().size()} {}

    const pack_arguments& arguments() const { return arguments_; }
    const packed_weights& packed() const { return packed_; }
    device_buffer<unsigned char>& storage() { return stored_.storage(); }
    device_tensor& stored() { return stored_; }
    status pack(const call_options& options = {}) { return pack_weights(arguments_, packed_, options); }

private:
    static int64_t bytes_for(const pack_arguments& arguments) {
        size_t bytes = 0;
        EXPECT_TRUE(succeeded(packed_weights_bytes(arguments, bytes)));
        return static_cast<int64_t>(bytes);
    }

    tensor add(const host_tensor& from) {
        if (from.type == dtype::none) return {};
        const std::vector<unsigned char> bytes =
            from.type == dtype::uint8 ? std::vector<unsigned char>(from.values.begin(), from.values.end())
                                      : encoded(from);
        return packed_tensor(inputs_.emplace_back(bytes).data(), from.type, from.extents);
    }

    std::vector<device_buffer<unsigned char>> inputs_;
    pack_arguments arguments_;
    device_tensor stored_;
    packed_weights packed_;
};

/// The variant's sums stay exact, so its reference serves.
class four_bit_call final : public kernel_call {
public:
    explicit four_bit_call(const gemm_variant& variant, weight_case kind = {})
        : four_bit_call(variant_inputs(variant), kind) {}
    four_bit_call(const variant_inputs& inputs, weight_case kind)
        : four_bit_call(inputs, host_weights(kind, inputs.variant.a, inputs.b.extents, inputs.variant.seed)) {}

    four_bit_call(variant_inputs inputs, const host_weights& host)
        : weights(host), plain((inputs.b = host.values(inputs.variant.a), std::move(inputs))) {
        EXPECT_TRUE(completed(weights.pack()));
    }

    gemm_arguments arguments() const {
        gemm_arguments result = plain.arguments();
        result.b = {}, result.packed_b = weights.packed();
        return result;
    }

    status start(const call_options& options) const override { return gemm(arguments(), options); }
    testing::AssertionResult is_right() const override {
        const packed_header& header = weights.packed().header;
        return plain.is_right() << ", format " << static_cast<int>(header.format) << ", span " << header.scale_span
                                << ", zero " << header.has_zero;
    }
    std::vector<device_tensor*> inputs() override {
        std::vector<device_tensor*> all = plain.inputs();
        all[1] = &weights.stored();  // in place of b
        return all;
    }
    std::vector<device_tensor*> outputs() override { return plain.outputs(); }

    /// With the workspace that it asks for.
    testing::AssertionResult runs_right_at_its_best(int max_sms = 0) {
        size_t bytes = 0;
        const status asked = gemm_workspace(arguments(), bytes, {.max_sms = max_sms});
        return ends_right(asked.ok() ? start(plain.with_workspace({.max_sms = max_sms}, bytes)) : asked);
    }

    device_weights weights;
    /// The same call with the weights widened.
    variant_call plain;
};

}  // namespace kittens::test

// The tensors of any member of the GEMM family on the device.
#pragma once

#include <tests/kernels/call.cuh>
#include <tests/kernels/gemm_variant_reference.cuh>

namespace kittens::test {

class variant_call final : public kernel_call {
public:
    explicit variant_call(const gemm_variant& variant) : variant_call(variant_inputs(variant)) {}

    explicit variant_call(variant_inputs given) : host_(std::move(given)) {
        const gemm_variant& v = host_.variant;
        const layout operand{.row_multiple = 16, .padding = v.padding}, scale{.row_multiple = 4};
        arguments_.a = add_input(host_.a, operand, v.a_transposed);
        arguments_.b = add_input(host_.b, operand, v.b_transposed);
        arguments_.a_scale = add_input(host_.a_scale, scale, !v.row_major_scales);
        arguments_.b_scale = add_input(host_.b_scale, {}, v.row_major_scales);
        arguments_.bias = add_input(host_.bias, {}, false);
        arguments_.residual = add_input(host_.residual, v.d_layout, v.transposed_d);
        arguments_.fast_accum = v.fast_accum;
        arguments_.accumulate = v.accumulate;
        arguments_.activation = v.function;
        if (v.groups > grouped_by::batch) add_table();

        shape extents = host_.d_extents();
        const layout place = oriented(v.d_layout, extents, v.transposed_d);
        arguments_.d =
            (v.accumulate ? outputs_.emplace_back(host_.old_d, place) : outputs_.emplace_back(v.d, extents, place))
                .view();
        if (v.d != dtype::e4m3) return;
        extents.back() = ceil_div(extents.back(), 128);
        arguments_.d_scale =
            outputs_.emplace_back(dtype::fp32, extents, oriented(scale, extents, !v.row_major_scales)).view();
    }

    const gemm_arguments& arguments() const { return arguments_; }
    status start(const call_options& options) const override { return gemm(arguments_, options); }
    std::vector<device_tensor*> inputs() override { return pointers_to(inputs_); }
    std::vector<device_tensor*> outputs() override { return pointers_to(outputs_); }

    testing::AssertionResult is_right() const override {
        const host_tensor d_scale = outputs_.size() > 1 ? outputs_[1].download() : host_tensor{};
        return agrees(compare_variant(host_, outputs_[0].download(), d_scale)) << " in " << host_.variant;
    }

    /// Takes another call's inputs and group sizes into its own memory, and clears the outputs. The shapes must match.
    void refill_from(variant_call& other) {
        host_ = other.host_;
        for (size_t index = 0; index < inputs_.size(); ++index) {
            inputs_[index].storage().upload(other.inputs_[index].storage().download());
        }
        clear_outputs();
    }

private:
    static layout oriented(layout place, const shape& extents, bool transposed) {
        if (transposed && extents.size() > 1)
            place.order = extents.size() == 2 ? std::vector{1, 0} : std::vector{0, 2, 1};
        return place;
    }

    static std::vector<device_tensor*> pointers_to(std::vector<device_tensor>& tensors) {
        std::vector<device_tensor*> pointers;
        pointers.reserve(tensors.size());
        for (device_tensor& each : tensors) pointers.push_back(&each);
        return pointers;
    }

    tensor add_input(const host_tensor& values, const layout& place, bool transposed) {
        if (values.type == dtype::none) return {};
        return inputs_.emplace_back(values, oriented(place, values.extents, transposed)).view();
    }

    void add_table() {
        const auto* bytes = reinterpret_cast<const unsigned char*>(host_.table.data());
        device_tensor& table = inputs_.emplace_back(dtype::int32, shape{std::ssize(host_.table)});
        table.storage().upload({bytes, bytes + sizeof(int) * host_.table.size()});
        const grouped_by groups = host_.variant.groups;
        if (groups == grouped_by::m_indices) arguments_.groups.m_indices = table.view();
        if (groups == grouped_by::masked_m) arguments_.groups.masked_m = table.view();
        if (groups == grouped_by::offsets) arguments_.groups.offsets = table.view();
        if (groups == grouped_by::k_offsets) arguments_.groups.k_offsets = table.view();
    }

    variant_inputs host_;
    gemm_arguments arguments_;
    std::vector<device_tensor> inputs_, outputs_;
};

inline testing::AssertionResult gives_right_result(const gemm_variant& variant, int max_sms = 0) {
    const variant_call call(variant);
    return call.ends_right(call.start({.max_sms = max_sms})) << " (max_sms " << max_sms << ")";
}

}  // namespace kittens::test

// The tensors of any member of the GEMM family on the device.
#pragma once

#include <tests/kernels/call.cuh>
#include <tests/kernels/gemm_variant_reference.cuh>

#include <numeric>
#include <random>

namespace kittens::test {

class variant_call final : public kernel_call {
public:
    explicit variant_call(const gemm_variant& variant) : variant_call(variant_inputs(variant)) {}

    explicit variant_call(variant_inputs given) : host_(std::move(given)) {
        const gemm_variant& v = host_.variant;
        const layout operand{.row_multiple = 16, .padding = v.padding}, scale{.row_multiple = 4};
        shuffle_rows();
        const bool has_scale_rows = host_.a_scale.extents.size() == 2;
        arguments_.a = add_input(v.gathers ? spread(host_.a) : host_.a, operand, v.a_transposed);
        arguments_.b = add_input(host_.b, operand, v.b_transposed);
        arguments_.a_scale =
            add_input(v.gathers && has_scale_rows ? spread(host_.a_scale) : host_.a_scale, scale, !v.row_major_scales);
        arguments_.b_scale = add_input(host_.b_scale, {}, v.row_major_scales);
        arguments_.bias = add_input(host_.bias, {}, false);
        arguments_.residual = add_input(host_.residual, v.d_layout, v.transposed_d);
        arguments_.fast_accum = v.fast_accum;
        arguments_.accumulate = v.accumulate;
        arguments_.activation = v.function;
        arguments_.gate_then_up = v.gate_then_up, arguments_.constant_b = v.constant_b,
        arguments_.min_amax = v.min_amax;
        if (v.weighs) arguments_.row_weights = add_input(host_.row_weights, {}, false);
        if (v.gathers) arguments_.a_rows = add_ints(live_places());
        if (v.scatters) arguments_.d_rows = add_ints(live_places());
        if (v.groups > grouped_by::batch) add_table();

        shape extents = host_.d_extents();
        if (v.scatters) extents[0] = std::ssize(places_);
        const layout place = oriented(v.d_layout, extents, v.transposed_d);
        arguments_.d = (v.accumulate ? outputs_.emplace_back(v.scatters ? spread(host_.old_d) : host_.old_d, place)
                                     : outputs_.emplace_back(v.d, extents, place))
                           .view();
        if (v.d != dtype::e4m3) return;
        extents.back() = ceil_div(extents.back(), 128);
        arguments_.d_scale =
            outputs_.emplace_back(dtype::fp32, extents, oriented(scale, extents, !v.row_major_scales)).view();
    }

    const gemm_arguments& arguments() const { return arguments_; }
    status start(const call_options& options) const override { return gemm(arguments_, options); }
    /// Gives the call a workspace full of NaN, which lasts until the next.
    call_options with_workspace(call_options options, size_t bytes) {
        workspace_.emplace(bytes);
        options.workspace = workspace_->data(), options.workspace_bytes = bytes;
        return options;
    }
    std::vector<device_tensor*> inputs() override { return pointers_to(inputs_); }
    std::vector<device_tensor*> outputs() override { return pointers_to(outputs_); }

    testing::AssertionResult is_right() const override {
        const host_tensor d_scale = outputs_.size() > 1 ? outputs_[1].download() : host_tensor{};
        host_tensor d = outputs_[0].download();
        if (host_.variant.scatters && !collect_rows(d)) {
            return testing::AssertionFailure() << "a spare row was written in " << host_.variant;
        }
        return agrees(compare_variant(host_, d, d_scale)) << " in " << host_.variant;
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

    /// Row i of a gathered or scattered matrix lies at places_[i]. The last three places are spare.
    void shuffle_rows() {
        places_.resize(host_.variant.m + 3);
        std::iota(places_.begin(), places_.end(), 0);
        std::shuffle(places_.begin(), places_.end(), std::minstd_rand(host_.variant.seed));
    }

    std::vector<int> live_places() const {
        std::vector<int> live(host_.variant.m);
        for (int row = 0; row < host_.variant.m; ++row) live[row] = host_.group_at(0, row) < 0 ? -1 : places_[row];
        return live;
    }

    host_tensor spread(const host_tensor& rows) const {
        host_tensor result(rows.type, {std::ssize(places_), rows.extents[1]});
        std::ranges::fill(result.values, NAN);
        for (int row = 0; row < host_.variant.m; ++row)
            std::copy_n(rows.at({row}), rows.extents[1], result.at({places_[row]}));
        return result;
    }

    /// Undoes `spread`, and says whether the spare rows are still NaN.
    bool collect_rows(host_tensor& d) const {
        const host_tensor scattered = d;
        const int64_t cols = d.extents[1];
        for (int row = 0; row < std::ssize(places_); ++row)
            std::copy_n(scattered.at({places_[row]}), cols, d.at({row}));
        return std::all_of(d.values.end() - 3 * cols, d.values.end(), [](float value) { return std::isnan(value); });
    }

    tensor add_ints(const std::vector<int>& values) {
        const auto* bytes = reinterpret_cast<const unsigned char*>(values.data());
        device_tensor& table = inputs_.emplace_back(dtype::int32, shape{std::ssize(values)});
        table.storage().upload({bytes, bytes + sizeof(int) * values.size()});
        return table.view();
    }

    void add_table() {
        const tensor table = add_ints(host_.table);
        const grouped_by groups = host_.variant.groups;
        if (groups == grouped_by::m_indices) arguments_.groups.m_indices = table;
        if (groups == grouped_by::masked_m) arguments_.groups.masked_m = table;
        if (groups == grouped_by::offsets) arguments_.groups.offsets = table;
        if (groups == grouped_by::k_offsets) arguments_.groups.k_offsets = table;
    }

    variant_inputs host_;
    gemm_arguments arguments_;
    std::vector<device_tensor> inputs_, outputs_;
    std::vector<int> places_;
    std::optional<device_buffer<unsigned char>> workspace_;
};

inline testing::AssertionResult gives_right_result(const gemm_variant& variant, int max_sms = 0) {
    variant_call call(variant);
    size_t bytes = 0;
    status started = gemm_workspace(call.arguments(), bytes, {.max_sms = max_sms});
    if (started.ok()) started = call.start(call.with_workspace({.max_sms = max_sms}, bytes));
    return call.ends_right(started) << " (max_sms " << max_sms << ")";
}

}  // namespace kittens::test

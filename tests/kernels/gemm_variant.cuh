// Any member of the GEMM family, and inputs for it whose sums are exact on any hardware.
#pragma once

#include <kittens/kernels/gemm/gemm.cuh>
#include <tests/kernels/device_tensor.cuh>

namespace kittens::test {

enum class scaled_by { nothing, tensor, row_and_column, block, fine };
enum class grouped_by { nothing, batch, m_indices, masked_m, offsets, k_offsets };
enum class bias_for { none, all_groups, each_group };

struct gemm_variant {
    /// M and K grow to hold the groups. What no group covers is NaN.
    int m = 0, n = 0, k = 0;
    dtype a = dtype::e4m3, b = a, d = dtype::bf16;
    /// 16-bit inputs ignore it.
    scaled_by scales = scaled_by::block;
    bool fast_accum = false, accumulate = false, a_transposed = false, b_transposed = false;
    grouped_by groups = grouped_by::nothing;
    /// Each group's rows, or its share of K. A batch only counts them.
    std::vector<int> sizes = {};
    /// The rows, or elements of K, before the first group.
    int lead = 0;
    bias_for bias = bias_for::none;
    activation function = activation::none;
    bool residual = false;
    /// The layout of d and the residual; `transposed_d` sets the order.
    layout d_layout = {.row_multiple = 16};
    bool transposed_d = false, row_major_scales = false;
    /// After each row of a and b: a multiple of 16.
    int padding = 0;
    uint64_t seed = 1;
    /// `none` means d's, or fp32 beside an FP8 d.
    dtype bias_type = dtype::none;
    bool gate_then_up = false;
    /// The rows of a, and of d, lie in another order among spare ones.
    bool gathers = false, scatters = false;
    bool weighs = false, constant_b = false;
    float min_amax = 1e-4f;

    int group_count() const { return groups == grouped_by::nothing ? 1 : static_cast<int>(sizes.size()); }
    int result_cols() const { return function == activation::swiglu ? n / 2 : n; }
    /// The row of b that holds a result's gate, or its up.
    int paired_row(int col, bool of_up) const {
        const int run = gate_then_up ? n / 2 : 128, before = col / run * run;
        return before + col + (of_up ? std::min(run, n / 2 - before) : 0);
    }
    bool stacks_a() const { return groups == grouped_by::batch || groups == grouped_by::masked_m; }
    bool stacks_b() const { return groups != grouped_by::nothing && groups != grouped_by::k_offsets; }
    bool stacks_d() const { return stacks_a() || groups == grouped_by::k_offsets; }
};

inline std::ostream& operator<<(std::ostream& out, const gemm_variant& v) {
    const auto number = [](auto value) { return static_cast<int>(value); };
    out << v.m << " x " << v.n << " x " << v.k << ", types " << number(v.a) << number(v.b) << number(v.d);
    out << ", scales " << number(v.scales) << ", fast " << v.fast_accum << ", accumulate " << v.accumulate;
    out << ", transposed " << v.a_transposed << v.b_transposed << v.transposed_d << ", bias " << number(v.bias);
    out << ", activation " << number(v.function) << ", residual " << v.residual << ", groups " << number(v.groups);
    for (size_t group = 0; group < std::min<size_t>(v.sizes.size(), 8); ++group) out << ' ' << v.sizes[group];
    out << ", bias type " << number(v.bias_type) << ", gate then up " << v.gate_then_up << ", row tables " << v.gathers;
    return out << v.scatters << v.weighs << ", constant b " << v.constant_b << ", seed " << v.seed;
}

/// The part of the rows and of K that is one group's.
struct group_span {
    int first_row, end_row, first_k, end_k;
};

/// Element `row` of a matrix, or of one of a stack of them.
template <class Tensor>
auto* row_of(Tensor& values, int64_t group, int64_t row) {
    return values.extents.size() == 3 ? values.at({group, row}) : values.at({row});
}

/// Every factor is a small integer times a power of two. The tensor cores' 13 bits hold a sum up to 8191, which is
/// over ten deviations for a K of 30,000.
struct variant_inputs {
    gemm_variant variant;
    std::vector<group_span> spans;
    std::vector<int> table;
    host_tensor a, b, a_scale, b_scale, bias, residual, old_d, row_weights;

    explicit variant_inputs(gemm_variant given) : variant(std::move(given)) {
        place_groups();
        const gemm_variant& v = variant;
        a = draw(v.a, stacked(v.stacks_a(), v.m, v.k), -3, 3, 0x1p-4f);  // keeps activations near their bend
        b = draw(v.b, stacked(v.stacks_b(), v.n, v.k), -3, 3, 1);
        if (size_of(v.a) == 1 && v.scales != scaled_by::nothing) draw_scales();
        if (v.bias != bias_for::none) {
            const dtype usual = v.d == dtype::e4m3 ? dtype::fp32 : v.d;
            bias = draw(v.bias_type == dtype::none ? usual : v.bias_type,
                        v.bias == bias_for::each_group ? shape{v.group_count(), v.n} : shape{v.n}, -8, 8, 0.25f);
        }
        if (v.residual) residual = draw(v.d, d_extents(), -8, 8, 0.5f);
        if (v.weighs) row_weights = draw(dtype::fp32, {v.m}, -2, 2, 0.5f);
        if (v.accumulate) old_d = draw(v.d, d_extents(), -8, 8, 1);
        if (v.groups == grouped_by::k_offsets) {
            spoil_unused_k();
        } else {
            spoil_unused_rows();
        }
    }

    /// With normal values, whose sums depend on their order. The reference's bounds do not hold for them.
    variant_inputs& made_inexact() {
        for (host_tensor* values : {&a, &b, &a_scale, &b_scale}) {
            if (values->type != dtype::none)
                *values = normal_tensor(values->type, values->extents, 8 * variant.seed + draws_++);
        }
        return *this;
    }

    shape stacked(bool stack, int64_t rows, int64_t cols) const {
        return stack ? shape{variant.group_count(), rows, cols} : shape{rows, cols};
    }
    shape d_extents() const { return stacked(variant.stacks_d(), variant.m, variant.result_cols()); }
    bool scales_follow_k() const { return a_scale.type != dtype::none && variant.scales >= scaled_by::block; }

    /// The group of a row in one matrix of d, or -1.
    int group_at(int matrix, int row) const {
        const auto holds = [&](const group_span& span) { return row >= span.first_row && row < span.end_row; };
        if (variant.stacks_d()) return holds(spans[matrix]) ? matrix : -1;
        const auto found = std::find_if(spans.begin(), spans.end(), holds);
        return found == spans.end() ? -1 : static_cast<int>(found - spans.begin());
    }

private:
    void place_groups() {
        gemm_variant& v = variant;
        std::vector<int> starts;
        int end = v.lead;
        for (const int size : v.sizes) {
            starts.push_back(v.groups == grouped_by::m_indices ? round_up(end, 128) : end);
            end = starts.back() + size;
        }
        if (v.groups == grouped_by::k_offsets) v.k = std::max(v.k, end);
        if (v.groups == grouped_by::m_indices || v.groups == grouped_by::offsets) v.m = std::max(v.m, end);
        spans.assign(v.group_count(), {0, v.m, 0, v.k});
        if (v.groups == grouped_by::nothing || v.groups == grouped_by::batch) return;

        for (size_t group = 0; group < spans.size(); ++group) {
            const int first = v.groups == grouped_by::masked_m ? 0 : starts[group], last = first + v.sizes[group];
            spans[group] =
                v.groups == grouped_by::k_offsets ? group_span{0, v.m, first, last} : group_span{first, last, 0, v.k};
        }
        if (v.groups == grouped_by::m_indices) {
            for (int row = 0; row < v.m; ++row) table.push_back(group_at(0, row));
        } else if (v.groups == grouped_by::masked_m) {
            table = v.sizes;
        } else {
            table = starts;
            table.push_back(end);
        }
    }

    host_tensor draw(dtype type, shape extents, int low, int high, float unit) {
        host_tensor result = integer_tensor(type, std::move(extents), 8 * variant.seed + draws_++, low, high);
        for (float& value : result.values) value *= unit;
        return result;
    }

    void draw_scales() {
        const gemm_variant& v = variant;
        const int steps = v.scales >= scaled_by::block ? ceil_div(v.k, 128) : 1;
        const int b_rows = v.scales == scaled_by::block ? ceil_div(v.n, 128) : v.n;
        const bool single = v.scales == scaled_by::tensor;
        a_scale = draw(dtype::fp32, single ? shape{1} : stacked(v.stacks_a(), v.m, steps), 1, 7, 0.125f);
        b_scale = draw(dtype::fp32, single ? shape{1} : stacked(v.stacks_b(), b_rows, steps), 1, 7, 0.125f);
    }

    void spoil_unused_rows() {
        for (int matrix = 0; matrix < (variant.stacks_a() ? variant.group_count() : 1); ++matrix) {
            for (int row = 0; row < variant.m; ++row) {
                if (group_at(matrix, row) >= 0) continue;
                std::fill_n(row_of(a, matrix, row), variant.k, NAN);
                if (a_scale.extents.size() > 1) std::fill_n(row_of(a_scale, matrix, row), a_scale.extents.back(), NAN);
            }
        }
    }

    void spoil_unused_k() {
        const auto spoil = [&](host_tensor& values, int step) {
            for (size_t index = 0; index < values.values.size(); ++index) {
                const int64_t at = static_cast<int64_t>(index) % values.extents[1] * step;
                if (at < table.front() || at >= table.back()) values.values[index] = NAN;
            }
        };
        for (host_tensor* operand : {&a, &b}) spoil(*operand, 1);
        if (!scales_follow_k()) return;
        for (host_tensor* scale : {&a_scale, &b_scale}) spoil(*scale, 128);
    }

    int draws_ = 0;
};

}  // namespace kittens::test

// A call that merges attention's results, with its tensors on the device and its reference.
#pragma once

#include <kittens/kernels/attn/attention.cuh>
#include <tests/kernels/call.cuh>

namespace kittens::test {

struct merge_inputs {
    host_tensor o_parts, lse_parts;
};

/// `extents` are those of `o_parts`.
inline merge_inputs normal_parts(dtype type, const shape& extents, uint64_t seed = 1) {
    shape lse_extents(extents.begin(), extents.end() - 1);
    std::swap(lse_extents.end()[-2], lse_extents.back());
    return {normal_tensor(type, extents, 2 * seed), normal_tensor(dtype::fp32, lse_extents, 2 * seed + 1, 5, 2)};
}

struct merge_layouts {
    layout o_parts = {}, lse_parts = {}, o = {}, lse = {};
};

struct merge_call final : kernel_call {
    merge_inputs host;
    device_tensor o_parts, lse_parts, o, lse;

    merge_call(merge_inputs given, dtype o_type, const merge_layouts& layouts = {})
        : host(std::move(given)),
          o_parts(host.o_parts, layouts.o_parts),
          lse_parts(host.lse_parts, layouts.lse_parts),
          o(o_type, {host.o_parts.extents.begin() + 1, host.o_parts.extents.end()}, layouts.o),
          lse(dtype::fp32, {host.lse_parts.extents.begin() + 1, host.lse_parts.extents.end()}, layouts.lse) {}

    merge_attention_arguments arguments() const { return {o_parts.view(), lse_parts.view(), o.view(), lse.view()}; }
    status start(const call_options& options) const override { return merge_attention(arguments(), options); }
    std::vector<device_tensor*> inputs() override { return {&o_parts, &lse_parts}; }
    std::vector<device_tensor*> outputs() override { return {&o, &lse}; }

    /// For parts whose LSEs are within 30 of each other, FP32 and the fast functions lose under 2^-17 of each term.
    testing::AssertionResult is_right() const override {
        const host_tensor merged = o.download(), sums = lse.download();
        const int64_t parts = host.o_parts.extents[0], rows = std::ssize(sums.values), dim = merged.extents.back();
        const int64_t tokens = sums.extents.back(), heads = sums.extents.end()[-2];
        comparison result;
        for (int64_t row = 0; row < rows; ++row) {
            const int64_t in_lse = (row / heads / tokens * heads + row % heads) * tokens + row / heads % tokens;
            const auto lse_of = [&](int64_t part) -> double {
                const float given = host.lse_parts.at({part})[in_lse];
                return std::isinf(given) ? -HUGE_VAL : given;
            };
            double peak = -1e300, total = 0;
            for (int64_t part = 0; part < parts; ++part) peak = std::max(peak, lse_of(part));
            for (int64_t part = 0; part < parts; ++part) total += std::exp(lse_of(part) - peak);
            const double bound = total == 0 ? 0 : 0x1p-17 + 0x1p-23 * std::abs(peak);
            result.add("lse", {in_lse}, sums.values[in_lse], {peak + std::log(total), bound});
            for (int64_t at = row * dim; at < (row + 1) * dim; ++at) {
                expectation wanted;
                for (int64_t part = 0; part < parts; ++part) {
                    if (lse_of(part) == -HUGE_VAL) continue;
                    const double term = std::exp(lse_of(part) - peak) / total * host.o_parts.at({part})[at];
                    wanted = {wanted.value + term, wanted.bound + 0x1p-17 * std::abs(term)};
                }
                wanted.bound += unit_roundoff(merged.type) * (std::abs(wanted.value) + wanted.bound);
                if (merged.type == dtype::fp16) wanted.bound += 0x1p-25;
                result.add("o", {row, at % dim}, merged.values[at], wanted);
            }
        }
        return agrees(result);
    }
};

}  // namespace kittens::test

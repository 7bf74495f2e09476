// The backward pass of `merge_attention`. With w = softmax(lse_parts) over the parts, and o = sum of w * o_parts:
//
//     dout_parts = w * dout      dlse_parts = w * (dout . o_parts - dout . o + dlse)
#pragma once

#include <kittens/kernels/common/parameters.cuh>

namespace kittens::kernels {

/// A warp takes 16 rows at a time, and the four threads that hold a row take its pieces of four columns in turn.
struct merge_backward_kernel {
    using team = warps<16>;
    struct shared {};

    global_view<void, 5> o_parts, dout_parts;     // [part, batch, token, head, dim]
    global_view<float, 4> lse_parts, dlse_parts;  // [part, batch, head, token]
    global_view<void, 4> dout;
    global_view<float, 3> dlse;  // has no data if it is not given
    dtype part_type, dout_type;
    bool fills_gpu;

    KITTENS_HOST_DEVICE int64_t rows() const { return dout.extents[0] * dout.extents[1] * dout.extents[2]; }

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        if (fills_gpu) allow_dependent_launch();
        const warp mine = this_warp();
        const int64_t blocks = this_block().grid().x, step = 16 * blocks * team::consumer_warps;
        for (int64_t first = 16 * (mine.index() * blocks + this_block().index().x); first < rows(); first += step) {
            KITTENS_ROLLED
            for (int row = mine.thread() / 4; row < 16; row += 8) differentiate(mine, first + row);
        }
    }

private:
    using piece = packet<float, 4>;

    /// Threads whose row is past the end still take part in the shuffles.
    KITTENS_DEVICE void differentiate(warp mine, int64_t row) const {
        const int64_t heads = dout.extents[2], tokens = dout.extents[1], parts = o_parts.extents[0];
        const bool is_inside = row < rows(), writes_lse = is_inside && mine.thread() % 4 == 0;
        const int64_t head = row % heads, token = row / heads % tokens, batch = is_inside ? row / heads / tokens : 0;
        const auto lse_of = [&](int64_t part) {
            const float lse = lse_parts[{part, batch, head, token}];
            return lse == infinity ? -infinity : lse;
        };
        float most = -infinity, total = 0;
        for (int64_t part = 0; part < parts; ++part) most = maximum{}(most, lse_of(part));
        const auto share_of = [&](int64_t part) {
            return lse_of(part) == -infinity ? 0 : fast::exp2((lse_of(part) - most) * log2_e);
        };
        for (int64_t part = 0; part < parts; ++part) total += share_of(part);
        const float inverse = total == 0 ? 0 : 1 / total;

        float mean = 0;  // dout . o
        for (int64_t part = 0; part < parts; ++part) {
            const float weight = share_of(part) * inverse;
            const int64_t from = dout.offset({batch, token, head, 0});
            const int64_t value = o_parts.offset({part, batch, token, head, 0});
            const int64_t to = dout_parts.offset({part, batch, token, head, 0});
            float dot = 0;
            for (int col = 4 * (mine.thread() % 4); is_inside && col < dout.extents[3]; col += 16) {
                piece gradient{}, output{};
                if (weight != 0) {  // an empty part's output may hold anything
                    gradient = read(dout.data, dout_type, from + col);
                    output = read(o_parts.data, part_type, value + col);
                }
                KITTENS_UNROLL
                for (int i = 0; i < 4; ++i) dot += gradient.values[i] * output.values[i], gradient.values[i] *= weight;
                write(dout_parts.data, part_type, to + col, gradient);
            }
            dot = sum_in_row(mine, dot);
            mean += weight * dot;
            if (writes_lse) dlse_parts[{part, batch, head, token}] = dot;
        }
        if (!writes_lse) return;
        const float through_lse = dlse.data == nullptr ? 0 : dlse[{batch, head, token}];
        for (int64_t part = 0; part < parts; ++part) {
            const float weight = share_of(part) * inverse;
            float& result = dlse_parts[{part, batch, head, token}];
            result = weight == 0 ? 0 : weight * (result - mean + through_lse);
        }
    }

    static KITTENS_DEVICE float sum_in_row(warp mine, float share) {
        col_vector<16, warp> sums;
        fill(sums, share);
        map(
            sums, [&](float sum) { return share = sum; }, finish_rows(mine, sums, plus{}));
        return share;
    }

    template <class To, class From>
    static KITTENS_DEVICE packet<To, 4> converted(packet<From, 4> from) {
        return {{To(from.values[0]), To(from.values[1]), To(from.values[2]), To(from.values[3])}};
    }
    static KITTENS_DEVICE piece read(const void* data, dtype type, int64_t offset) {
        if (type == dtype::bf16) return converted<float>(static_cast<const packet<bf16, 4>*>(data)[offset / 4]);
        if (type == dtype::fp16) return converted<float>(static_cast<const packet<fp16, 4>*>(data)[offset / 4]);
        return static_cast<const piece*>(data)[offset / 4];
    }
    static KITTENS_DEVICE void write(void* data, dtype type, int64_t offset, piece values) {
        if (type == dtype::bf16) static_cast<packet<bf16, 4>*>(data)[offset / 4] = converted<bf16>(values);
        if (type == dtype::fp16) static_cast<packet<fp16, 4>*>(data)[offset / 4] = converted<fp16>(values);
        if (type == dtype::fp32) static_cast<piece*>(data)[offset / 4] = values;
    }
};

}  // namespace kittens::kernels

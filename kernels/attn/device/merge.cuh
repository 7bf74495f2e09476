// Merging attention's results over different keys, by their LSE.
#pragma once

#include <kittens/kernels/attn/device/softmax.cuh>
#include <kittens/kernels/attn/device/work.cuh>

namespace kittens::kernels {

/// One query's parts, and where their sum goes. Steps count elements.
struct merged_row {
    int parts = 0;
    const float* part_lse = nullptr;
    int64_t lse_step = 0, part_o = 0, o_step = 0, o = 0;
    float* lse = nullptr;
    /// How many steps more lie between the first part and the second.
    int gap = 0;
};

/// Each thread merges four columns of a row. `Rows` has `count()`, and `[index]` gives a `merged_row`.
template <class Part, class Rows>
struct attention_merger {
    using team = warps<16>;
    struct shared {};

    Rows rows;
    const Part* parts;
    void* o;
    dtype o_type;
    int threads_per_row;
    bool fills_gpu;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        if (fills_gpu) allow_dependent_launch();
        // Warps go round the blocks, so that a few rows still spread over the SMs.
        const block me = this_block();
        const int64_t first = (int64_t{me.thread() / 32} * me.grid().x + me.index().x) * 32 + me.thread() % 32;
        const int64_t count = rows.count() * threads_per_row;
        for (int64_t index = first; index < count; index += int64_t{me.grid().x} * team::threads) {
            const merged_row row = rows[index / threads_per_row];
            if (row.parts > 0) merge(row, static_cast<int>(index % threads_per_row) * 4);
        }
    }

private:
    KITTENS_DEVICE void merge(const merged_row& row, int col) const {
        constexpr int together = 8;  // loads in flight
        float base = -3e38f, total = 0, sums[4] = {};
        for (int first = 0; first < row.parts; first += together) {
            float lse[together];
            packet<Part, 4> values[together];
            const float before = base;
            KITTENS_UNROLL
            for (int i = 0; i < together; ++i) {
                const int index = clamp(first + i, 0, row.parts - 1), part = index > 0 ? index + row.gap : 0;
                values[i] = *reinterpret_cast<const packet<Part, 4>*>(parts + row.part_o + part * row.o_step + col);
                lse[i] = first + i < row.parts ? row.part_lse[part * row.lse_step] : -infinity;
                base = maximum{}(base, lse[i]);
            }
            const float shrink = fast::exp2((before - base) * log2_e);
            total *= shrink;
            for (float& sum : sums) sum *= shrink;
            KITTENS_UNROLL
            for (int i = 0; i < together; ++i) {
                const float weight = fast::exp2((lse[i] - base) * log2_e);
                total += weight;
                KITTENS_UNROLL
                for (int j = 0; j < 4; ++j) sums[j] += lse[i] == -infinity ? 0 : weight * float(values[i].values[j]);
            }
        }
        if (col == 0 && row.lse != nullptr) *row.lse = base + ln_2 * fast::log2(total);
        const float factor = total == 0 ? 0 : fast::reciprocal(total);
        const auto write = [&](auto* to) {
            using result = std::remove_pointer_t<decltype(to)>;
            *reinterpret_cast<packet<result, 4>*>(to + row.o +
                                                  col) = {{result(sums[0] * factor), result(sums[1] * factor),
                                                           result(sums[2] * factor), result(sums[3] * factor)}};
        };
        if (o_type == dtype::fp32) write(static_cast<float*>(o));
        if (o_type == dtype::bf16) write(static_cast<bf16*>(o));
        if (o_type == dtype::fp16) write(static_cast<fp16*>(o));
    }
};

/// The rows of the tiles that have been split.
struct split_rows {
    attention_plan plan;
    /// With even shares, each of this many workers has listed one tile, or one of no parts. 0 with a planner.
    int sharers;
    divisor packed_heads;
    int tile_rows;
    global_view<float, 3> part_o;    ///< [slot, row, dim]
    global_view<float, 2> part_lse;  ///< [slot, row]
    global_view<uint16_t, 4> o;
    global_view<float, 3> lse;

    KITTENS_DEVICE int rows_in_tile() const { return clamp(static_cast<int>(part_o.extents[1]), 1, tile_rows); }
    KITTENS_DEVICE int64_t count() const {
        return int64_t{rows_in_tile()} * (sharers > 0 ? sharers : plan.count->split_tiles);
    }

    KITTENS_DEVICE merged_row operator[](int64_t index) const {
        const int rows = rows_in_tile(), row = static_cast<int>(index) % rows;
        const attention_task task = plan.split_tiles[static_cast<int>(index) / rows];
        const int packed = task.tile * tile_rows + row, query = packed / packed_heads;
        if (task.parts == 0 || query >= task.sequence.queries.length) return {};
        const int head = task.head * packed_heads.value() + packed % packed_heads;
        const int batch = task.sequence.batch, token = task.sequence.queries.start + query;
        return {task.parts,
                part_lse.data + part_lse.offset({task.slot, row}),
                part_lse.strides[0],
                part_o.offset({task.slot, row, 0}),
                part_o.strides[0],
                o.offset({batch, head, token, 0}),
                lse.data == nullptr ? nullptr : lse.data + lse.offset({batch, head, token}),
                sharers};
    }
};

}  // namespace kittens::kernels

// The pass before the main kernel, which runs at the speed of memory, and the sinks' gradient, which needs only that.
#pragma once

#include <kittens/kernels/attn/backward/device/workspace.cuh>
#include <kittens/kernels/common/parameters.cuh>

namespace kittens::kernels {

/// Writes the statistics and the tasks, clears the counters, and zeroes the gradients that no task will write.
struct backward_preprocess {
    using team = warps<32>;
    struct shared {};
    using tokens = global_view<uint16_t, 4>;  // [batch, head, token, dim]

    backward_workspace space;
    backward_tiling tiling;
    int dense_splits;
    tokens o, dout, dq, dk, dv;
    global_view<const float, 3> lse, dlse;  // dlse has no data if it is not given
    dtype type;
    divisor heads;
    /// A variant's mask may leave any strip without a key.
    bool zeroes_all_dq;
    bool fills_gpu;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        if (fills_gpu) allow_dependent_launch();
        const int blocks = this_block().grid().x, block = this_block().index().x;
        const warpgroup wg = this_warpgroup();
        // The last warps have the fewest strips.
        const int warp_index = (team::consumer_warps - 1 - wg.my_warp().index()) * blocks + block;
        const int warps = team::consumer_warps * blocks, lane = wg.my_warp().thread();
        if (warp_index == 0 && lane == 0) start_queue();
        const int key_slots = 2 * space.key_runs.count * tiling.kv_heads;
        for (int index = 32 * warp_index + lane; index < key_slots; index += 32 * warps) {
            prepare_keys(index / tiling.kv_heads, index % tiling.kv_heads);
        }
        const auto zero_token = [&](const tokens& of, int token) {
            for (int head = lane / 4; head < of.extents[1]; head += 8) zero_row(&of[{0, head, token, 0}], of, lane % 4);
        };
        space.batch.queries.for_each_unused(warp_index, warps, [&](int token) { zero_token(dq, token); });
        space.batch.keys.for_each_unused(warp_index, warps,
                                         [&](int token) { zero_token(dk, token), zero_token(dv, token); });
        // Backwards, so that what the main kernel needs first is still in L2. Heads lie next to each other.
        const int strips = 2 * space.query_runs.count * heads.value();
        for (int index = strips - 1 - (wg.index() * blocks + block); index >= 0;
             index -= blocks * team::threads / 128) {
            prepare_strip(wg, index / heads, index % heads);
        }
    }

private:
    static constexpr int rows = backward_workspace::strip_rows;
    using words = packet<uint32_t, 4>;

    KITTENS_DEVICE bool is_packed() const { return space.batch.queries.is_packed(); }

    KITTENS_DEVICE void start_queue() const {
        const attention_batch& batch = space.batch;
        space.queue->taken = 0;
        if (is_packed()) return;
        space.queue->tasks = batch.size * tiling.kv_heads * tiling.tiles_of(batch.keys.extent) * dense_splits;
    }

    /// Clears a key slot's counters, and lists the tasks of a tile that starts there.
    KITTENS_DEVICE void prepare_keys(int slot, int kv_head) const {
        const attention_batch& batch = space.batch;
        const attention_sequence at = batch[space.key_runs.sequence_of(batch.keys, slot / 2)];
        const int first = (slot - space.key_slot_of(at, 0, 0)) * rows, keys = at.keys.length;
        const auto [splits, first_task] = is_packed() ? space.plans[at.batch] : sequence_plan{dense_splits, 0};
        for (int consumer = 0; consumer < 2 && splits > 1; ++consumer) {
            const int index = slot + 2 * space.key_runs.count * kv_head;
            *space.dk.share(index, consumer, 0).counter = *space.dv.share(index, consumer, 0).counter = 0;
        }
        if (first < 0 || first >= keys || first % tiling.tile_k != 0) return;
        const int tile = first / tiling.tile_k, grid_rows = (is_packed() ? 1 : batch.size) * tiling.kv_heads * splits;
        const int first_row = ((is_packed() ? 0 : at.batch * tiling.kv_heads) + kv_head) * splits;
        const int later = is_packed() ? space.queue->tasks - first_task - grid_rows * tiling.tiles_of(keys) : 0;
        for (int split = 0; split < splits; ++split) {
            const int place =
                tiling.place_of({first_row + split, tile}, grid_rows, at.queries.length, keys, splits, later);
            space.tasks[first_task + place] = tiling.task_of(at, kv_head, tile, split, splits);
        }
    }

    KITTENS_DEVICE void prepare_strip(warpgroup wg, int strip, int head) const {
        const attention_batch& batch = space.batch;
        const attention_sequence at = batch[space.query_runs.sequence_of(batch.queries, strip / 2)];
        const int first = (strip - space.strip_of(at, 0, 0)) * rows;
        const int count = first < 0 ? 0 : at.queries.length - first, token = at.queries.start + first;

        col_vector<rows> bases, deltas;
        const auto lse_of = [&](position in) {
            return in.row < count ? lse[{at.batch, head, token + in.row}] : -infinity;
        };
        map(bases, lse_of, coordinates(wg));
        const auto start_of = [&](const tokens& of) { return of.data + of.offset({at.batch, head, token, 0}); };
        deltas = type == dtype::bf16 ? row_dots<bf16>(wg, start_of(o), start_of(dout), count)
                                     : row_dots<fp16>(wg, start_of(o), start_of(dout), count);
        const auto delta_of = [&](float dot, float sum, position in) {
            if (fabsf(sum) == infinity) return 0.0f;
            return dlse.data == nullptr ? dot : dot - dlse[{at.batch, head, token + in.row}];
        };
        map(deltas, delta_of, deltas, bases, coordinates(wg));
        map(
            bases, [](float sum) { return base_of(sum); }, bases);
        const int index = strip + 2 * space.query_runs.count * head;
        float* const statistics = space.statistics + int64_t{index} * 2 * rows;
        store(wg, packed_view(statistics, {rows}), bases);
        store(wg, packed_view(statistics + rows, {rows}), deltas);
        if (wg.thread() < 2) *space.dq.share(index, wg.thread(), 0).counter = 0;

        if (count <= 0) return;
        const attention_row last{at.batch, head, first + clamp(count, 1, rows) - 1, at.queries.length, at.keys.length};
        if (!zeroes_all_dq && score_rules<>{tiling.window, {}}.visible(last).end > 0) return;
        for (int row = wg.thread() / 4; row < clamp(count, 0, rows); row += 32) {
            zero_row(start_of(dq) + row * dq.strides[2], dq, wg.thread() % 4);
        }
    }

    /// What the main kernel subtracts from a score before `exp2`; +inf gives a probability of 0.
    ///
    /// A huge LSE is rounded so coarsely that even its row's largest score misses it. Lowering it by more than all the
    /// roundings leaves that exponent above 0, and the main kernel cuts it to 0: the probability is 1, as it should be.
    static KITTENS_DEVICE float base_of(float lse) {
        if (fabsf(lse) == infinity) return infinity;
        if (!(fabsf(lse) >= backward_workspace::huge_lse)) return lse * log2_e;
        const float base = clamp(lse, -0x1.6p127f, 0x1.6p127f) * log2_e;
        return base - fabsf(base) * 0x1.4p-22f;
    }

    /// Four threads share a row, and take its pieces of 16 bytes in turn.
    static KITTENS_DEVICE void zero_row(uint16_t* row, const tokens& of, int quarter) {
        for (int col = 8 * quarter; col < of.extents[3]; col += 32) *reinterpret_cast<words*>(row + col) = {};
    }

    template <class T>
    KITTENS_DEVICE col_vector<rows> row_dots(warpgroup wg, const uint16_t* outputs, const uint16_t* gradients,
                                             int count) const {
        const int cols = static_cast<int>(o.extents[3]);
        col_vector<rows> dots{};
        for (int first = 8 * (wg.thread() % 4); first < cols; first += 64) {
            const auto add = [&](float sum, position at) {
                KITTENS_UNROLL
                for (int col = first; col < first + 64; col += 32) {
                    const auto read = [&](const uint16_t* from, const tokens& of) {
                        words bits{};
                        if (at.row < count && col < cols)
                            bits = *reinterpret_cast<const words*>(from + at.row * of.strides[2] + col);
                        packet<T, 8> values;
                        memcpy(static_cast<void*>(&values), &bits, sizeof(bits));
                        return values;
                    };
                    const packet<T, 8> left = read(outputs, o), right = read(gradients, dout);
                    KITTENS_UNROLL
                    for (int i = 0; i < 8; ++i) sum += float(left.values[i]) * float(right.values[i]);
                }
                return sum;
            };
            map(dots, add, dots, coordinates(wg));
        }
        return finish_rows(wg, dots, plus{});
    }
};

/// A sink's gradient is the sum of -probability * delta over its head's queries.
struct sink_gradient_kernel {
    using team = warps<32>;
    struct shared {
        shared_vector<float, team::threads> shares;
    };

    global_view<const float, 4> statistics;  // [head, strip, base or delta, query]
    global_view<const float, 1> sinks;
    global_view<float, 1> dsinks;

    KITTENS_DEVICE void operator()(shared& memory) const {
        constexpr int rows = backward_workspace::strip_rows;
        const block me = this_block();
        for (int head = me.index().x; head < sinks.extents[0]; head += me.grid().x) {
            const float sink = log2_e * sinks[{head}];
            float sum = 0;
            for (int strip = me.thread() / rows; strip < statistics.extents[1]; strip += team::threads / rows) {
                const float base = statistics[{head, strip, 0, me.thread() % rows}];
                sum -= fast::exp2(minimum{}(sink - base, 0)) * statistics[{head, strip, 1, me.thread() % rows}];
            }
            for (int half = team::threads / 2; half > 0; half /= 2) {
                if (me.thread() >= half && me.thread() < 2 * half) memory.shares.set(me.thread(), sum);
                sync(me);
                if (me.thread() < half) sum += memory.shares.get(me.thread() + half);
            }
            if (me.thread() == 0) dsinks[{head}] = sum;
        }
    }
};

}  // namespace kittens::kernels

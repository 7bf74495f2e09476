// The passes before and after the main kernel, which run at the speed of memory.
#pragma once

#include <kittens/kernels/attn/backward/host/scratch.cuh>
#include <kittens/kernels/attn/device/softmax.cuh>

namespace kittens::kernels {

using strip_team = warps<32>;

/// Deals the strips of all heads out to the grid's warpgroups, heads first, as they lie in most tensors.
template <class Visit>
KITTENS_DEVICE void for_my_strips(warpgroup wg, const query_strips& strips, Visit&& visit) {
    const int blocks = this_block().grid().x, all = strips.count * strips.heads.value();
    for (int index = wg.index() * blocks + this_block().index().x; index < all;
         index += blocks * strip_team::threads / 128) {
        visit(index / strips.heads, index % strips.heads);
    }
}

/// Writes the statistics, and clears the counters.
template <class T>
struct backward_preparer {
    using team = strip_team;
    struct shared {};

    query_strips strips;
    global_view<const T, 4> o, dout;
    global_view<const float, 3> lse, dlse;
    int* taken;
    bool fills_gpu;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        if (fills_gpu) allow_dependent_launch();
        if (this_block().index().x == 0 && this_block().thread() == 0) *taken = 0;
        const warpgroup wg = this_warpgroup();
        for_my_strips(wg, strips, [&](int strip, int head) {
            const query_strips::place at = strips.find(strip);
            const int token = at.queries.start + at.first_query, rows = at.queries.length - at.first_query;
            const float* const first_lse = lse.data + lse.offset({at.sequence, head, token});
            const auto log2_sum_of = [&](position in_strip) {
                const float sum = in_strip.row < rows ? first_lse[in_strip.row * lse.strides[2]] : -infinity;
                return sum == -infinity ? infinity : sum * log2_e;
            };
            col_vector<64> log2_sums;
            map(log2_sums, log2_sum_of, coordinates(wg));
            col_vector<64> dots =
                row_dots(wg, o.at({at.sequence, head, token, 0}), dout.at({at.sequence, head, token, 0}), rows);
            const auto less_dlse = [&](float dot, position in) {
                return dlse.data != nullptr && in.row < rows ? dot - dlse[{at.sequence, head, token + in.row}] : dot;
            };
            map(dots, less_dlse, dots, coordinates(wg));
            store(wg, along<2>(strips.statistics, {head, 0, strip * query_strips::rows}), log2_sums);
            store(wg, along<2>(strips.statistics, {head, 1, strip * query_strips::rows}), dots);
            if (wg.thread() < 2) strips.counters_of(strip, head)[wg.thread()] = 0;
        });
    }

private:
    /// The four threads that hold a row take its pieces of 16 bytes in turn.
    static KITTENS_DEVICE col_vector<64> row_dots(warpgroup wg, const global_view<const T, 2>& a,
                                                  const global_view<const T, 2>& b, int rows) {
        using piece = packet<T, 8>;
        const int cols = static_cast<int>(a.extents[1]);
        col_vector<64> dots{};
        for (int first = 8 * (wg.thread() % 4); first < cols; first += 64) {
            const auto add = [&](float sum, position at) {
                KITTENS_UNROLL
                for (int col = first; col < first + 64; col += 32) {
                    const auto read = [&](const global_view<const T, 2>& from) {
                        packet<uint32_t, 4> bits{};
                        const T* const start = from.data + at.row * from.strides[0] + col;
                        if (at.row < rows && col < cols) bits = *reinterpret_cast<const packet<uint32_t, 4>*>(start);
                        return detail::bit_cast<piece>(bits);
                    };
                    const piece left = read(a), right = read(b);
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

/// Scales and rounds the sums into dQ.
template <class T>
struct backward_finisher {
    using team = strip_team;
    using dq_outbox = outbox<team, T, 64>;
    struct shared {
        dq_outbox out;
    };

    token_map<typename dq_outbox::tile> dq;
    query_strips strips;
    float scale;
    bool fills_gpu;

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (fills_gpu) allow_dependent_launch();
        const warpgroup wg = this_warpgroup();
        auto out = memory.out.open(wg);
        for_my_strips(wg, strips, [&](int strip, int head) {
            const bool is_written = *strips.counters_of(strip, head) != 0;
            const query_strips::place at = strips.find(strip);
            if (at.first_query >= at.queries.length) return;
            const sequence_origin origin = strips.batch.queries.origin(at.sequence, at.queries);
            KITTENS_ROLLED
            for (int col = 0; col < strips.dim; col += 64) {
                reg_tile<float, 64, 64> sums;
                load_sums(wg, sums, strips.sums_of(strip, head) + 64 * col, is_written ? strips.dim - col : 0);
                map(sums, times{}, sums, scale);
                out.send(dq.at(origin, head, {at.first_query, col}), sums);
            }
        });
    }
};

/// A sink's gradient is the sum of -weight * (dO . O) over its head's queries. A template so that only the sources that
/// use it compile it.
template <class Team = strip_team>
struct sink_differentiator {
    using team = Team;
    struct shared {
        shared_vector<float, team::threads> shares;
    };

    global_view<const float, 3> statistics;
    global_view<const float, 1> sinks;
    global_view<float, 1> dsinks;

    KITTENS_DEVICE void operator()(shared& memory) const {
        const block me = this_block();
        for (int head = me.index().x; head < sinks.extents[0]; head += me.grid().x) {
            const float log2_sink = log2_e * sinks.data[sinks.offset({head})];
            float sum = 0;
            for (int64_t row = me.thread(); row < statistics.extents[2]; row += team::threads) {
                const float weight = fast::exp2(log2_sink - statistics.data[statistics.offset({head, 0, row})]);
                sum -= weight * statistics.data[statistics.offset({head, 1, row})];
            }
            for (int half = team::threads / 2; half > 0; half /= 2) {
                if (me.thread() >= half && me.thread() < 2 * half) memory.shares.set(me.thread(), sum);
                sync(me);
                if (me.thread() < half) sum += memory.shares.get(me.thread() + half);
            }
            if (me.thread() == 0) dsinks.data[dsinks.offset({head})] = sum;
            sync(me);
        }
    }
};

}  // namespace kittens::kernels

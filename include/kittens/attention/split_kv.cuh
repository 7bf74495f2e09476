// Split-KV: results for the same queries over different keys, and their merging.
#pragma once

#include <kittens/attention/online_softmax.cuh>
#include <kittens/ops/copy_registers.cuh>
#include <kittens/pipe/share_schedule.cuh>
#include <kittens/sync/arrival_counter.cuh>

namespace kittens {

/// Some columns of one query's output, normalised over the keys that `total` sums.
template <int Cols>
struct partial_output {
    softmax_sum total = {};
    float values[Cols] = {};
};

namespace detail {
/// How many parts a lane loads in one trip to memory.
template <int Cols>
inline constexpr int parts_in_flight = Cols > 8 ? 4 : 8;
}  // namespace detail

/// Merges `load(0)` to `load(parts - 1)`, each a `partial_output<Cols>`, in a fixed order. One that has no keys is left
/// out, whatever its values hold. Each run of `ways` lanes, a power of two, shares the parts of one merge, and its
/// first lane gets the result.
template <int Cols, class Load>
KITTENS_DEVICE partial_output<Cols> merge_parts(warp /*scope*/, int parts, int ways, Load&& load) {
    constexpr int together = detail::parts_in_flight<Cols>;
    partial_output<Cols> sums;  // its values are normalised last
    const auto raise_to = [&](float peak) {
        const float shrink = softmax_sum{sums.total.peak, 1}.under(peak);
        sums.total = {peak, sums.total.sum * shrink};
        for (float& value : sums.values) value *= shrink;
    };
    KITTENS_ROLLED
    for (int first = detail::lane() & (ways - 1); first < parts; first += together * ways) {
        partial_output<Cols> loaded[together];
        float peak = sums.total.peak;
        KITTENS_UNROLL
        for (int i = 0; i < together; ++i) {
            if (first + i * ways < parts) loaded[i] = load(first + i * ways);
        }
        for (const auto& part : loaded) peak = maximum{}(peak, part.total.peak);
        raise_to(peak);
        KITTENS_UNROLL
        for (const auto& part : loaded) {
            if (part.total.peak == -infinity) continue;
            const float weight = part.total.under(peak);
            sums.total.sum += weight;
            KITTENS_UNROLL
            for (int col = 0; col < Cols; ++col) sums.values[col] += weight * part.values[col];
        }
    }
    KITTENS_ROLLED
    for (int apart = 1; apart < ways; apart *= 2) {
        raise_to(maximum{}(sums.total.peak, detail::ptx::shuffle_xor(sums.total.peak, apart)));
        sums.total.sum += detail::ptx::shuffle_xor(sums.total.sum, apart);
        for (float& value : sums.values) value += detail::ptx::shuffle_xor(value, apart);
    }
    const float factor = sums.total.sum == 0 ? 0 : fast::reciprocal(sums.total.sum);
    for (float& value : sums.values) value *= factor;
    return sums;
}

/// The slots of a workspace in which the parts of split tiles leave their results. It may hold anything beforehand.
class split_results {
public:
    split_results() = default;
    /// The arrays are [slot, rows, dim], [slot, rows] and [slot], and `dim` is a multiple of 8. So many lanes share a
    /// merge that `likely_parts` take one trip to memory.
    KITTENS_HOST_DEVICE split_results(float* outputs, softmax_sum* totals, uint64_t* counters, int rows, int dim,
                                      int likely_parts)
        : outputs_(outputs), totals_(totals), counters_(counters), rows_(rows), dim_(dim), per_row_(ceil_div(dim, 16)) {
        while (log2_ways_ < 5 && detail::parts_in_flight<16> << log2_ways_ < likely_parts) ++log2_ways_;
    }

    /// Stores a normalised output, whose columns start at `first_col`, and the rows' totals. `row_in_slot(row)` is
    /// negative to leave one out. Of warpgroups that share the columns, all but one may pass `nullptr` for the totals.
    template <detail::register_tile Tile, class Totals, class RowInSlot>
    KITTENS_DEVICE void store(typename Tile::scope scope, const split_part& part, const Tile& output,
                              [[maybe_unused]] const Totals& row_totals, RowInSlot&& row_in_slot,
                              int first_col = 0) const {
        if constexpr (!std::is_same_v<Totals, decltype(nullptr)>) store_totals(scope, part, row_totals, row_in_slot);
        const int64_t first = int64_t{part.slot(part.index)} * rows_;
        const int my_col = detail::my_position(scope, {0, 0, 0}).col;
        detail::for_each_run<col_vector<Tile::rows, typename Tile::scope>>([&](detail::run_index run) {
            const int row = row_in_slot(detail::my_position(scope, run).row);
            if (row < 0) return;
            auto* const mine =
                reinterpret_cast<packet<float, 2>*>(outputs_ + (first + row) * dim_ + first_col + my_col);
            KITTENS_UNROLL
            for (run.group = 0; run.group < Tile::groups; ++run.group) {
                if (first_col + 8 * run.group < dim_) mine[4 * run.group] = detail::get_run(output, run);
            }
        });
    }

    /// The totals alone, which are known before the output is.
    template <class Vector, class RowInSlot>
    KITTENS_DEVICE void store_totals(typename Vector::scope scope, const split_part& part,
                                     const softmax_totals<Vector>& row_totals, RowInSlot&& row_in_slot) const {
        const int64_t first = int64_t{part.slot(part.index)} * rows_;
        detail::for_each_run<Vector>([&](detail::run_index run) {
            const position at = detail::my_position(scope, run);
            const int row = row_in_slot(at.row);
            if (row < 0 || at.col != 0) return;
            totals_[first + row] = {detail::get_value(row_totals.peak, run, 0),
                                    detail::get_value(row_totals.sum, run, 0)};
        });
    }

    /// With this, the last part to arrive can merge in the same launch.
    KITTENS_DEVICE arrival_counter counter(const split_part& part) const { return {counters_ + part.first_slot}; }

    /// How many calls of `merge` the first `row_count` rows of a slot take.
    KITTENS_HOST_DEVICE int pieces(int row_count) const {
        return ((row_count * per_row_.value() << log2_ways_) + 31) >> 5;  // ceil_div would test a remainder too
    }

    /// Merges one piece of the parts' rows, and calls `write(row, first_col, partial_output<8>)` for each result.
    template <class Write>
    KITTENS_DEVICE void merge(warp scope, const split_part& part, int row_count, int piece, Write&& write) const {
        // A lane has 8 columns in each half of a row. With fewer, finding them would take longer than reading them.
        const int thread = 32 * piece + scope.thread(), run = thread >> log2_ways_, row = run / per_row_;
        const int cols[] = {run % per_row_ * 8, (run % per_row_ + per_row_.value()) * 8};
        const int apart = cols[1] < dim_ ? 2 * per_row_.value() : 0;
        const auto merged = merge_parts<16>(scope, row < row_count ? part.parts : 0, 1 << log2_ways_, [&](int index) {
            const int in_slots = part.slot(index) * rows_ + row;
            const auto* from = reinterpret_cast<const packet<float, 4>*>(outputs_ + cols[0] + int64_t{in_slots} * dim_);
            const packet<float, 4> quarters[] = {from[0], from[1], from[apart], from[apart + 1]};
            partial_output<16> loaded{totals_[in_slots]};
            memcpy(loaded.values, quarters, sizeof(quarters));
            return loaded;
        });
        if (row >= row_count || thread != run << log2_ways_) return;
        KITTENS_UNROLL
        for (int half = 0; half < 2; ++half) {
            partial_output<8> result{merged.total};
            memcpy(result.values, merged.values + 8 * half, sizeof(result.values));
            if (half == 0 || cols[half] < dim_) write(row, cols[half], result);
        }
    }

private:
    float* outputs_ = nullptr;
    softmax_sum* totals_ = nullptr;
    uint64_t* counters_ = nullptr;
    int rows_ = 0, dim_ = 0, log2_ways_ = 0;
    divisor per_row_;
};

}  // namespace kittens

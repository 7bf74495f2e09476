// Recomputing the softmax's weights, with a row for each key and a column for each query.
#pragma once

#include <kittens/kernels/attn/backward/device/work.cuh>
#include <kittens/kernels/attn/device/softmax.cuh>

namespace kittens::kernels {

template <int TileQ, int TileK, class Variant>
struct backward_weights : backward_walk<TileQ, TileK, Variant> {
    using walk = backward_walk<TileQ, TileK, Variant>;
    using typename walk::query_block, typename walk::rule_set;
    static_assert(
        rule_set::from_arguments || !rule_set::rescores || requires { &Variant::slope; },
        "kittens: give a variant that has score() its derivative, slope(), for the backward pass");

    /// Returns the weights, and leaves in `scores` the weights times the derivative of the variant's `score`. The tile
    /// starts at `corner` of the step's keys and queries, and `log2_sums` at the step's first query.
    template <class T, int Cols>
    KITTENS_DEVICE reg_tile<T, 64, Cols> weigh(warpgroup wg, reg_tile<float, 64, Cols>& scores, const backward_work& at,
                                               int step, bool is_masked, position corner,
                                               const shared_vector<float, TileQ>& log2_sums) const {
        if constexpr (rule_set::rescores) {
            const query_block block = this->block_of(at, step);
            reg_tile<T, 64, Cols> weights;
            // Small pieces keep few values alive between `score` and `slope`.
            KITTENS_UNROLL
            for (int piece = 0; piece < Cols / 16; ++piece) {
                const position start{corner.row, corner.col + 16 * piece};
                reg_tile<float, 64, 16> changed, slopes{};
                map(changed, times{}, columns<16>(scores, piece), this->scale);
                rescore(wg, changed, slopes, at, block, start);
                hide(wg, changed, at, step, is_masked, start);
                exponentiate(wg, changed, log2_e, log2_sums, start.col);
                set_columns(weights, piece, convert<T>(wg, changed));
                map(changed, times{}, changed, slopes);
                set_columns(scores, piece, changed);
            }
            return weights;
        } else {
            hide(wg, scores, at, step, is_masked, corner);
            exponentiate(wg, scores, log2_e * this->scale, log2_sums, corner.col);
            return convert<T>(wg, scores);
        }
    }

private:
    /// Replaces scaled scores with the variant's, and gives its derivatives.
    template <class Tile>
    KITTENS_DEVICE void rescore(warpgroup wg, Tile& scores, Tile& slopes, const backward_work& at, query_block block,
                                position corner) const {
        const Variant& variant = this->rules.variant;
        if constexpr (rule_set::from_arguments) {
            // With no cap, its inverse is 0 and its slope 1, so no branch is needed.
            const global_view<const float, 2>& biases = variant.bias.slopes;
            const float bias = biases.data == nullptr ? 0 : biases.data[biases.offset({at.sequence.batch, block.head})];
            const float uncapped = variant.capping.cap() == 0 ? 1 : 0;
            const int own_key = block.first + corner.col + at.sequence.keys.length - at.sequence.queries.length;
            row_vector<Tile::cols> queries;
            col_vector<64> keys;
            map(
                queries, [](position in_tile) { return float(in_tile.col); }, coordinates(wg));
            map(
                keys, [&](position in_tile) { return float(at.first_key + corner.row + in_tile.row - own_key); },
                coordinates(wg));
            const auto changed = [&](float score, float query, float key) {
                return variant.capping.score(score, {}, 0) + uncapped * score - bias * fabsf(query - key);
            };
            map(
                slopes, [&](float score) { return variant.capping.slope(score, {}, 0); }, scores);
            map(scores, changed, scores, queries, keys);
        } else if (at.first_strip >= 0) {
            for_each_pair(wg, slopes, scores, at, block, corner, [&](auto... pair) { return variant.slope(pair...); });
            for_each_pair(wg, scores, scores, at, block, corner, [&](auto... pair) { return variant.score(pair...); });
        }
    }

    template <class Tile>
    static KITTENS_DEVICE void exponentiate(warpgroup wg, Tile& scores, float factor,
                                            const shared_vector<float, TileQ>& log2_sums, int first) {
        row_vector<Tile::cols> bases;
        load(wg, bases, log2_sums, first);
        map(
            scores, [&](float score, float base) { return fast::exp2(score * factor - base); }, scores, bases);
    }

    /// Sets each result to `change(score, row, key)`. Keys past the sequence's end, which are masked, repeat its last.
    template <class Tile, class Change>
    static KITTENS_DEVICE void for_each_pair(warpgroup wg, Tile& result, const Tile& scores, const backward_work& at,
                                             query_block block, position corner, Change&& change) {
        const int first = at.first_key + corner.row, last = at.sequence.keys.length - 1;
        const auto changed = [&](float score, position in_tile) {
            const int key = first + in_tile.row;
            return change(score, walk::row_of(at, block, corner.col + in_tile.col), key < last ? key : last);
        };
        map(result, changed, scores, coordinates(wg));
    }

    template <class Tile>
    KITTENS_DEVICE void hide(warpgroup wg, Tile& scores, const backward_work& at, int step, bool is_masked,
                             position corner) const {
        if (is_masked) {
            const int first_query = this->block_of(at, step).first + corner.col;
            const int end_key = at.first_strip < 0 ? 0 : at.sequence.keys.length;
            const auto seen_by = [&](int row) {
                const int key = at.first_key + corner.row + row;
                const column_range queries = this->seers(at, key);
                return column_range{clamp(queries.begin, 0, INT32_MAX) - first_query,
                                    key < end_key ? queries.end - first_query : 0};
            };
            mask(wg, scores, seen_by, -infinity);
        }
        if constexpr (rule_set::bounds || rule_set::picks) {
            const query_block block = this->block_of(at, step);
            if (at.first_strip < 0 || this->covers(at, block, at.first_key) == coverage::full) return;
            for_each_pair(wg, scores, scores, at, block, corner, [&](float score, const attention_row& row, int key) {
                const column_range near = this->rules.visible(row);
                bool is_seen = key >= near.begin && key < near.end;
                if constexpr (rule_set::picks) is_seen = is_seen && this->rules.variant.sees(row, key);
                return is_seen ? score : -infinity;
            });
        }
    }
};

}  // namespace kittens::kernels

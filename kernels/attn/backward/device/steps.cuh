// A task's steps under the call's mask and score rules: which are skipped, where they lie, and their probabilities.
#pragma once

#include <kittens/kernels/attn/backward/device/parameters.cuh>

namespace kittens::kernels {

/// One tile for a store warp to deliver.
template <class Tile>
struct gradient_delivery {
    int width;
    sum_turn turn;
    decltype(std::declval<sequence_map<Tile>>().at({}, 0, {})) to;
};

/// What `exp2` subtracts from each column of a tile of scores.
template <int Cols>
struct query_bases {
    row_vector<Cols> values;
    /// The same again, but each in only one thread of a warp.
    float by_lane[Cols / 32];

    KITTENS_DEVICE bool has_huge(warp mine) const {
        bool found = false;
        for (const float base : by_lane) found |= fabsf(base) >= backward_workspace::huge_lse && base != infinity;
        return any(mine, found);
    }
};

template <int TileQ, int TileK, class Variant>
struct backward_steps {
    using rule_set = score_rules<const Variant&>;
    static constexpr bool has_own_mask = rule_set::has_visible || rule_set::has_sees;
    static constexpr int strip_rows = backward_workspace::strip_rows;

    const backward_parameters& given;
    rule_set rules;
    const backward_task& task;
    /// What each step needs of the task is copied to registers, unless a variant's `score` leaves none.
    template <class T, class Held = T>
    using copy = std::conditional_t<rule_set::has_score, const T&, Held>;
    copy<decltype(backward_task::splits), int> splits = task.splits;
    copy<int> end_step = task.end_step;
    copy<column_range> unmasked = task.unmasked;

    /// The first of the task's steps, from `step` on, that the variant does not hide altogether; or else the end.
    KITTENS_DEVICE int first_from(int step) const {
        if constexpr (rule_set::has_visible || rule_set::has_covers) {
            while (step < task.end_step && is_hidden(row_of(step), task.first_key)) step += splits;
        }
        return step;
    }
    KITTENS_DEVICE int after(int step) const { return first_from(step + splits); }

    /// The step's first query.
    KITTENS_DEVICE attention_row row_of(int step) const {
        const auto& [batch, queries, keys] = task.sequence;
        const int block = static_cast<unsigned>(queries.length - 1) / TileQ - step / given.group;
        return {batch, task.kv_head * given.group.value() + step % given.group, block * TileQ, queries.length,
                keys.length};
    }

    template <class Tile>
    KITTENS_DEVICE auto keys_in(const sequence_map<any_tile>& map, position corner = {}) const {
        const sequence_origin origin = given.space.batch.keys.origin(task.sequence.batch, task.sequence.keys);
        return map.at<Tile>(origin, task.kv_head, {task.first_key + corner.row, corner.col}, cache_hint::evict_first);
    }
    template <class Tile>
    KITTENS_DEVICE auto queries_in(const sequence_map<any_tile>& map, const attention_row& row, int col = 0,
                                   cache_hint hint = cache_hint::normal) const {
        const sequence_origin origin = given.space.batch.queries.origin(row.batch, task.sequence.queries);
        return map.at<Tile>(origin, row.head, {row.query, col}, hint);
    }
    template <class Vector>
    KITTENS_DEVICE auto statistics_of(const attention_row& row) const {
        const unsigned strip = given.space.strip_of(task.sequence, row.head, row.query);
        return given.statistics.at<Vector>({int(strip / 2), int(strip % 2 * 2 * strip_rows)});
    }

    /// A consumer's tile of dQ, from `corner` of the step. Tiles of keys add to it in their order, and a turn is one
    /// more than the number of the tile before.
    template <class Tile>
    KITTENS_DEVICE gradient_delivery<Tile> dq_of(int step, int consumer, position corner, int width) const {
        attention_row row = row_of(step);
        const int begin = rules.visible(row).begin, end = rules.visible(last_of(row)).end;
        int earlier = task.first_key - TileK, later = task.first_key + TileK;
        if constexpr (rule_set::has_covers) {
            while (earlier + TileK > begin && is_hidden(row, earlier)) earlier -= TileK;
            while (later < end && is_hidden(row, later)) later += TileK;
        }
        row.query += corner.row;
        sum_turn turn =
            given.space.dq.share(given.space.strip_of(task.sequence, row.head, row.query), consumer, corner.col);
        turn.cols = row.query < row.queries ? turn.cols : 0;
        turn.turn = earlier + TileK > begin ? (earlier + TileK) / TileK : 0,
        turn.next_turn = task.first_key / TileK + 1;
        turn.is_last = later >= end, turn.in_any_order = !given.deterministic;
        // Tiles start about two steps apart. All wait for the first, but only the last waits for the others.
        if (turn.in_any_order)
            turn.slack = static_cast<unsigned>(end - task.first_key) / TileK >> (turn.turn == 0 ? 5 : 3);
        return {width, turn, queries_in<Tile>(given.dq, row, corner.col, cache_hint::evict_first)};
    }

    /// A consumer's tile of dV or dK, from `corner` of the task. The splits add to it in their order.
    template <class Tile>
    KITTENS_DEVICE gradient_delivery<Tile> dv_or_dk(bool is_dv, int consumer, position corner, int width) const {
        const int slot = given.space.key_slot_of(task.sequence, task.kv_head, task.first_key + corner.row);
        sum_turn turn = (is_dv ? given.space.dv : given.space.dk).share(slot, consumer, corner.col);
        turn.turn = task.split, turn.next_turn = turn.turn + 1, turn.is_last = turn.next_turn == task.splits;
        return {width, turn, keys_in<Tile>(is_dv ? given.dv : given.dk, corner)};
    }

    /// Returns P from the products of keys and queries, and leaves in `scores` P times the derivative of the variant's
    /// `score`. The tile starts at `corner` of the step.
    template <class T, int Cols, class Statistics>
    KITTENS_DEVICE reg_tile<T, 64, Cols> probabilities(warpgroup wg, reg_tile<float, 64, Cols>& scores, int step,
                                                       bool is_edge, position corner, const Statistics& statistics,
                                                       query_bases<Cols> bases) const {
        // Without a `score`, only the steps that mask should wait for this load.
        const std::conditional_t<rule_set::has_score, int, const int&> tile_key = task.first_key;
        const auto first_key = [&] { return tile_key + corner.row; };
        const auto queries_from = [&](int col) {
            query_tile queries{row_of(step)};
            queries.first.query += corner.col + col;
            return queries;
        };
        const auto mask = [&](auto& tile, int col) {
            if (!has_own_mask && !is_edge) return;
            const column_range visible = is_edge ? column_range{INT32_MAX, 0} : column_range{};
            rules.template mask<score_rows::keys>(wg, tile, queries_from(col), first_key(), visible);
        };
        float factor = rule_set::has_score ? log2_e : given.scale * log2_e;
        const auto exponent = [&](float score, float base) { return score * factor - base; };
        // Only rounding makes an exponent positive, but with a huge LSE by enough to overflow.
        const auto safe_exponent = [&](float score, float base) { return minimum{}(exponent(score, base), 0); };
        if constexpr (!rule_set::has_score) {
            const bool has_huge = bases.has_huge(wg.my_warp());
            mask(scores, 0);
            if (has_huge) map(scores, safe_exponent, scores, bases.values), fill(bases.values, 0), factor = 1;
            map(
                scores, [&](float score, float base) { return fast::exp2(exponent(score, base)); }, scores,
                bases.values);
            return convert<T>(wg, scores);
        } else {
            const float slope = rules.alibi_slope(row_of(step));
            reg_tile<T, 64, Cols> result;
            KITTENS_UNROLL  // small pieces keep few derivatives alive
            for (int piece = 0; piece < Cols / 16; ++piece) {
                reg_tile<float, 64, 16> part = columns<16>(scores, piece), derivatives;
                rules.score_mod(wg, part, derivatives, queries_from(16 * piece), first_key(), given.scale, slope);
                mask(part, 16 * piece);
                row_vector<16> own;
                load(wg, own, statistics, base_index(corner.col) + 16 * piece);
                map(
                    part, [&](float score, float base) { return fast::exp2(safe_exponent(score, base)); }, part, own);
                set_columns(result, piece, convert<T>(wg, part));
                part *= derivatives;
                set_columns(scores, piece, part);
                schedule_fence();  // or ptxas mixes the pieces, and spills
            }
            return result;
        }
    }

    /// Loads the bases from query `first` on, ahead of the scores. A variant's `score` leaves no registers for that.
    template <int Cols, class Statistics>
    static KITTENS_DEVICE query_bases<Cols> bases_of(warpgroup wg, const Statistics& statistics, int first) {
        query_bases<Cols> bases{};
        if constexpr (!rule_set::has_score) {
            KITTENS_UNROLL
            for (int index = 0; index < Cols / 32; ++index) {
                bases.by_lane[index] = statistics.get(base_index(first) + 32 * index + wg.my_warp().thread());
            }
            load(wg, bases.values, statistics, base_index(first));
        }
        return bases;
    }

    /// Where a query's base lies in a step's statistics. Its delta is `strip_rows` further on.
    static KITTENS_DEVICE int base_index(int query) { return query + query / strip_rows * strip_rows; }

private:
    static KITTENS_DEVICE attention_row last_of(const attention_row& first) { return query_tile{first}[TileQ - 1]; }

    KITTENS_DEVICE bool is_hidden(const attention_row& first, int first_key) const {
        return rules.covers(first, last_of(first), {first_key, first_key + TileK}) == coverage::empty;
    }
};

}  // namespace kittens::kernels

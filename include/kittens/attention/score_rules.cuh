// What a window and a variant do to a tile of scores, whether its rows are queries or keys.
#pragma once

#include <kittens/attention/variants.cuh>
#include <kittens/base/math.cuh>

namespace kittens {

/// The queries along one side of a tile of scores: `per_head` adjacent ones of each of `heads` adjacent heads.
struct query_tile {
    attention_row first;
    int heads = 1;
    /// It has no effect if there is one head.
    divisor per_head = {};

    /// Places past the sequence's end or the last head repeat the last, so that variants are never asked about them.
    KITTENS_DEVICE attention_row operator[](int index) const {
        const int head = clamp(index / per_head, 0, heads - 1);
        const int query = first.query + index - head * per_head.value();
        return {first.batch, first.head + head, query < first.queries ? query : first.queries - 1, first.queries,
                first.keys};
    }
};

/// What the rows of a tile of scores are. With a row for each key, the columns are queries of one head.
enum class score_rows { queries, keys };

/// Variant may be a const reference, to use a kernel's member in place.
template <class Variant = plain_attention>
struct score_rules {
    using variant_type = std::remove_cvref_t<Variant>;
    static constexpr bool has_visible = requires { &variant_type::visible; };
    static constexpr bool has_sees = requires { &variant_type::sees; };
    static constexpr bool has_covers = requires { &variant_type::covers; };
    static constexpr bool has_score = std::is_same_v<variant_type, soft_cap_and_alibi> || requires {
        &variant_type::score;
    };
    /// Whether one tile may hold several heads.
    static constexpr bool same_mask_for_all_heads = !(has_visible || has_sees) || requires {
        requires variant_type::same_mask_for_all_heads;
    };
    static_assert(has_sees || !has_covers,
                  "kittens: give a variant that has covers() a sees() too, for its partial blocks");
    static_assert(has_visible || has_sees || has_score || std::is_same_v<variant_type, plain_attention>,
                  "kittens: give the variant one of visible(), sees() and score(), as a member that is not a template");

    sliding_window window;
    Variant variant;

    /// Both ends lie from 0 to row.keys. An empty range may end before it begins.
    KITTENS_DEVICE column_range visible(const attention_row& row) const {
        const column_range near = window.visible(row);
        column_range seen{clamp(near.begin, 0, row.keys), clamp(near.end, 0, row.keys)};
        if constexpr (has_visible) {
            const column_range own = variant.visible(row);
            seen = {clamp(own.begin, seen.begin, row.keys), clamp(own.end, 0, seen.end)};
        }
        return seen;
    }

    /// The queries whose window holds the key, in a sequence of these lengths. Both ends lie from 0 to `queries`.
    KITTENS_HOST_DEVICE column_range seen_by(int key, int queries, int keys) const {
        const int own_query = key + queries - keys;
        return {clamp(own_query - window.right, 0, queries), clamp(own_query + window.left + 1, 0, queries)};
    }

    /// What the whole mask leaves of the keys, which may run past the sequence's end, to the rows from first to last.
    KITTENS_DEVICE coverage covers(const attention_row& first, const attention_row& last, column_range keys) const {
        const column_range top = visible(first), bottom = visible(last);
        if (keys.end <= top.begin || keys.begin >= bottom.end) return coverage::empty;
        const coverage own = variant_covers(first, last, keys);
        return own == coverage::full && (keys.begin < bottom.begin || keys.end > top.end) ? coverage::partial : own;
    }

    /// Sets the scores that are hidden, or past the last key, to -inf. The tile's keys start at `first_key`. The window
    /// costs nothing if they all lie in `unmasked`, keys that it leaves to all the queries.
    template <score_rows Rows = score_rows::queries, detail::register_tile Tile>
    KITTENS_DEVICE void mask(typename Tile::scope scope, Tile& scores, const query_tile& queries, int first_key,
                             column_range unmasked = {INT32_MAX, 0}) const {
        const int end_key = first_key + (Rows == score_rows::queries ? Tile::cols : Tile::rows);
        const attention_row& first = queries.first;
        const auto kept = [&](int row) -> column_range {
            if constexpr (Rows == score_rows::queries) {
                const column_range keys = visible(queries[row]);
                return {keys.begin - first_key, keys.end - first_key};
            }
            const column_range seeing = seen_by(first_key + row, first.queries, first.keys);
            return {seeing.begin - first.query, first_key + row < first.keys ? seeing.end - first.query : 0};
        };
        if (end_key > unmasked.end || first_key < unmasked.begin) kittens::mask(scope, scores, kept, -infinity);
        if constexpr (has_sees || (has_visible && Rows == score_rows::keys)) {
            mask_pairs<Rows>(scope, scores, queries, {first_key, end_key});
        }
    }

    /// Whether `score_mod` has anything to do. If it has not, skip it and let the softmax scale the scores for free.
    KITTENS_DEVICE bool changes_scores() const {
        if constexpr (is_built_in) return built_in().capping.cap() != 0 || has_slopes();
        return has_score;
    }

    /// 0 without ALiBi. It is a load, which would cost 5% in every step, so `score_mod` takes it ready made.
    KITTENS_DEVICE float alibi_slope([[maybe_unused]] const attention_row& row) const {
        if constexpr (is_built_in) return has_slopes() ? built_in().bias.slopes[{row.batch, row.head}] : 0;
        return 0;
    }

    /// Scales the products and applies the variant's `score`, with a row for each query. `scale` and `alibi_slopes` are
    /// each a float or a `col_vector`.
    template <detail::register_tile Tile, class Scale, class Slopes>
    KITTENS_DEVICE void score_mod(typename Tile::scope scope, Tile& scores, const query_tile& queries, int first_key,
                                  const Scale& scale, [[maybe_unused]] const Slopes& alibi_slopes) const {
        scores *= scale;
        if constexpr (is_built_in) {
            const soft_cap capping = built_in().capping;
            const auto capped = [&](float score) { return capping.score(score, {}, 0); };
            if (std::is_same_v<variant_type, soft_cap> || capping.cap() != 0) map(scores, capped, scores);
            if (has_slopes()) add_alibi<score_rows::queries>(scope, scores, queries, first_key, alibi_slopes);
        } else if constexpr (has_score) {
            const auto score = [&](auto... pair) { return variant.score(pair...); };
            for_each_pair<score_rows::queries, true>(scope, scores, scores, queries, first_key, score);
        }
    }

    /// The same with a row for each key, for the backward pass. It also gives the derivative of `score`. The library's
    /// variants take no branch here, so it suits small pieces of a tile.
    template <detail::register_tile Tile>
    KITTENS_DEVICE void score_mod(typename Tile::scope scope, Tile& scores, Tile& derivatives,
                                  const query_tile& queries, int first_key, float scale,
                                  [[maybe_unused]] float alibi_slope) const {
        scores *= scale;
        fill(derivatives, 1);
        if constexpr (is_built_in) {
            if constexpr (!std::is_same_v<variant_type, alibi>) {
                const soft_cap capping = built_in().capping;  // without a cap, `score` gives 0 and `slope` 1
                const float uncapped = capping.cap() == 0 ? 1 : 0;
                const auto slope = [&](float score) { return capping.slope(score, {}, 0); };
                const auto capped = [&](float score) { return capping.score(score, {}, 0) + uncapped * score; };
                map(derivatives, slope, scores);
                map(scores, capped, scores);
            }
            if constexpr (!std::is_same_v<variant_type, soft_cap>) {
                add_alibi<score_rows::keys>(scope, scores, queries, first_key, alibi_slope);
            }
        } else if constexpr (has_score) {
            static_assert(
                requires { &variant_type::slope; },
                "kittens: give a variant that has score() its derivative, slope(), for the backward pass");
            const auto slope = [&](auto... pair) { return variant.slope(pair...); };
            const auto score = [&](auto... pair) { return variant.score(pair...); };
            for_each_pair<score_rows::keys>(scope, derivatives, scores, queries, first_key, slope);
            for_each_pair<score_rows::keys>(scope, scores, scores, queries, first_key, score);
        }
    }

private:
    static constexpr bool is_built_in = detail::one_of<variant_type, soft_cap, alibi, soft_cap_and_alibi>;

    KITTENS_DEVICE soft_cap_and_alibi built_in() const {
        if constexpr (std::is_same_v<variant_type, soft_cap>) {
            return {variant, {}};
        } else if constexpr (std::is_same_v<variant_type, alibi>) {
            return {soft_cap{0}, variant};
        } else {
            return variant;
        }
    }
    KITTENS_DEVICE bool has_slopes() const { return built_in().bias.slopes.data != nullptr; }

    KITTENS_DEVICE coverage variant_covers([[maybe_unused]] const attention_row& first,
                                           [[maybe_unused]] const attention_row& last,
                                           [[maybe_unused]] column_range keys) const {
        if constexpr (has_covers) return variant.covers(first, last, {keys.begin, clamp(keys.end, 0, first.keys)});
        return has_sees ? coverage::partial : coverage::full;
    }

    /// The part of the mask that one range for each row cannot express.
    template <score_rows Rows, class Tile>
    KITTENS_DEVICE void mask_pairs(typename Tile::scope scope, Tile& scores, const query_tile& queries,
                                   column_range keys) const {
        if (keys.begin >= queries.first.keys || queries.first.queries == 0) return;
        constexpr bool by_query = Rows == score_rows::queries;
        const attention_row first = queries[0];
        attention_row last = queries[(by_query ? Tile::rows : Tile::cols) - 1];
        last.head = first.head;
        if ((by_query ? variant_covers(first, last, keys) : covers(first, last, keys)) == coverage::full) return;
        const bool asks = by_query || variant_covers(first, last, keys) != coverage::full;
        for_each_pair<Rows>(scope, scores, scores, queries, keys.begin, [&](float score, attention_row row, int key) {
            bool is_seen = true;
            if constexpr (has_visible && !by_query) is_seen = key >= visible(row).begin && key < visible(row).end;
            if constexpr (has_sees) is_seen = is_seen && (!asks || variant.sees(row, key));
            return is_seen ? score : -infinity;
        });
    }

    /// As `alibi::score`, but with distances in floats, since converting each would cost as much as its exponential.
    template <score_rows Rows, class Tile, class Slopes>
    static KITTENS_DEVICE void add_alibi(typename Tile::scope scope, Tile& scores, const query_tile& queries,
                                         int first_key, const Slopes& slopes) {
        // A thread's columns lie at fixed steps from its first, so each row needs only the distance at that one.
        const auto distance_of = [&](position at) {
            if constexpr (Rows == score_rows::queries) return float(queries[at.row].own_key() - first_key - at.col);
            return float(first_key + at.row - queries.first.own_key() - at.col);
        };
        col_vector<Tile::rows, typename Tile::scope> distances;
        row_vector<Tile::cols, typename Tile::scope> steps;
        map(distances, distance_of, coordinates(scope));
        detail::for_each_run<decltype(steps)>(
            [&](detail::run_index run) { detail::set_pair(steps, run, 8.0f * run.group, 8.0f * run.group + 1); });
        const auto biased = [](float score, float slope, float distance, float step) {
            return fmaf(-slope, fabsf(distance - step), score);
        };
        map(scores, biased, scores, slopes, distances, steps);
    }

    /// Sets each result to `change(score, row, key)`. Positions past the sequence's end repeat its last. With
    /// ByDistance, what a functor derives from `own_key() - key` is computed once for a diagonal.
    template <score_rows Rows, bool ByDistance = false, class Tile, class Change>
    static KITTENS_DEVICE void for_each_pair(typename Tile::scope scope, Tile& results, const Tile& scores,
                                             const query_tile& queries, int first_key, Change&& change) {
        const attention_row& first = queries.first;
        const int last_key = first.keys - 1;
        if (first_key > last_key || first.queries == 0) return;
        if constexpr (Rows == score_rows::keys) {
            const auto anywhere = [&](float score, position at) {
                return change(score, queries[at.col], first_key + at.row < last_key ? first_key + at.row : last_key);
            };
            map(results, anywhere, scores, coordinates(scope));
        } else if (queries.heads == 1 && first.query + Tile::rows <= first.queries &&
                   first_key + Tile::cols <= first.keys) {
            const auto inside = [&](float score, position at, int distance) {
                const attention_row row{first.batch, first.head, first.query + at.row, first.queries, first.keys};
                return change(score, row, ByDistance ? row.own_key() - distance : first_key + at.col);
            };
            map(results, inside, scores, coordinates(scope), diagonals(scope, first.own_key() - first_key));
        } else {
            const auto anywhere = [&](float score, position at, int diagonal) {
                const int key = at.row - diagonal;  // a column would be kept in a register for the whole kernel
                return change(score, queries[at.row], key < last_key ? key : last_key);
            };
            map(results, anywhere, scores, coordinates(scope), diagonals(scope, -first_key));
        }
    }
};

}  // namespace kittens

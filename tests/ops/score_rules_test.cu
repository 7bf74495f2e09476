#include <tests/support/kernels.cuh>

namespace kittens::test {
namespace {

using ScoreRules = device_test;

/// Every member, each with a rule that the others cannot imitate.
struct odd_variant {
    KITTENS_HOST_DEVICE column_range visible(const attention_row& row) const { return {row.query / 4}; }
    KITTENS_HOST_DEVICE bool sees(const attention_row& row, int key) const {
        return row.query < row.queries && key < row.keys && (row.query + key + row.head) % 3 != 0;
    }
    KITTENS_HOST_DEVICE float score(float value, const attention_row& row, int key) const {
        return value * float(1 + key % 2) + float(row.own_key() - key + 100 * row.head);
    }
    KITTENS_HOST_DEVICE float slope(float /*value*/, const attention_row& /*row*/, int key) const {
        return float(1 + key % 2);
    }
};

/// Takes the same products both ways round, and gives the scores twice and the derivatives, with a row for each query.
template <class Variant>
struct apply_rules {
    using team = warps<1>;
    using tile = reg_tile<float, 16, 16, warp>;
    struct shared {};
    score_rules<Variant> rules;
    query_tile queries;
    int first_key;
    global_view<float, 2> products, by_query, by_key, derivatives;

    KITTENS_DEVICE void operator()(shared& /*memory*/) const {
        const warp me = this_warp();
        tile scores, slopes;
        load(me, scores, products);
        tile turned = transpose(me, scores);
        col_vector<16, warp> alibi_slopes;
        const auto slope_of = [&](position at) { return rules.alibi_slope(queries[at.row]); };
        map(alibi_slopes, slope_of, coordinates(me));
        rules.score_mod(me, scores, queries, first_key, 0.5f, alibi_slopes);
        rules.mask(me, scores, queries, first_key);
        store(me, by_query, scores);
        rules.score_mod(me, turned, slopes, queries, first_key, 0.5f, rules.alibi_slope(queries.first));
        rules.template mask<score_rows::keys>(me, turned, queries, first_key);
        store(me, by_key, transpose(me, turned));
        store(me, derivatives, transpose(me, slopes));
    }
};

/// `expected(scaled, row, key)` gives the score and its derivative, or -inf.
template <class Variant, class Expected>
void check_rules(const Variant& variant, float tolerance, Expected expected) {
    const matrix products = integer_matrix(16, 16, 1);
    const device_matrix<float> in(products), by_query(16, 16), by_key(16, 16), derivatives(16, 16);
    const sliding_window window{20, 3};
    for (const int heads : {1, 3}) {
        for (const auto [first_query, first_key] : {position{0, 0}, {16, 0}, {16, 32}, {32, 48}, {32, 64}}) {
            const int per_head = 16 / heads;
            const query_tile queries{{0, 1, first_query, 37, 50}, heads, divisor(per_head)};
            ASSERT_TRUE(runs(apply_rules<Variant>{
                {window, variant}, queries, first_key, in.view(), by_query.view(), by_key.view(), derivatives.view()}));
            const matrix results[] = {by_query.download(), by_key.download()}, slopes = derivatives.download();
            for (int index = 0; index < heads * per_head * 16; ++index) {
                const int i = index / 16, j = index % 16, key = first_key + j;
                const attention_row row{0, 1 + i / per_head, first_query + i % per_head, 37, 50};
                if (row.query >= row.queries) continue;
                const auto [score, slope] = expected(products(i, j) / 2, row, key);
                const bool is_near = key >= row.own_key() - 20 && key <= row.own_key() + 3 && key < row.keys;
                for (int way = 0; way < (heads == 1 ? 2 : 1); ++way) {
                    SCOPED_TRACE(testing::Message() << "way " << way << ", query " << row.query << ", key " << key);
                    if (!is_near || score == -infinity) {
                        ASSERT_EQ(results[way](i, j), -infinity);
                        continue;
                    }
                    ASSERT_NEAR(results[way](i, j), score, tolerance);
                    ASSERT_NEAR(way == 1 ? slopes(i, j) : slope, slope, tolerance);
                }
            }
        }
    }
}

TEST_F(ScoreRules, AVariantAndAWindowActAlikeOnRowsOfQueriesAndOfKeys) {
    const odd_variant variant;
    check_rules(variant, 0, [&](float value, const attention_row& row, int key) {
        const bool is_seen = key >= variant.visible(row).begin && variant.sees(row, key);
        return std::pair{is_seen ? variant.score(value, row, key) : -infinity, variant.slope(value, row, key)};
    });
}

TEST_F(ScoreRules, SoftCapAndAlibiAreEachOptional) {
    const device_matrix<float> slopes(matrix{1, 4, {0, 0.25f, -0.5f, 2}});
    for (const float cap : {0.0f, 3.0f}) {
        for (const bool biases : {false, true}) {
            const soft_cap_and_alibi both{soft_cap(cap), biases ? alibi{slopes.view()} : alibi{}};
            check_rules(both, cap * 0x1p-10f, [&](float value, const attention_row& row, int key) {
                const float squashed = cap == 0 ? 0 : std::tanh(value / cap), each[] = {0, 0.25f, -0.5f, 2};
                const float bias = biases ? each[row.head] * std::abs(float(row.own_key() - key)) : 0;
                return std::pair{(cap == 0 ? value : cap * squashed) - bias, 1 - squashed * squashed};
            });
        }
    }
}

}  // namespace
}  // namespace kittens::test

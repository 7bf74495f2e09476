// The parts that attention kernels are made of.
#include <kittens/kittens.cuh>

namespace api::attention_parts {

using namespace kittens;

using tile = shared_tile<bf16, 64, 64>;
using scores_tile = reg_tile<float, 64, 64>;

KITTENS_DEVICE bool rules(warpgroup wg, scores_tile& scores, scores_tile& derivatives, const alibi& bias) {
    const soft_cap_and_alibi both{.capping = soft_cap(30), .bias = bias};
    const score_rules<const soft_cap_and_alibi&> rules{.window = {}, .variant = both};
    const query_tile queries{.first = {}, .heads = 2, .per_head = divisor(32)};
    const float slope = rules.alibi_slope(queries[0]);
    if (rules.changes_scores()) rules.score_mod(wg, scores, queries, 0, log2_e * ln_2, slope);
    rules.mask(wg, scores, queries, 0, rules.visible(queries.first));
    rules.score_mod(wg, scores, derivatives, queries, 0, 1.0f, slope);
    rules.mask<score_rows::keys>(wg, scores, queries, 0);
    using plain = score_rules<>;
    static_assert(plain::same_mask_for_all_heads && sliding_window::same_mask_for_all_heads);
    static_assert(!plain::has_visible && !plain::has_sees && !plain::has_covers && !plain::has_score);
    return rules.covers(queries[0], queries[1], rules.seen_by(0, 1, 1)) == coverage::full;
}

KITTENS_DEVICE void sequences(const issuer& me, const attention_batch& batch, const sequence_map<tile>& typed,
                              const sequence_map<any_tile>& untyped) {
    const attention_sequence sequence = batch[batch.size - 1];
    const token_span tokens = batch.keys.span(sequence.batch);
    const sequence_origin origin = batch.queries.origin(sequence.batch, sequence.queries);
    tma::prefetch(me, typed.map);
    tma::prefetch(me, typed.at(origin, 0, {tokens.start, sequence.keys.length}));
    tma::prefetch(me, untyped.at<tile>(origin, 0, {untyped.bytes, 0}, cache_hint::evict_first));
    batch.queries.for_each_unused(0, 1, [](int /*token*/) {});
}

status make_maps(sequence_map<tile>& typed, sequence_map<any_tile>& untyped, global_view<const bf16, 4> view) {
    const token_axis tokens{.extent = 1, .starts = {}, .lengths = {}};
    KITTENS_TRY(make_sequence_map("q", typed, view, tokens));
    return make_sequence_map("q", untyped, view, tokens, shape_of<tile>, tokens.is_packed() ? 2 : 1);
}

KITTENS_DEVICE int tasks(const issuer& me, warpgroup wg, task_ring<position, warps<4>, 2>& tasks) {
    const auto none = [](position& /*task*/) { return false; };
    if (tasks.open_writer(me).push(none) != tasks.open_writer(wg).push(none)) return 0;
    int sum = 0;
    for (const position& task : tasks.open_reader(wg)) sum += task.row;
    auto reader = tasks.open_reader(wg);
    const auto task = reader.pop();
    if (task) sum += task->row + (*task).col;
    task.release();
    return sum;
}

}  // namespace api::attention_parts

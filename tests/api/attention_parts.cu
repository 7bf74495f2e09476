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

KITTENS_DEVICE float softmax(warpgroup wg, scores_tile& scores, scores_tile& output, const split_results& splits) {
    online_softmax<bf16> plain;
    online_softmax<e4m3, col_vector<64>, col_vector<64>> by_row;
    two_level_accumulator<scores_tile>::storage flushed;
    two_level_accumulator<scores_tile> two_level(wg, flushed);
    plain.start(wg, scores, 1);
    by_row.start(wg, scores, {});
    reg_tile<bf16, 64, scores_tile::cols> wide;
    reg_tile<e4m3, 64, scores_tile::cols> narrow;
    if (plain.update(wg, wide, scores) || by_row.update(wg, narrow, scores, true, [] {})) {
        two_level.rescale(output, by_row.correction(), two_level_accumulator<scores_tile>::period > 0);
    }
    plain.exponentiate(wg, wide, scores);
    fill(output, reduce(wg.my_warp(), scan(wg.my_warp(), 1.0f, plus{}), plus{}));
    for_each_row(wg, plain.correction(), [](int /*row*/, float /*value*/) {});
    two_level.finish(output);
    softmax_totals<> totals = plain.finish(wg);
    totals.add_sink(totals.lse());
    totals = {.factor = totals.factor, .peak = totals.peak, .sum = totals.sum};

    const split_part part{.index = 0, .parts = 2, .from = 0, .to = 1, .whole = 2, .first_slot = 0, .later_slots = 0};
    splits.store(
        wg, part, output, totals, [&](int row) { return row + part.slot(0) + part.of(1).begin; }, 0);
    splits.store_totals(wg, part, totals, [](int row) { return row; });
    elect(wg, [&](const issuer& me) { splits.counter(part).open(me); });
    splits.merge(wg.my_warp(), part, 1, splits.pieces(1),
                 [](int /*row*/, int /*col*/, const partial_output<8>& /*one*/) {});
    const softmax_sum both = softmax_sum{.peak = 0, .sum = 1} + softmax_sum::of_lse(0);
    const auto merged = merge_parts<4>(wg.my_warp(), 2, 1, [&](int /*part*/) { return partial_output<4>{both}; });
    return merged.values[0] + merged.total.lse() + both.under(1);
}

KITTENS_DEVICE int shares(warpgroup wg, share_schedule::progress& progress) {
    const share_schedule schedule(4, 2, 1);
    const auto segments = [](int index) { return share_schedule::segment{.items = index, .steps = 1}; };
    int sum = schedule.workers() + schedule.slots();
    for (const share_schedule::task& task : schedule.of(wg, 0, share_schedule::most_segments, segments, progress)) {
        sum += task.segment + task.item + task.part.parts;
    }
    return sum;
}

using narrow = shared_tile<e4m3, 64, 64>;

KITTENS_DEVICE void pages(warpgroup wg, paged_ring<2, warps<4>, narrow>& plain,
                          converting_ring<2, warps<4>, tile, 1, narrow>& widening, const paged_view<narrow>& cache) {
    const page_table table{.pages = {}, .page_size = divisor(16), .page_count = 1};
    const key_block rows = table.find<64>(wg, 0, 0, 0, {0, 64});
    auto loader = plain.open_loader(wg);
    loader.push(cache.at(rows));
    loader.push(cache.at<narrow>(key_block::unpaged({}, 0, 0), 64));
    loader.push(cache.at({key_block::form::partial, rows.page, rows.slot, rows.head}));
    loader.push(cache.map.at({}, 0, {0, 0}));
    loader.push([&](narrow& to) { transpose_interleaved(wg, to, plain.stage_tile(0)); });
    loader.flush();
    plain.open_reader(wg, false).pop().release();
    auto converting = widening.open_loader(wg, 1);
    converting.push(cache.at(rows));
    converting.flush();
    widening.open_reader(wg).pop().release();
}

KITTENS_DEVICE void convert_apart(warpgroup wg, converting_ring<2, warps<4>, tile, 1, narrow, true>& widening) {
    static_assert(converting_ring<2, warps<4>, tile, 1, narrow>::pieces == 1);
    widening.open_converter(wg).convert_next();
}

status make_views(paged_view<narrow>& typed, paged_view<any_tile>& untyped, global_view<const e4m3, 4> cache,
                  workspace_layout& layout, split_results& splits) {
    splits = split_results(layout.take<float>(8), layout.take<softmax_sum>(1), layout.take<uint64_t>(1), 1, 8, 2);
    KITTENS_TRY(make_paged_view("k", typed, cache));
    return make_paged_view("k", untyped, cache, shape_of<narrow>, 1);
}

}  // namespace api::attention_parts

// Attention's forward pass: O = softmax(scale * Q K^T) V. Where the keys come from, how heads share a tile, how the
// keys are split and the element types are independent choices, each the business of one part.
#pragma once

#include <kittens/kernels/attn/device/queries.cuh>
#include <kittens/kernels/attn/device/storage.cuh>

namespace kittens::kernels {

template <attention_config Config, attention_kind Kind, class Variant = plain_attention>
struct attention_forward {
    static_assert(why_invalid(Config, Kind) == nullptr,
                  "kittens: change the attention_config; why_invalid(config, kind) says how");
    static constexpr int tile_k = Config.tile_k, consumer_count = Config.tile_q / 64;
    static constexpr bool is_fp8 = Kind.q == dtype::e4m3;

    static_assert(std::is_destructible_v<score_rules<Variant>>);  // which checks the variant

    using plain_team = roles<producer<producer_registers(Config, Kind)>,
                             consumers<consumer_count, consumer_registers(Config, Kind)>, cluster_of<Config.cluster>>;
    /// A converter runs as one more consumer.
    using team = std::conditional_t<
        has_converter(Config, Kind),
        roles<producer<producer_registers(Config, Kind)>,
              consumers<consumer_count + 1, consumer_registers(Config, Kind), converter_registers(Config)>>,
        plain_team>;
    using shared = attention_storage<Config, Kind, plain_team, stages_that_fit<Config, Kind, plain_team>()>;
    using operand = typename shared::operand;
    using writer = result_writer<Config, Kind>;
    using walker = key_walk<Config, Kind, Variant>;

    static constexpr tile_shapes tiles =
        shapes_of<typename shared::q_tile, typename shared::k_ring::tile, typename shared::v_ring::tile,
                  typename writer::tile, typename shared::v_tile>;
    /// The soft-cap and ALiBi of the call's arguments come with the parameters.
    static constexpr bool has_own_variant = !std::is_same_v<Variant, soft_cap_and_alibi>;

    /// Each role waits for the previous kernel by itself, so that the producer can describe a dense task before that.
    static constexpr bool starts_early = true;

    attention_parameters given;
    [[no_unique_address]] std::conditional_t<has_own_variant, Variant, plain_attention> variant = {};

    KITTENS_DEVICE void prepare(const issuer& me) const {
        tma::prefetch(me, given.k.map.map);
        tma::prefetch(me, given.q.map);
        tma::prefetch(me, given.v.map.map);
    }

    KITTENS_DEVICE void operator()(shared& memory) const {
        const auto load = [&](warpgroup wg) { produce(wg, memory); };
        const auto attend = [&](warpgroup wg) { consume(wg, memory); };
        if constexpr (has_converter(Config, Kind)) {
            team::run(load, attend, [&](warpgroup wg) { widen(wg, memory); });
        } else {
            team::run(load, attend);
        }
    }

private:
    KITTENS_DEVICE walker walk() const {
        if constexpr (has_own_variant) {
            return {given, {given.window, variant}};
        } else {
            return {given, {given.window, given.scores}};
        }
    }

    template <class Ring, class Loader>
    static KITTENS_DEVICE void load_block(Loader& loader, const paged_view<any_tile>& from, key_block rows) {
        using tile = typename Ring::tile;
        KITTENS_ROLLED
        for (int col = 0; col < Ring::pieces * tile::cols; col += tile::cols) {
            if constexpr (Kind.paged) loader.push(from.at<tile>(rows, col));
            if constexpr (!Kind.paged) loader.push(from.map.at<tile>({rows.page, 0}, rows.head, {rows.slot, col}));
        }
    }

    template <class Loader>
    KITTENS_DEVICE void load_values(Loader& loader, key_block rows) const {
        if constexpr (is_fp8) {
            using tile = typename shared::v_tile;
            if (given.has_transposed_v)
                return loader.push_direct(given.transposed_v.at<tile>({rows.page, rows.head, 0, rows.slot}));
        }
        load_block<typename shared::v_ring>(loader, given.v, rows);
    }

    KITTENS_DEVICE void produce(warpgroup wg, shared& memory) const {
        if (takes_shares(Config) && given.schedule.kind == attention_schedule::order::shares) wait_for_prior_launch();
        const share_merger merger(wg, given, memory.merger);
        load_tasks(wg, memory, merger, std::make_index_sequence<consumer_count>{});
        if constexpr (takes_shares(Config)) merger.merge();
    }

    template <size_t... Consumer>
    KITTENS_DEVICE void load_tasks(warpgroup wg, shared& memory, const share_merger& merger,
                                   std::index_sequence<Consumer...> /*all*/) const {
        const int worker = static_cast<int>(static_cast<unsigned>(this_block().index().x) / Config.cluster);
        task_cursor<takes_shares(Config)> schedule(wg, given.schedule, worker, memory.schedule);
        auto tasks = memory.tasks.open_writer(wg);
        // Without pages each ring has a warp to itself, and the first describes the next task in the meantime.
        decltype(memory.q[0].open_loader(wg)) queries[] = {memory.q[Consumer].open_loader(wg, 1)...};
        auto keys = memory.k.open_loader(wg, 2);
        auto values = memory.v.open_loader(wg, 3);
        clear_spare_rows(wg, memory);

        // V is needed a turn after K, so it trails by a block, across tasks too. One that the producer converts
        // trails by itself.
        constexpr bool trails = Kind.kv != dtype::e4m3 || has_converter(Config, Kind);
        key_block before = key_block::unpaged({}, -1, 0);
        const auto next = [&](attention_work& work) {
            if (!schedule.take(work.task)) return false;
            walk().describe(work);
            if constexpr (takes_shares(Config)) merger.note(work.task);
            return true;
        };
        if (given.tasks_read_memory || walker::rule_set::has_visible || walker::rule_set::has_covers)
            wait_for_prior_launch();
        while (const attention_work* const work = tasks.push(next)) {
            wait_for_prior_launch();
            // Queries that move to registers leave their stage early. Keys that are held back must go first.
            constexpr bool q_first = holds_queries(Config, Kind) && (!widens(Kind) || has_converter(Config, Kind));
            if constexpr (q_first) (queries[Consumer].push(queries_in(*work, Consumer)), ...);
            // A producer that transposes has no time to read the task again for each block.
            constexpr bool holds_task = is_fp8 && producer_registers(Config, Kind) > 24;
            const std::conditional_t<holds_task, int, const int&> first_block = work->first_block;
            const key_block top = walk().unpaged(*work, 0);
            KITTENS_ROLLED
            for (int block = work->last_block;; block = walk().block_before(*work, block)) {
                const key_block rows = holds_task && !walk().is_paged()
                                           ? key_block{top.kind, top.page, top.slot + block * tile_k, top.head}
                                           : walk().find(wg, *work, block);
                load_block<typename shared::k_ring>(keys, given.k, rows);
                if (!trails || before.head >= 0) load_values(values, trails ? before : rows);
                before = rows;
                if (!q_first && block == work->last_block) (queries[Consumer].push(queries_in(*work, Consumer)), ...);
                if (block == first_block) break;
            }
            schedule.advance();
            // A task that is taken from a queue too early could have gone to an idle worker.
            if (!given.schedule.is_dealt()) sync(wg);
        }
        if (trails && before.head >= 0) load_values(values, before);
        keys.flush();
        values.flush();
        if constexpr (takes_shares(Config)) merger.announce();
    }

    KITTENS_DEVICE auto queries_in(const attention_work& work, int consumer) const {
        const attention_sequence& of = work.task.sequence;
        const sequence_origin origin = given.schedule.batch.queries.origin(of.batch, of.queries);
        const attention_row& first = work.queries[consumer].first;
        return given.q.at<typename shared::q_tile>(origin, first.head, {first.query, 0}, cache_hint::evict_first);
    }

    /// Rows that no head fills are never loaded, and what they held could send the softmax down its slow path.
    KITTENS_DEVICE void clear_spare_rows(warpgroup wg, shared& memory) const {
        const int rows = given.packing.heads * given.packing.queries.value();
        if (rows == 64) return;
        KITTENS_ROLLED
        for (int index = rows * Config.head_dim + wg.thread(); index < 64 * Config.head_dim; index += 128) {
            for (auto& ring : memory.q)
                ring.stage_tile(0).set(index / Config.head_dim, index % Config.head_dim, operand{});
        }
        publish(wg);
    }

    KITTENS_DEVICE void widen(warpgroup wg, shared& memory) const {
        auto keys = memory.k.open_converter(wg);
        auto values = memory.v.open_converter(wg);
        bool has_values = false;
        for (const attention_work& work : memory.tasks.open_reader(wg)) {
            KITTENS_ROLLED
            for (int block = work.last_block;; block = walk().block_before(work, block)) {
                keys.convert_next();
                if (has_values) values.convert_next();
                has_values = true;
                if (block == work.first_block) break;
            }
        }
        if (has_values) values.convert_next();
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        using query_type = query_operand<Config, Kind, typename shared::q_ring>;
        using accumulator = two_level_accumulator<typename writer::output_tile>;
        wait_for_prior_launch();
        if (given.fills_gpu) allow_dependent_launch();
        const auto& rules = walk().rules;
        const writer results{given, wg, memory.out[wg.index()]};
        tile_results{given, wg}.clear_unused_tokens(consumer_count);
        auto tasks = memory.tasks.open_reader(wg);
        auto keys = memory.k.open_reader(wg, Kind.paged);
        auto values = memory.v.open_reader(wg, Kind.paged);
        auto work = tasks.pop();
        if (!work) return work.release();

        const turnstile<plain_team> turn(wg);
        online_softmax<operand, typename query_type::scale_type> softmax;
        reg_tile<float, 64, tile_k> scores;
        reg_tile<operand, 64, tile_k> probabilities;
        typename writer::output_tile output;
        [[maybe_unused]] typename accumulator::storage flushed;
        [[maybe_unused]] accumulator two_level(wg, flushed);
        write_mode output_mode = write_mode::overwrite;

        // The rest of a task stays in shared memory, which saves registers. `block` is negative after the last task.
        int block = 0, first_block = 0;
        column_range unmasked;
        col_vector<64> alibi_slopes;
        const auto begin_task = [&] {
            block = work->last_block, first_block = work->first_block, unmasked = work->unmasked;
            const auto slope_of = [&](position at) { return rules.alibi_slope(work->queries[wg.index()][at.row]); };
            map(alibi_slopes, slope_of, coordinates(wg));
        };
        const auto end_tasks = [&] { work.release(), block = -1; };
        begin_task();
        query_type queries(wg, memory.q[wg.index()], given.outputs.is_fp16);

        const auto start_scores = [&](const auto& key) {
            return mma(wg, scores, queries.values(), transposed(slot(key)), write_mode::overwrite);
        };
        const auto start_output = [&](const auto& value) {
            if constexpr (is_fp8) {
                return mma(wg, output, probabilities, transposed(slot(value)), output_mode);
            } else {
                return mma(wg, output, probabilities, slot(value), output_mode);
            }
        };
        const auto apply_rules = [&](const auto& key) {
            key.release_after_mma();
            if (block == first_block) queries.release();
            const query_tile& rows = work->queries[wg.index()];
            if (rules.changes_scores())
                rules.score_mod(wg, scores, rows, block * tile_k, queries.scale(work->scale), alibi_slopes);
            rules.mask(wg, scores, rows, block * tile_k, unmasked);
        };
        const auto start_softmax = [&] {
            softmax.start(wg, scores, rules.changes_scores() ? query_type::unscaled() : queries.scale(work->scale));
        };
        // With three consumers, overlapping a consumer's own product costs more in copies than it gains.
        const auto next_softmax = [&](bool restarts, const auto& end_output) {
            if constexpr (consumer_count == 3) return end_output(), softmax.update(wg, probabilities, scores, restarts);
            return softmax.template update<guesses_range(Config, Kind)>(wg, probabilities, scores, restarts,
                                                                        end_output);
        };
        // Ping-pong: in its turn a consumer starts this block's scores and the previous block's output. It has
        // nothing to do until the scores are complete, so `meanwhile` is free.
        const auto take_turn = [&](bool may_be_gathered, auto&& meanwhile, auto&& on_scores) {
            const auto key = keys.pop(may_be_gathered);
            turn.wait();
            const auto scoring = start_scores(key);
            const auto value = values.pop(may_be_gathered);
            const auto summing = start_output(value);
            turn.pass();
            meanwhile();
            wait<1>(scoring);
            apply_rules(key);
            on_scores([&] { wait(summing), value.release_after_mma(); });
        };

        const auto first_scores = [&] {
            const auto key = keys.pop(walk().is_paged());
            wait(start_scores(key));
            apply_rules(key);
            start_softmax();
        };
        col_vector<64> factor;
        const auto last_output = [&](auto&& meanwhile) {
            const auto value = values.pop(walk().is_paged());
            const auto summing = start_output(value);
            meanwhile();
            wait(summing);
            value.release_after_mma();
        };
        const auto finish = [&](const auto& done) {
            if constexpr (is_fp8) two_level.finish(output);
            results.write(*done, output, factor);
            done.release();
        };

        if constexpr (overlaps_tasks(Config, Kind)) first_scores();
        while (block >= 0) {
            if constexpr (!overlaps_tasks(Config, Kind)) first_scores();
            softmax.exponentiate(wg, probabilities, scores);
            output_mode = write_mode::overwrite;
            for (bool may_be_gathered = walk().is_paged(); block > first_block;) {
                block = walk().block_before(*work, block);
                const bool flushes = is_fp8 && static_cast<unsigned>(block + 1) % (accumulator::period / tile_k) == 0;
                const auto look_ahead = [&] { may_be_gathered = walk().may_gather_before(block, first_block); };
                take_turn(may_be_gathered, look_ahead, [&](const auto& end_output) {
                    if (!next_softmax(flushes, end_output)) return;
                    if constexpr (is_fp8) two_level.rescale(output, softmax.correction(), flushes);
                    if constexpr (!is_fp8) output *= softmax.correction();
                });
                output_mode = write_mode::accumulate;
            }
            if constexpr (overlaps_tasks(Config, Kind)) {
                const auto done = std::move(work);
                const auto sum_up = [&] { factor = results.begin(*done, softmax.finish(wg)); };
                const auto restart = [&](const auto& end_output) { start_softmax(), end_output(); };
                work = tasks.pop();
                work ? (begin_task(), queries.next(), take_turn(walk().is_paged(), sum_up, restart))
                     : (end_tasks(), last_output(sum_up));
                finish(done);
            } else {
                last_output([&] { factor = results.begin(*work, softmax.finish(wg)); });
                finish(work);
                work = tasks.pop();
                work ? (begin_task(), queries.next()) : end_tasks();
            }
        }
        results.finish();
    }
};

}  // namespace kittens::kernels

// The backward pass's main kernel. Everything is transposed, so that keys are rows and P and dS are register operands:
//
//     P = exp(K * Q^T - lse)     dP = V * dO^T     dS = P x (dP - delta)
//     dV += P * dO               dK += dS * Q      dQ += dS^T * K
//
// dK and dV stay in registers for a whole task. Each step's dQ is added to that of the tasks with earlier keys.
// `backward_layout` says how the two consumers divide a step.
#pragma once

#include <kittens/kernels/attn/backward/device/exchange.cuh>
#include <kittens/kernels/attn/backward/device/steps.cuh>

namespace kittens::kernels {

template <backward_key Key, class Variant = plain_attention>
struct attention_backward_kernel {
    using T = element_of<Key.type>;
    static constexpr backward_layout layout{Key.config};
    static constexpr int tile_q = layout.tile_q, tile_k = layout.tile_k, score_cols = layout.score_cols;
    static constexpr int dq_cols = layout.dq_cols, dk_cols = layout.dk_cols, dv_cols = layout.dv_cols;
    static constexpr bool shares_keys = layout.shares_keys, is_crowded = layout.is_crowded,
                          holds_keys = layout.holds_keys;

    using team = roles<producer<24>, consumers<2, 240>>;
    using steps =
        backward_steps<tile_q, tile_k, std::conditional_t<Key.changes_scores != 0, soft_cap_and_alibi, Variant>>;
    template <int Rows, int Cols, int Share = Cols>  // no panel may span two consumers' shares
    using operand = shared_tile<T, Rows, Cols, Share % 64 == 0 ? swizzle::bytes128 : swizzle::bytes64>;
    using k_tile = operand<tile_k, layout.head_dim, dq_cols>;
    using v_tile = operand<tile_k, layout.value_dim>;
    using q_tile = operand<tile_q, layout.head_dim, dk_cols>;
    using dout_tile = operand<tile_q, layout.value_dim, dv_cols>;
    using statistics = shared_vector<float, 2 * tile_q>;
    using exchange = consumer_exchange<team, operand<tile_k, tile_q>[shares_keys ? 2 : 1]>;  // dS, and perhaps P
    using sums = ordered_sums<team, T, layout.sum_cols, (dq_cols | dk_cols | dv_cols) % 64 == 0 ? 64 : 32>;
    using out_tile = typename sums::tile;
    static constexpr tile_shapes tiles = shapes_of<q_tile, k_tile, v_tile, dout_tile, out_tile, statistics>;

    struct shared {
        ring<layout.k_stages, team, k_tile> k{"k"};
        ring<1, team, v_tile> v{"v"};
        ring<layout.q_stages, team, q_tile, statistics> q{"q"};
        ring<layout.dout_stages, team, dout_tile> dout{"dout"};
        exchange scores;
        sums out;
        task_ring<backward_task, warps<team::consumer_warps + 2>, 2> tasks;  // the store warps read it too
    };
    static_assert(sizeof(shared) <= layout.bytes());

    backward_parameters given;
    [[no_unique_address]] Variant variant = {};

    KITTENS_DEVICE void prepare(const issuer& me) const {
        for (const auto* map : {&given.k, &given.q, &given.dout, &given.v}) tma::prefetch(me, map->map);
        tma::prefetch(me, given.statistics);
    }

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (given.fills_gpu) allow_dependent_launch();
        team::run([&](const issuer& me) { produce(me, memory); }, [&](warpgroup wg) { consume(wg, memory); },
                  [&](courier me) { store_results(me, memory); });
    }

private:
    KITTENS_DEVICE steps steps_of(const backward_task& task) const {
        if constexpr (Key.changes_scores != 0) {
            return {given, {given.window, given.scores}, task};
        } else {
            return {given, {given.window, variant}, task};
        }
    }

    KITTENS_DEVICE void produce(const issuer& me, shared& memory) const {
        auto tasks = memory.tasks.open_writer(me);
        auto keys = memory.k.open_writer(me);
        auto values = memory.v.open_writer(me);
        auto queries = memory.q.open_writer(me);
        auto douts = memory.dout.open_writer(me);
        const queue_schedule queue(&given.space.queue->taken, given.space.queue->tasks, this_block().grid().x);
        auto mine = queue.of(this_block().index().x);
        const auto take = [&](backward_task& task) {
            if (mine.empty()) return false;
            task = given.space.tasks[*mine];
            task.first_step = steps_of(task).first_from(task.first_step);
            return true;
        };
        for (; const backward_task* task = tasks.push(take); ++mine) {
            const steps walk = steps_of(*task);
            const auto k = [&] { return walk.template keys_in<k_tile>(given.k); };
            const auto v = [&] { return walk.template keys_in<v_tile>(given.v); };
            KITTENS_ROLLED
            for (int step = task->first_step; step < task->end_step; step = walk.after(step)) {
                // What has a ring of one stage comes last, and meanwhile goes to L2.
                const bool is_first = step == task->first_step;
                if (is_first) layout.k_stages > 1 ? keys.push(k()) : tma::prefetch(me, k()), tma::prefetch(me, v());
                const attention_row row = walk.row_of(step);
                const auto dout = walk.template queries_in<dout_tile>(given.dout, row);
                if (layout.dout_stages == 1) tma::prefetch(me, dout);
                queries.push(walk.template queries_in<q_tile>(given.q, row),
                             walk.template statistics_of<statistics>(row));
                douts.push(dout);
                if (is_first) values.push(v());
                if (is_first && layout.k_stages == 1) keys.push(k());
            }
        }
    }

    /// A consumer's 64 rows of K or V, as the left operand of a product.
    template <class Tile>
    static KITTENS_DEVICE auto my_rows(warpgroup wg, const Tile& tile) {
        const auto rows = subtile<64, Tile::cols>(tile, {shares_keys ? 0 : wg.index(), 0});
        if constexpr (holds_keys) {
            reg_tile<T, 64, Tile::cols> held;
            load(wg, held, rows);
            return held;
        } else {
            return rows;
        }
    }

    /// Starts one part of the scores or of dP.
    template <class Tile>
    static KITTENS_DEVICE auto start_pairs(warpgroup wg, auto& result, auto& keys, const Tile& queries, int part) {
        // Without this, a task's descriptors are all kept in registers.
        if constexpr (!holds_keys) schedule_fence(keys);
        return mma(wg, result, keys, transposed(subtile<score_cols, Tile::cols>(queries, {part, 0})),
                   write_mode::overwrite);
    }

    /// A consumer does its arithmetic while a product of its own runs, and the two meet only to exchange dS.
    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        constexpr bool dp_waits = steps::rule_set::has_score && !holds_keys;  // the variant needs its registers
        constexpr bool loads_ahead = !holds_keys && dk_cols + dv_cols + dq_cols <= 320;
        auto keys = memory.k.open_reader(wg);
        auto values = memory.v.open_reader(wg);
        auto queries = memory.q.open_reader(wg);
        auto douts = memory.dout.open_reader(wg);
        typename exchange::end both(memory.scores, wg);
        auto &all_ds = memory.scores.contents[0], &all_p = memory.scores.contents[shares_keys ? 1 : 0];
        const int me = wg.index(), my_keys = shares_keys ? 0 : me, first_part = shares_keys ? me : 0;
        reg_tile<float, 64, dk_cols> dk;
        reg_tile<float, 64, dv_cols> dv;
        reg_tile<float, 64, dq_cols> dq;
        reg_tile<float, 64, score_cols> scores, dp;
        reg_tile<T, 64, score_cols> p, ds;
        for (const backward_task& task : memory.tasks.open_reader(wg)) {
            if (task.first_step == task.end_step) {  // with no step, it still takes its turn
                memory.out.send(wg, decltype(dv){}), memory.out.send(wg, decltype(dk){}, given.scale);
                continue;
            }
            const steps walk = steps_of(task);
            write_mode mode = write_mode::overwrite;
            const auto key = keys.pop();
            auto query = queries.pop();
            auto k = my_rows(wg, slot(key));
            auto s_product = start_pairs(wg, scores, k, slot(query), first_part);
            const auto bases_of = [&](int part) {
                return steps::template bases_of<score_cols>(wg, slot<1>(query), part * score_cols);
            };
            query_bases<score_cols> bases{};
            if constexpr (loads_ahead) bases = bases_of(first_part);
            const auto value = values.pop();
            auto v = my_rows(wg, slot(value));
            in_flight<decltype(dv), std::conditional_t<shares_keys, void, decltype(p)>> dv_product{};
            in_flight<decltype(dk), std::conditional_t<shares_keys, void, decltype(ds)>> dk_product{};
            const auto start_dq = [&] {
                if constexpr (is_crowded) wait(dk_product);
                if constexpr (!shares_keys) both.pop();
                const auto product =
                    mma(wg, dq, transposed(subtile<tile_k, 64>(all_ds, {0, tile_q == 128 ? me : 0})),
                        subtile<tile_k, dq_cols>(slot(key), {0, tile_q == 128 ? 0 : me}), write_mode::overwrite);
                if constexpr (!is_crowded) wait<1>(dk_product);
                query.release_after_mma();
                return product;
            };
            // The second half of a wide dQ leaves half a step later, when L2 has taken the first.
            constexpr bool staggers_dq = shares_keys && dq_cols == 2 * layout.sum_cols;
            reg_tile<float, 64, layout.sum_cols> half{};
            bool holds_half = false;
            for (int step = task.first_step;;) {
                const auto dout = douts.pop();
                const bool is_edge = step < walk.unmasked.begin || step >= walk.unmasked.end;
                KITTENS_UNROLL
                for (int index = 0; index < (shares_keys ? 1 : tile_q / score_cols); ++index) {
                    const int part = first_part + index, col = part * score_cols;
                    if (index > 0)
                        wait<1>(dv_product), s_product = start_pairs(wg, scores, k, slot(query), part),
                                             wait<1>(dk_product);
                    if (index > 0 || !loads_ahead) bases = bases_of(part);
                    decltype(start_pairs(wg, dp, v, slot(dout), part)) dp_product{};
                    if constexpr (!dp_waits) dp_product = start_pairs(wg, dp, v, slot(dout), part);
                    if constexpr (!steps::rule_set::has_score) schedule_fence();  // or dP would wait for the bases
                    wait<dp_waits ? 0 : 1>(s_product);
                    p = walk.template probabilities<T>(wg, scores, step, is_edge, {64 * my_keys, col}, slot<1>(query),
                                                       bases);
                    if constexpr (dp_waits) dp_product = start_pairs(wg, dp, v, slot(dout), part);
                    row_vector<score_cols> deltas;
                    const auto load_deltas = [&] {
                        load(wg, deltas, slot<1>(query), steps::base_index(col) + steps::strip_rows);
                    };
                    if constexpr (!steps::rule_set::has_score) load_deltas();  // before dV takes the bandwidth
                    if constexpr (shares_keys) {
                        both.claim(), store(wg, subtile<64, score_cols>(all_p, {0, part}), p);
                    } else {
                        dv_product = mma(wg, dv, p, subtile<score_cols, dv_cols>(slot(dout), {part, 0}), mode);
                    }
                    wait<shares_keys ? 0 : 1>(dp_product);
                    if constexpr (steps::rule_set::has_score) load_deltas();
                    map(
                        ds, [](float weight, float pair, float delta) { return weight * (pair - delta); }, scores, dp,
                        deltas);
                    if constexpr (!shares_keys) {
                        dk_product = mma(wg, dk, ds, subtile<score_cols, dk_cols>(slot(query), {part, 0}), mode);
                        mode = write_mode::accumulate;
                        if (index == 0) both.claim();
                    }
                    store(wg, subtile<64, score_cols>(all_ds, {my_keys, part}), ds);
                }
                both.commit();
                if constexpr (shares_keys) {
                    both.pop();
                    dv_product = mma(wg, dv, all_p, subtile<64, dv_cols>(slot(dout), {0, me}), mode);
                    dk_product = mma(wg, dk, all_ds, subtile<64, dk_cols>(slot(query), {0, me}), mode);
                    mode = write_mode::accumulate;
                    if (staggers_dq && holds_half) memory.out.send(wg, half, given.scale);
                }
                step = walk.after(step);
                wait<1>(dv_product), dout.release_after_mma();
                if (step == walk.end_step) break;  // before dQ starts, or ptxas serialises the products
                const auto dq_product = start_dq();
                query = queries.pop();
                if constexpr (loads_ahead) bases = bases_of(first_part);  // behind dQ's stores they would be late
                if constexpr (!is_crowded) s_product = start_pairs(wg, scores, k, slot(query), first_part);
                wait<is_crowded ? 0 : 1>(dq_product), both.release();
                if constexpr (staggers_dq) {
                    holds_half = !memory.out.send_first_half(wg, dq, given.scale),
                    half = columns<layout.sum_cols>(dq, 1);
                } else {
                    memory.out.send(wg, dq, given.scale);
                }
                if constexpr (is_crowded) s_product = start_pairs(wg, scores, k, slot(query), first_part);
            }
            value.release_after_mma();
            memory.out.send(wg, dv);
            if constexpr (is_crowded) wait(dk_product), memory.out.send(wg, dk, given.scale);
            const auto dq_product = start_dq();
            if constexpr (!is_crowded) memory.out.send(wg, dk, given.scale);
            wait(dq_product), both.release(), key.release_after_mma();
            memory.out.send(wg, dq, given.scale);
        }
    }

    /// Delivers what its consumer sends: each step's dQ, and dV and dK just before the last one.
    KITTENS_DEVICE void store_results(courier store_warp, shared& memory) const {
        auto out = memory.out.open(store_warp);
        const int me = store_warp.consumer();
        for (const backward_task& task : memory.tasks.open_reader(store_warp.my_warp())) {
            const steps walk = steps_of(task);
            int step = task.first_step, next = walk.after(step);
            KITTENS_ROLLED
            for (int left = 2; left > 0 || step < task.end_step;) {
                gradient_delivery<out_tile> one;
                if (left > 0 && next >= task.end_step) {
                    const int width = --left == 1 ? dv_cols : dk_cols;
                    one = walk.template dv_or_dk<out_tile>(
                        left == 1, me, shares_keys ? position{0, me * width} : position{64 * me, 0}, width);
                } else {
                    one = walk.template dq_of<out_tile>(
                        step, me, tile_q == 128 ? position{64 * me, 0} : position{0, me * dq_cols}, dq_cols);
                    step = next, next = walk.after(next);
                    if (!one.turn.is_last) {  // the usual case, which must keep up with the consumer
                        out.add(dq_cols, one.turn);
                        continue;
                    }
                }
                out.deliver(one.width, one.turn, one.to);
            }
            out.flush();
        }
    }
};

}  // namespace kittens::kernels

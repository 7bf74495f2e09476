// The backward pass's main kernel. With P the weights, and everything transposed so that keys are rows:
//
//     dV += P * dO      dS = P x (V * dO^T - rowsum(dO x O))      dK += dS * Q      dQ += dS^T * K
//
// dK and dV stay in registers for a whole task. Each step's dQ is added to the workspace.
#pragma once

#include <kittens/kernels/attn/backward/device/weights.cuh>

namespace kittens::kernels {

/// Keys in a task. Of 128 each consumer has its own 64; with 64 each has half the columns of dK and dV.
template <int Dim>
inline constexpr int backward_tile_k = Dim <= 128 ? 128 : 64;
/// Queries in a step. Of 128 each consumer has its own 64 rows of dQ; with 64 each has half its columns.
template <int Dim>
inline constexpr int backward_tile_q = Dim == 64 ? 128 : 64;

template <int Dim, class T, class Variant>
struct attention_backward_kernel : backward_weights<backward_tile_q<Dim>, backward_tile_k<Dim>, Variant> {
    static constexpr int dim = Dim, tile_q = backward_tile_q<Dim>, tile_k = backward_tile_k<Dim>;
    static constexpr int k_stages = dim == 256 ? 1 : 2, q_stages = dim == 64 ? 3 : 2;
    static constexpr bool splits_keys = tile_k == 128, splits_queries = tile_q == 128, holds_keys = dim == 64;
    static constexpr int kv_cols = splits_keys ? dim : dim / 2, q_cols = splits_queries ? dim : dim / 2;
    /// Where registers are short, dQ overlaps no other product, and a variant's arithmetic does not overlap dP.
    static constexpr bool is_crowded = dim == 256;
    static constexpr bool weighs_alone = kv_cols == 128 && !std::is_same_v<Variant, plain_attention>;
    static constexpr swizzle panels = dim == 192 ? swizzle::bytes64 : swizzle::bytes128;

    using team = roles<producer<24>, consumers<2, 240>>;
    using key_tile = shared_tile<T, tile_k, dim, panels>;
    using query_tile = shared_tile<T, tile_q, dim, panels>;
    using statistic = shared_vector<float, tile_q>;
    using out_relay = relay<team, T, dim == 256 ? 64 : kv_cols, dim <= 128 ? 64 : dim == 192 ? 48 : 32>;

    struct shared {
        shared_tile<T, tile_k, tile_q> ds;
        out_relay out;
        ring<k_stages, team, key_tile> k{"k"};
        ring<1, team, key_tile> v{"v"};
        ring<q_stages, team, query_tile, query_tile, statistic, statistic> q{"q"};
        ring<2, warps<10>, gathered<backward_work>> work{"work"};  // couriers read it too
        semaphore<team::consumer_warps> ds_stored{"ds stored"}, ds_read{"ds read"};
    };

    token_map<query_tile> q, dout;
    token_map<key_tile> k, v;
    token_map<typename out_relay::tile> dk, dv;
    tensor_map<statistic, 3> statistics;

    KITTENS_DEVICE void prepare(const issuer& me) const {
        tma::prefetch(me, k.map);
        tma::prefetch(me, q.map);
        tma::prefetch(me, dout.map);
        tma::prefetch(me, statistics);
        tma::prefetch(me, v.map);
    }

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (this->fills_gpu) allow_dependent_launch();
        team::run([&](const issuer& me) { produce(me, memory); }, [&](warpgroup wg) { consume(wg, memory); },
                  [&](courier me) { deliver(me, memory); });
    }

private:
    template <class Map>
    KITTENS_DEVICE auto keys_in(const Map& map, const backward_work& at, position corner = {}) const {
        const sequence_origin origin = this->strips.batch.keys.origin(at.sequence.batch, at.sequence.keys);
        return map.at(origin, at.kv_head, {at.first_key + corner.row, corner.col}, cache_hint::evict_first);
    }

    KITTENS_DEVICE void produce(const issuer& me, shared& memory) const {
        auto works = memory.work.open_gatherer(me);
        auto keys = memory.k.open_writer(me);
        auto values = memory.v.open_writer(me);
        auto queries = memory.q.open_writer(me);
        while (true) {
            const backward_work at = this->next_work();
            works.push([&](backward_work& told) { told = at; });
            if (at.end_step == 0) break;
            // These have no free stage until the last task ends.
            if constexpr (k_stages == 1) tma::prefetch(me, keys_in(k, at));
            if constexpr (k_stages > 1) keys.push(keys_in(k, at));
            tma::prefetch(me, keys_in(v, at));
            const sequence_origin origin = this->strips.batch.queries.origin(at.sequence.batch, at.sequence.queries);
            const int first_row = clamp(at.first_strip, 0, INT32_MAX) * query_strips::rows;
            KITTENS_ROLLED
            for (int step = at.first_step; step < at.end_step; step = this->step_from(at, step + 1)) {
                const auto [head, first] = this->block_of(at, step);
                queries.push(q.at(origin, head, {first, 0}), dout.at(origin, head, {first, 0}),
                             statistics.at({head, 0, first_row + first}), statistics.at({head, 1, first_row + first}));
                if (step != at.first_step) continue;
                values.push(keys_in(v, at));
                if constexpr (k_stages == 1) keys.push(keys_in(k, at));
            }
        }
    }

    /// The first to come to a strip's sums overwrites them, so that nothing has to clear them.
    KITTENS_DEVICE void deliver(courier me, shared& memory) const {
        constexpr int written = 1 << 30;
        auto works = memory.work.open_reader(me.my_warp());
        auto out = memory.out.open(me);
        const int index = me.consumer(), first_col = splits_queries ? 0 : index * q_cols;
        while (true) {
            const auto work = works.pop();
            const backward_work& at = slot(work);
            if (at.end_step == 0) return work.release();
            // Claiming a strip while the other courier still waits in the last task could close a circle of waits.
            named_barrier<0, 2>::sync(me.my_warp());
            const int cols = at.first_strip < 0 ? 0 : this->strips.dim - first_col;
            for (int step = at.first_step; step < at.end_step;) {
                const auto block = this->block_of(at, step);
                const int strip = at.first_strip + block.first / query_strips::rows + (splits_queries ? index : 0);
                const global_counter counter{this->strips.counters_of(strip, block.head) +
                                             (splits_queries ? 0 : index)};
                step = this->step_from(at, step + 1);
                if (step == at.end_step) {
                    const position corner = splits_keys ? position{64 * index, 0} : position{0, index * kv_cols};
                    out.template deliver<kv_cols>(keys_in(dv, at, corner));
                    out.template deliver<kv_cols>(keys_in(dk, at, corner));
                }
                bool is_first = false;
                if (cols > 0) {
                    elect(me.my_warp(), [&](const issuer& one) {
                        if (this->deterministic) {
                            const int turn = this->visits_before(at, block);
                            is_first = turn == 0;
                            counter.wait_for(one, turn);
                        } else if (counter.value(one) < written) {
                            is_first = atomic_add(counter.count, 1) == 0;
                            if (!is_first) counter.wait_for(one, written);
                        }
                    });
                    sync(me.my_warp());
                }
                out.template deliver_sums<q_cols>(this->strips.sums_of(strip, block.head) + 64 * first_col, cols,
                                                  is_first ? write_mode::overwrite : write_mode::accumulate);
                elect(me.my_warp(), [&](const issuer& one) {
                    if (cols <= 0 || !(is_first || this->deterministic)) return;
                    tma::wait_for_writes(one);
                    counter.raise(one, this->deterministic ? 1 : written);
                });
                sync(me.my_warp());
            }
            work.release();
        }
    }

    /// A consumer does all its arithmetic while a product of its own runs, and the two meet only to share dS.
    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        constexpr int part_q = 64, parts = tile_q / part_q;
        auto works = memory.work.open_reader(wg);
        auto keys = memory.k.open_reader(wg);
        auto values = memory.v.open_reader(wg);
        auto queries = memory.q.open_reader(wg);
        auto out = memory.out.open(wg);
        auto work = works.pop();
        if (slot(work).end_step == 0) return work.release();

        const int my_keys = splits_keys ? wg.index() : 0, my_kv_cols = splits_keys ? 0 : wg.index();
        const int my_queries = splits_queries ? wg.index() : 0, my_q_cols = splits_queries ? 0 : wg.index();
        reg_tile<float, 64, kv_cols> dk_sums, dv_sums;
        reg_tile<float, 64, q_cols> dq_sums;
        reg_tile<float, 64, part_q> scores, dp;
        reg_tile<T, 64, part_q> weights, ds;
        [[maybe_unused]] reg_tile<T, 64, dim> k_held{}, v_held{};
        write_mode mode = write_mode::overwrite;
        int step = 0, end_step = 0, round = 0;
        column_range unmasked;

        const auto take = [&](auto& from, [[maybe_unused]] auto& held) {
            auto stage = from.pop();
            if constexpr (holds_keys) load(wg, held, subtile<64, dim>(slot(stage), {my_keys, 0}));
            return stage;
        };
        const auto begin_work = [&] {
            step = slot(work).first_step, end_step = slot(work).end_step, unmasked = slot(work).unmasked;
            mode = write_mode::overwrite;
            return take(keys, k_held);
        };
        const auto start_pairs = [&](auto& result, [[maybe_unused]] const auto& stage,
                                     [[maybe_unused]] const auto& held, const auto& rows, int part) {
            const auto right = transposed(subtile<part_q, dim>(rows, {part, 0}));
            if constexpr (holds_keys) {
                return mma(wg, result, held, right, write_mode::overwrite);
            } else {
                auto left = subtile<64, dim>(slot(stage), {my_keys, 0});
                if constexpr (is_crowded) schedule_fence(left);  // or its descriptors are kept from step to step
                return mma(wg, result, left, right, write_mode::overwrite);
            }
        };
        const auto start_sums = [&](auto& sums, const auto& left, const auto& rows, int part) {
            return mma(wg, sums, left, subtile<part_q, kv_cols>(rows, {part, my_kv_cols}), mode);
        };
        const auto arrive = [&](auto& at) {
            elect(wg.my_warp(), [&](const issuer& me) { at.arrive(me); });
            sync(wg.my_warp());
        };

        arrive(memory.ds_read);
        auto key = begin_work();
        auto query = queries.pop();
        auto scoring = start_pairs(scores, key, k_held, slot<0>(query), 0);
        auto value = take(values, v_held);
        while (true) {
            const int next_step = this->step_from(slot(work), step + 1);
            const bool is_last = next_step == end_step, is_masked = step < unmasked.begin || step >= unmasked.end;
            in_flight<decltype(dk_sums), decltype(ds)> adding_dv{}, adding_dk{};
            KITTENS_UNROLL
            for (int part = 0; part < parts; ++part) {
                if (part > 0) {
                    wait<1>(adding_dv);
                    scoring = start_pairs(scores, key, k_held, slot<0>(query), part);
                    wait<1>(adding_dk);
                }
                in_flight<decltype(dp), std::conditional_t<holds_keys, decltype(v_held), void>> pairing{};
                if constexpr (!weighs_alone) pairing = start_pairs(dp, value, v_held, slot<1>(query), part);
                wait<weighs_alone ? 0 : 1>(scoring);
                weights = this->template weigh<T>(wg, scores, slot(work), step, is_masked,
                                                  {64 * my_keys, part * part_q}, slot<2>(query));
                if constexpr (weighs_alone) pairing = start_pairs(dp, value, v_held, slot<1>(query), part);
                adding_dv = start_sums(dv_sums, weights, slot<1>(query), part);
                wait<1>(pairing);
                row_vector<part_q> dots;
                load(wg, dots, slot<3>(query), part * part_q);
                map(
                    ds, [](float weight, float pair, float dot) { return weight * (pair - dot); }, scores, dp, dots);
                adding_dk = start_sums(dk_sums, ds, slot<0>(query), part);
                mode = write_mode::accumulate;
                if (part == 0) memory.ds_read.wait(round);
                if (splits_keys || wg.index() == 0) store(wg, subtile<64, part_q>(memory.ds, {my_keys, part}), ds);
            }
            publish(wg.my_warp());
            arrive(memory.ds_stored);
            wait<1>(adding_dv);
            if (is_last) {
                value.release_after_mma();
                out.send(dv_sums);
            }

            if constexpr (is_crowded) wait(adding_dk);
            memory.ds_stored.wait(round++);
            const auto mixing = mma(wg, dq_sums, transposed(subtile<tile_k, 64>(memory.ds, {0, my_queries})),
                                    subtile<tile_k, q_cols>(slot(key), {0, my_q_cols}), write_mode::overwrite);
            if constexpr (!is_crowded) wait<1>(adding_dk);
            query.release_after_mma();
            step = next_step;
            if (is_last) {
                reg_tile<T, 64, kv_cols> scaled;
                map(scaled, times{}, dk_sums, this->scale);
                out.send(scaled);
                work.release();
                work = works.pop();
            }
            wait(mixing);
            arrive(memory.ds_read);
            if (is_last) {
                key.release_after_mma();
                if (slot(work).end_step == 0) break;
                key = begin_work();
            }
            if constexpr (is_crowded) out.send_sums(dq_sums);
            query = queries.pop();
            scoring = start_pairs(scores, key, k_held, slot<0>(query), 0);
            if constexpr (!is_crowded) out.send_sums(dq_sums);
            if (is_last) value = take(values, v_held);
        }
        work.release();
        out.send_sums(dq_sums);
    }
};

}  // namespace kittens::kernels

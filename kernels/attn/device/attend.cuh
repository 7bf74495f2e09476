// The consumers' side of the forward pass: O = softmax(scale * Q * K^T) * V, wherever the inputs come from.
#pragma once

#include <kittens/kernels/attn/device/bank.cuh>
#include <kittens/kernels/attn/device/work.cuh>

namespace kittens::kernels {

template <attention_config Config, attention_kind Kind, class Variant>
struct attention_core : attention_walk<Config, Kind, Variant> {
    static_assert(why_invalid(Config, Kind) == nullptr,
                  "kittens: change the attention_config; why_invalid(config, kind) says how");
    using rule_set = attention_rules<Variant>;
    static_assert(Config.cluster == 1 || !rule_set::skips, "kittens: give a variant that has covers() a cluster of 1");

    using operand = element_of<Kind.q>;
    static constexpr bool is_fp8 = sizeof(operand) == 1, q_in_registers = holds_queries(Config, Kind);
    static constexpr int tile_k = Config.tile_k, consumer_count = Config.tile_q / 64;

    using team = roles<producer<producer_registers(Config, Kind)>,
                       consumers<consumer_count, consumer_registers(Config, Kind)>, cluster_of<Config.cluster>>;
    using q_tile = shared_tile<operand, 64, Config.head_dim>;
    using k_tile = shared_tile<operand, tile_k, Config.head_dim>;
    /// The tensor cores read FP8 only along K, so an FP8 V comes transposed.
    using v_tile = std::conditional_t<is_fp8, shared_tile<operand, Config.value_dim, is_fp8 ? tile_k : 64>,
                                      shared_tile<operand, tile_k, Config.value_dim>>;
    using sums = reg_tile<float, 64, Config.value_dim>;

    /// One for each consumer, so that the first one's next queries need not wait for the last.
    template <class Slot>
    struct q_ring : ring<1, typename team::one_consumer, Slot> {
        KITTENS_DEVICE q_ring() : q_ring::ring("q") {}
    };

    /// `memory` has the rings `work`, `q`, `k` and `v`. `write(work, output, lse)` takes each task's results.
    template <class Memory, class Bank, class Write>
    KITTENS_DEVICE void attend(warpgroup wg, Memory& memory, Bank&& bank, Write&& write) const {
        auto works = memory.work.open_reader(wg);
        auto queries = memory.q[wg.index()].open_reader(wg);
        auto keys = memory.k.open_reader(wg);
        auto values = memory.v.open_reader(wg);
        auto work = works.pop();
        if (slot(work).last_block < 0) return work.release();

        const turnstile<team> turn(wg);
        online_softmax<operand> softmax;
        reg_tile<float, 64, tile_k> scores;
        reg_tile<operand, 64, tile_k> weights;
        sums output;
        [[maybe_unused]] reg_tile<operand, 64, Config.head_dim> q_held;
        write_mode output_mode = write_mode::overwrite;
        // The rest of the work stays in shared memory, which saves registers.
        int block = 0, first_block = 0;
        column_range unmasked;
        [[maybe_unused]] float slope = 0;

        const auto begin_work = [&] {
            block = slot(work).last_block, first_block = slot(work).first_block, unmasked = slot(work).unmasked;
            if constexpr (rule_set::rescores) slope = slope_of(slot(work));
            auto stage = queries.pop();
            if constexpr (q_in_registers) {
                load(wg, q_held, slot(stage));
                stage.release();
            }
            return stage;
        };
        auto query = begin_work();

        const auto start_scores = [&](const auto& key) {
            if constexpr (q_in_registers) {
                return mma(wg, scores, q_held, transposed(slot(key)), write_mode::overwrite);
            } else {
                return mma(wg, scores, slot(query), transposed(slot(key)), write_mode::overwrite);
            }
        };
        const auto start_output = [&](const auto& value) {
            if constexpr (is_fp8) {
                return mma(wg, output, weights, transposed(slot(value)), output_mode);
            } else {
                return mma(wg, output, weights, slot(value), output_mode);
            }
        };
        const auto take_scores = [&](const auto& key) {
            key.release_after_mma();
            if (!q_in_registers && block == first_block) query.release_after_mma();
            if constexpr (rule_set::rescores) rescore(wg, scores, slot(work), block, slope);
            hide(wg, scores, slot(work), block, unmasked);
            return partial_rows(scores, maximum{});
        };
        const auto weigh = [&] {
            softmax.weigh(scores);
            if constexpr (is_fp8) {
                weights = convert_interleaved<operand>(scores);
            } else {
                weights = convert<operand>(wg, scores);
            }
        };
        // One turn multiplies this block's scores and the previous block's output. `admit` overlaps the second product.
        const auto multiply = [&](auto&& admit) {
            const auto key = keys.pop();
            turn.wait();
            const auto scoring = start_scores(key);
            const auto value = values.pop();
            const auto mixing = start_output(value);
            turn.pass();
            wait<1>(scoring);
            admit(take_scores(key));
            wait(mixing);
            value.release_after_mma();
        };
        const auto start_rows = [&](const auto& peaks) {
            softmax.start(wg, peaks, rule_set::rescores ? log2_e : log2_e * slot(work).scale);
        };
        const auto finish = [&](const auto& done, const online_softmax<operand>& ended) {
            if constexpr (is_fp8) bank.withdraw(output, ended);
            write(slot(done), output, normalize(wg, output, ended.finish(wg), slot(done)));
            done.release();
        };

        const auto first_key = keys.pop();
        wait(start_scores(first_key));
        start_rows(take_scores(first_key));
        while (true) {
            weigh();
            output_mode = write_mode::overwrite;
            while (block > first_block) {
                block = this->block_before(slot(work), block);
                bool base_moved = false;
                multiply([&](const auto& peaks) { base_moved = softmax.admit(wg, peaks); });
                if (base_moved) softmax.rescale(output);
                weigh();
                if constexpr (is_fp8) bank.add(wg, tile_k, output, softmax);
                output_mode = write_mode::accumulate;
            }
            auto next = works.pop();
            if (slot(next).last_block < 0) {
                next.release();
                break;
            }
            // The next task's first scores share a turn with this one's last output, so the tensor cores never drain.
            const auto done = std::move(work);
            const online_softmax<operand> ended = softmax;
            work = std::move(next);
            query = begin_work();
            multiply(start_rows);
            finish(done, ended);
        }
        const auto last_value = values.pop();
        wait(start_output(last_value));
        last_value.release_after_mma();
        finish(work, softmax);
    }

private:
    using score_tile = reg_tile<float, 64, tile_k>;

    KITTENS_DEVICE attention_row my_row(warpgroup wg, const attention_work& at, int row) const {
        return this->row_of(at, 64 * wg.index() + row);
    }

    /// Sets each score to `change(score, row, key)`. Positions past the sequence's end, masked later, repeat its last.
    /// With ByDistance, what a functor derives from `own_key() - key` is computed once for a diagonal.
    template <bool ByDistance, bool TakesAny = false, class Change>
    KITTENS_DEVICE void for_each_pair(warpgroup wg, score_tile& scores, const attention_work& at, int block,
                                      Change&& change) const {
        const position corner{at.first_row + 64 * wg.index(), block * tile_k};
        const position last{this->rows_of(at) - 1, at.sequence.keys.length - 1};
        const auto inside = [&](float score, position in_tile, int distance) {
            const attention_row row = this->row_at(at, corner.row + in_tile.row);
            return change(score, row, ByDistance ? row.own_key() - distance : corner.col + in_tile.col);
        };
        const auto at_edge = [&](float score, position in_tile, int diagonal) {
            const int key = in_tile.row - diagonal;  // a column would be kept in a register for the whole kernel
            return change(score, my_row(wg, at, in_tile.row), key < last.col ? key : last.col);
        };
        if (TakesAny || (corner.row + 63 <= last.row && corner.col + tile_k - 1 <= last.col)) {
            const int first_distance = this->row_at(at, corner.row).own_key() - corner.col;
            map(scores, inside, scores, coordinates(wg), diagonals(wg, first_distance));
        } else if (corner.col <= last.col) {
            map(scores, at_edge, scores, coordinates(wg), diagonals(wg, -corner.col));
        }
    }

    /// Loading ALiBi's slope in every step would cost 5%. Over pages a tile has several heads, and so several slopes.
    template <class Functor>
    static constexpr bool has_one_slope = std::is_same_v<Functor, alibi> && !Kind.paged;

    KITTENS_DEVICE float slope_of(const attention_work& at) const {
        float slope = 0;
        this->rules.for_each_score([&]<class Functor>([[maybe_unused]] const Functor& functor) {
            if constexpr (has_one_slope<Functor>) {
                slope = functor.slopes.data[functor.slopes.offset({at.sequence.batch, at.head})];
            }
        });
        return slope;
    }

    KITTENS_DEVICE void rescore(warpgroup wg, score_tile& scores, const attention_work& at, int block,
                                [[maybe_unused]] float slope) const {
        float scale = at.scale;  // the first pass applies it, in the same instruction if it can
        bool is_scaled = false;
        const auto apply = [&](const auto& functor) {
            for_each_pair<!Kind.paged, rule_set::from_arguments>(
                wg, scores, at, block,
                [&](float score, const attention_row& row, int key) { return functor.score(score * scale, row, key); });
            scale = 1, is_scaled = true;
        };
        this->rules.for_each_score([&]<class Functor>([[maybe_unused]] const Functor& functor) {
            if constexpr (has_one_slope<Functor>) {
                apply(alibi{{&slope, {}, {}}});
            } else {
                apply(functor);
            }
        });
        if (!is_scaled) map(scores, times{}, scores, scale);
    }

    KITTENS_DEVICE void hide(warpgroup wg, score_tile& scores, const attention_work& at, int block,
                             column_range unmasked) const {
        const int first = block * tile_k;
        const auto visible = [&](int row) { return this->rules.visible(my_row(wg, at, row)); };
        if (first + tile_k > unmasked.end) {
            mask(
                wg, scores,
                [&](int row) {
                    return column_range{0, visible(row).end - first};
                },
                -infinity);
        }
        if (first < unmasked.begin) {
            mask(
                wg, scores, [&](int row) { return column_range{visible(row).begin - first}; }, -infinity);
        }
        if constexpr (rule_set::picks) {
            if (this->covers(at, block) == coverage::full) return;
            for_each_pair<false>(wg, scores, at, block, [&](float score, const attention_row& row, int key) {
                return this->rules.variant.sees(row, key) ? score : -infinity;
            });
        }
    }

    /// Returns the LSE.
    KITTENS_DEVICE col_vector<64> normalize(warpgroup wg, sums& output, softmax_totals totals,
                                            const attention_work& at) const {
        if (at.takes_sink) {
            const auto sink_of = [&](position in_tile) {
                return log2_e * this->sinks.data[this->sinks.offset({my_row(wg, at, in_tile.row).head})];
            };
            col_vector<64> sinks;
            map(sinks, sink_of, coordinates(wg));
            totals.add_sink(sinks);
        }
        if constexpr (Kind.kv == dtype::e4m3) map(totals.factor, times{}, totals.factor, at.v_scale);
        map(output, times{}, output, totals.factor);
        map(
            totals.log2_sum, [](float log2_sum) { return log2_sum * ln_2; }, totals.log2_sum);
        return totals.log2_sum;
    }
};

}  // namespace kittens::kernels

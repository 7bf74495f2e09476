// Latent attention (MLA) decoding: one KV head of 576, whose first 512 elements are also the values.
//
// A tile's 64 x 512 output is too large for one warpgroup, so two share it. The scorer holds the queries, does the
// softmax, and sums 128 columns. It hands its probabilities (P) to the summer, which sums the other 384 while the
// scorer is busy with the next block's softmax. Everything arrives through one ring, in thirds of 192 columns.
#pragma once

#include <kittens/kernels/attn/device/merge.cuh>
#include <kittens/kernels/attn/device/results.cuh>
#include <kittens/kernels/attn/mla/device/walk.cuh>

namespace kittens::kernels {

template <mla_key Key>
struct mla_decode {
    using team = roles<producer<40>, consumers<2, 240, 224>, cluster_of<Key.config.cluster>>;
    using operand = element_of<Key.q>;
    using third = shared_tile<operand, 64, 192>;
    using cached_third = shared_tile<element_of<Key.cache>, 64, 192>;
    using third_ring = std::conditional_t<Key.cache == dtype::e4m3, converting_ring<6, team, third, 3, cached_third>,
                                          paged_ring<8, team, multicast<third>>>;

    struct shared {
        third_ring thirds{"thirds"};
        /// The scorer has registers for the other two.
        third last_queries;
        /// A block's P and its rows' correction and, with a task's last, the factor that normalises them.
        ring<1, warps<4>, gathered<shared_tile<operand, 64, 64>>, gathered<shared_vector<float, 2 * 64>>> handover{"P"};
        task_ring<mla_work, team, 2> tasks;
        task_cursor<true>::state schedule;
        share_merger::state merger;
    };
    static constexpr tile_shapes tiles = shapes_of<third, cached_third, cached_third, third>;

    attention_parameters given;

    KITTENS_DEVICE void prepare(const issuer& me) const {
        tma::prefetch(me, given.q.map);
        tma::prefetch(me, given.k.map.map);
    }

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (given.fills_gpu) allow_dependent_launch();
        team::run([&](warpgroup wg) { produce(wg, memory); }, [&](warpgroup wg) { score(wg, memory); },
                  [&](warpgroup wg) { sum(wg, memory); });
    }

private:
    static constexpr write_mode accumulate = write_mode::accumulate;

    /// The scorer's own third comes first, as it is the first to be released.
    static KITTENS_DEVICE int first_col(int turn) { return turn == 0 ? 384 : 192 * (turn - 1); }

    KITTENS_DEVICE mla_walk<Key> walk() const { return {given}; }

    KITTENS_DEVICE auto place_in(const sequence_map<any_tile>& tensor, const mla_work& work, int turn) const {
        const attention_sequence& of = work.task.sequence;
        const attention_row& first = work.queries[0].first;
        const sequence_origin origin = given.schedule.batch.queries.origin(of.batch, of.queries);
        return tensor.at<third>(origin, first.head, {first.query, first_col(turn)});
    }

    KITTENS_DEVICE void produce(warpgroup wg, shared& memory) const {
        const share_merger merger(wg, given, memory.merger);
        task_cursor<true> schedule(wg, given.schedule, this_block().index().x, memory.schedule);
        auto tasks = memory.tasks.open_writer(wg);
        auto thirds = memory.thirds.open_loader(wg);
        const auto next = [&](mla_work& work) {
            if (!schedule.take_by_lengths(work.task)) return false;
            walk().describe(work);
            merger.note(work.task);
            return true;
        };
        while (const mla_work* const work = tasks.push(next)) {
            int slot = walk().slot_in(wg, *work, work->last_block);
            thirds.flush();
            KITTENS_ROLLED
            for (int turn = 0; turn < 3; ++turn) thirds.push_direct(place_in(given.q, *work, turn));
            KITTENS_ROLLED
            for (int block = work->last_block; block >= work->first_block; --block) {
                const key_block rows = walk().find(wg, *work, block, slot);
                slot = walk().slot_in(wg, *work, block - 1);
                KITTENS_ROLLED
                for (int turn = 0; turn < 3; ++turn) thirds.push(given.k.at<cached_third>(rows, first_col(turn)));
            }
        }
        thirds.flush();
        merger.announce();
    }

    KITTENS_DEVICE void score(warpgroup wg, shared& memory) const {
        auto thirds = memory.thirds.open_reader(wg);
        auto handover = memory.handover.open_gatherer(wg);
        const auto message = handover.upcoming();
        for (const mla_work& work : memory.tasks.open_reader(wg)) {
            reg_tile<operand, 64, 192> queries[3];
            KITTENS_UNROLL
            for (int turn = 0; turn < 3; ++turn) {
                const auto stage = thirds.pop(false);
                load(wg, queries[turn], slot(stage));
                stage.release();
            }
            store(wg, memory.last_queries, queries[2]);
            publish(wg);

            online_softmax<operand> softmax;
            reg_tile<float, 64, 64> scores;
            reg_tile<operand, 64, 64> probabilities;
            reg_tile<float, 64, 128> output{};
            col_vector<64> correction;
            // Gives the third that holds the scorer's values. `meanwhile(turn)` runs in the shadow of each third's
            // product.
            const auto find_scores = [&](int block, bool is_gathered, auto&& meanwhile) {
                auto own = thirds.pop(is_gathered);
                static_cast<void>(mma(wg, scores, queries[0], transposed(slot(own)), write_mode::overwrite));
                meanwhile(0);
                const auto left = thirds.pop(is_gathered);
                static_cast<void>(mma(wg, scores, queries[1], transposed(slot(left)), accumulate));
                meanwhile(1);
                const auto right = thirds.pop(is_gathered);
                auto last_queries = memory.last_queries.view();
                schedule_fence(last_queries);  // or its twelve descriptors stay in registers, which then spill
                const auto scoring = mma(wg, scores, last_queries, transposed(slot(right)), accumulate);
                meanwhile(2);
                const bool found_gap = walk().finds_gap(wg.my_warp(), work, block);
                wait(scoring);
                left.release_after_mma(), right.release_after_mma();
                walk().mask(wg, scores, work, block, found_gap);
                fill(correction, 1);
                return own;
            };
            const auto start_output = [&](const auto& own) {
                return mma(wg, output, probabilities, leading<128>(own), accumulate);
            };
            const auto write_message = [&] {
                handover.claim();
                store(wg, slot<0>(message), probabilities);
                store(wg, slot<1>(message), correction);
            };

            auto own = find_scores(work.last_block, true, [](int /*turn*/) {});
            softmax.start(wg, scores, work.scale);
            softmax.exponentiate(wg, probabilities, scores);
            KITTENS_ROLLED
            for (int block = work.last_block - 1; block >= work.first_block; --block) {
                const auto summing = start_output(own);
                own = find_scores(block, walk().gathers_all(), [&](int turn) {
                    if (turn == 0) write_message();
                    // Its stage takes the next block's last third, whose load must not wait for this block's.
                    if (turn == 1) wait<2>(summing), own.release_after_mma();
                    // P is held back until these scores are under way, so that the summer runs during their softmax.
                    if (turn == 2) handover.commit(message);
                });
                if (softmax.update(wg, probabilities, scores)) output *= correction = softmax.correction();
            }
            const auto summing = start_output(own);
            softmax_totals<> totals = softmax.finish(wg);
            totals.factor *= work.v_scale;
            write_message();
            store(wg, slot<1>(message), totals.factor, 64);
            handover.commit(message);
            wait(summing);
            if (work.task.part.parts == 1) tile_results{given, wg}.write_lse(work, work.queries[0], totals);
            write(wg, work, output *= totals.factor, totals, own, 0);
        }
    }

    KITTENS_DEVICE void sum(warpgroup wg, shared& memory) const {
        tile_results{given, wg}.clear_unused_tokens(1);
        auto thirds = memory.thirds.open_reader(wg, false);  // popping P has the fence
        auto handover = memory.handover.open_reader(wg);
        for (const mla_work& work : memory.tasks.open_reader(wg)) {
            for (int turn = 0; turn < 3; ++turn) thirds.pop().release_after_mma();
            reg_tile<float, 64, 192> left_output{}, right_output{};
            KITTENS_ROLLED
            for (int block = work.last_block;; --block) {
                thirds.pop().release_after_mma();
                const auto left = thirds.pop(), right = thirds.pop();
                const auto message = handover.pop();
                col_vector<64> correction;
                load(wg, correction, slot<1>(message));
                const auto has_moved = [](float by) { return by != 1; };
                if (any_row(wg, has_moved, correction)) left_output *= correction, right_output *= correction;
                const auto summing_left = mma(wg, left_output, slot<0>(message), slot(left), accumulate);
                const auto summing_right = mma(wg, right_output, slot<0>(message), slot(right), accumulate);
                wait(summing_left), wait(summing_right);
                if (block > work.first_block) {
                    message.release(), left.release_after_mma(), right.release_after_mma();
                    continue;
                }
                load(wg, correction, slot<1>(message), 64);
                message.release();
                write(wg, work, left_output *= correction, nullptr, left, 1);
                write(wg, work, right_output *= correction, nullptr, right, 2);
                break;
            }
        }
    }

    /// A tile is stored 64 columns after 64 columns, so its first ones are a tile too.
    template <int Cols, class Stage>
    static KITTENS_DEVICE auto& leading(const Stage& stage) {
        return reinterpret_cast<shared_tile<operand, 64, Cols>&>(slot(stage));
    }

    /// O leaves through the stage that held the same columns of the last values, which is then released.
    template <int Cols, class Totals, class Stage>
    KITTENS_DEVICE void write(warpgroup wg, const mla_work& work, const reg_tile<float, 64, Cols>& output,
                              const Totals& totals, const Stage& stage, int turn) const {
        if (work.task.part.parts > 1) {
            stage.release_after_mma();
            return tile_results{given, wg}.write_part(work, work.queries[0], output, totals, first_col(turn));
        }
        sync(wg);
        store(wg, leading<Cols>(stage), convert<operand>(wg, output));
        publish(wg);
        elect(wg, [&](const issuer& me) {
            tma::store(me, place_in(given.o, work, turn), slot(stage));
            tma::wait_for_reads(me);
        });
        stage.release_after_mma();
    }
};

}  // namespace kittens::kernels

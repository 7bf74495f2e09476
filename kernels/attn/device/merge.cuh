// Merging the parts of split tiles into the call's results.
#pragma once

#include <kittens/kernels/attn/device/parameters.cuh>

namespace kittens::kernels {

/// A slot has a row for each of the tile's heads, for one query after another. So the rows that exist come first.
struct tile_merger {
    const split_results& splits;
    const attention_outputs& outputs;
    const attention_task& task;
    int head, heads, first_query, queries;

    KITTENS_DEVICE tile_merger(const split_results& from, const attention_outputs& to, const head_packing& packing,
                               int queries_per_tile, const attention_task& of)
        : splits(from),
          outputs(to),
          task(of),
          head(of.head_group * packing.heads),
          heads(packing.heads_from(head)),
          first_query(of.tile * queries_per_tile),
          queries(clamp(of.sequence.queries.length - first_query, 0, queries_per_tile)) {}

    KITTENS_DEVICE int pieces() const { return splits.pieces(queries * heads); }

    KITTENS_DEVICE void merge(warp scope, int piece) const {
        splits.merge(scope, task.part, queries * heads, piece, [&](int row, int col, const partial_output<8>& merged) {
            const int query = static_cast<int>(static_cast<unsigned>(row) / heads);
            const int token = task.sequence.queries.start + first_query + query;
            outputs.write(task.sequence.batch, head + row - query * heads, token, col, merged);
        });
    }
};

/// Sees to the split tiles of an equal share, of which there are at most two, or of a worker's only task, once the
/// producer has nothing left to load. Either it lists them for a `split_merger`; or it arrives for them, and merges
/// those that it is the last to arrive for.
class share_merger {
public:
    struct state {
        attention_task tasks[2];
        int count;
        bool is_last[2];
    };

    KITTENS_DEVICE share_merger(warpgroup producer, const attention_parameters& given, state& mine)
        : producer_(producer), given_(given), state_(mine) {
        elect(producer, [&](const issuer& /*me*/) { mine.count = 0; });
        sync(producer.my_warp());
    }

    /// For the elected thread, with each task.
    KITTENS_DEVICE void note(const attention_task& task) const {
        if (is_needed() && task.part.parts > 1) state_.tasks[state_.count++] = task;
    }

    /// Call it after the last task, while the consumers are still at work.
    KITTENS_DEVICE void announce() const {
        if (!is_needed()) return;
        if (!given_.schedule.merges_later) {
            for_my_tile([&](const issuer& me, int index) { given_.splits.counter(state_.tasks[index].part).open(me); });
            return;
        }
        elect(producer_, [&](const issuer& /*me*/) {
            attention_task& listed = given_.schedule.split_tiles[this_block().index().x];
            listed.part.parts = 1;
            if (state_.count > 0 && state_.tasks[state_.count - 1].part.index == 0)
                listed = state_.tasks[state_.count - 1];
        });
        sync(producer_.my_warp());
    }

    /// Call it once the consumer has released all its tasks.
    KITTENS_DEVICE void merge() const {
        if (given_.schedule.merges_later) return;
        for_my_tile([&](const issuer& me, int index) {
            const split_part& part = state_.tasks[index].part;
            state_.is_last[index] = given_.splits.counter(part).arrive(me, part.parts);
        });
        sync(producer_);
        const warp me = producer_.my_warp();
        KITTENS_ROLLED
        for (int index = 0; index < state_.count; ++index) {
            if (!state_.is_last[index]) continue;
            const tile_merger tile(given_.splits, given_.outputs, given_.packing, given_.packing.queries.value(),
                                   state_.tasks[index]);
            KITTENS_ROLLED
            for (int piece = (me.index() + 2 * index) % 4; piece < tile.pieces(); piece += 4) tile.merge(me, piece);
        }
    }

private:
    KITTENS_DEVICE bool is_needed() const {
        return given_.schedule.kind == attention_schedule::order::shares || !given_.schedule.merges_later;
    }

    /// A warp for each, so that their trips to L2 overlap.
    template <class Action>
    KITTENS_DEVICE void for_my_tile(Action&& action) const {
        const warp mine = producer_.my_warp();
        if (mine.index() < state_.count) elect(mine, [&](const issuer& me) { action(me, mine.index()); });
        sync(mine);
    }

    warpgroup producer_;
    const attention_parameters& given_;
    state& state_;
};

/// A launch of its own spreads large merges over the SMs. A template so that only the sources that launch it compile
/// it.
template <class Team = warps<16>>
struct split_merger {
    using team = Team;
    /// Each thread looks at one tile.
    struct shared {
        float in_warp[team::consumer_warps];
        union {  // or one thread would construct them all
            attention_task split[team::threads];
        };
        KITTENS_DEVICE shared() {}
    };

    attention_schedule schedule;
    split_results splits;
    attention_outputs outputs;
    head_packing packing;
    int tiles;
    divisor most_pieces;
    bool fills_gpu;

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (fills_gpu) allow_dependent_launch();
        const int count = list_split_tiles(memory);
        if (schedule.kind == attention_schedule::order::planned && !schedule.plan.is_valid()) return;
        // Warps go round the blocks, so that a few rows still spread over the SMs.
        const block all = this_block();
        const warp me = this_warp();
        const int step = all.grid().x * team::consumer_warps, first = me.index() * all.grid().x + all.index().x;
        for (int index = first; index < count * most_pieces.value(); index += step) {
            const tile_merger tile(splits, outputs, packing, schedule.tiling.queries.value(),
                                   memory.split[index / most_pieces]);
            if (index % most_pieces < tile.pieces()) tile.merge(me, index % most_pieces);
        }
    }

private:
    /// Gives how many there are. Every block lists them in the same order.
    KITTENS_DEVICE int list_split_tiles(shared& memory) const {
        const block all = this_block();
        const warp me = this_warp();
        const int index = all.thread();
        attention_task task{};
        if (index < tiles) {
            const position dealt{index / schedule.tiles * schedule.parts.value(), index % schedule.tiles};
            task = schedule.is_dealt() ? schedule.dealt(dealt) : schedule.split_tiles[index];
        }
        const bool is_split = task.part.parts > 1;
        const float so_far = scan(me, is_split ? 1 : 0, plus{});
        if (me.thread() == 31) memory.in_warp[me.index()] = so_far;
        sync(all);
        const float in_warp = me.thread() < team::consumer_warps ? memory.in_warp[me.thread()] : 0;
        const float before = reduce(me, me.thread() < me.index() ? in_warp : 0, plus{});
        if (is_split) memory.split[static_cast<int>(before + so_far) - 1] = task;
        const float count = reduce(me, in_warp, plus{});
        sync(all);
        return static_cast<int>(count);
    }
};

}  // namespace kittens::kernels

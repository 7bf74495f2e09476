// How a consumer's results leave: to O and the LSE or, for a part of a split tile, to its slot.
#pragma once

#include <kittens/kernels/attn/config.cuh>
#include <kittens/kernels/attn/device/walk.cuh>

namespace kittens::kernels {

template <attention_config Config, attention_kind Kind>
struct result_writer {
    static constexpr int cols = out_cols(Config, Kind);

    using tile = shared_tile<std::conditional_t<Kind.q == dtype::fp16, fp16, bf16>, 64, cols>;
    using output_tile = reg_tile<float, 64, Config.value_dim>;

    const attention_parameters& given;
    warpgroup wg;
    tile& staging;

    /// Packed tokens outside all the sequences get what a query that sees no key does.
    KITTENS_DEVICE void clear_unused_tokens() const {
        constexpr int warps = Config.tile_q / 16;
        const warp me = wg.my_warp();
        const int index = this_block().index().x * warps + me.index() - 4, col = 8 * me.thread();
        given.schedule.batch.queries.for_each_unused(index, this_block().grid().x * warps, [&](int token) {
            KITTENS_ROLLED
            for (int head = 0; head < given.packing.all_heads && col < given.outputs.o.extents[3]; ++head) {
                given.outputs.write(0, head, token, col, {});
            }
        });
    }

    KITTENS_DEVICE void write(const attention_work& work, output_tile& output, softmax_totals<> totals) const {
        const query_tile& queries = work.queries[wg.index()];
        if (given.sinks.data != nullptr && work.task.part.index == 0) {
            const auto sink_of = [&](position at) { return given.sinks[{queries[at.row].head}]; };
            col_vector<64> sinks;
            map(sinks, sink_of, coordinates(wg));
            totals.add_sink(sinks);
        }
        if constexpr (Kind.kv == dtype::e4m3) totals.factor *= work.v_scale;
        output *= totals.factor;
        if (Config.cluster == 1 && work.task.part.parts > 1) return write_part(work, queries, output, totals);
        if (given.outputs.lse.data != nullptr) write_lse(work, queries, totals.lse());
        if constexpr (widens(Kind)) {  // one kernel serves both types of query
            if (given.outputs.is_fp16)
                return send(reinterpret_cast<shared_tile<fp16, 64, cols>&>(staging), work, queries, output);
        }
        send(staging, work, queries, output);
    }

    /// Keeps the block alive until TMA has read the last tile.
    KITTENS_DEVICE void finish() const {
        elect(wg, [](const issuer& me) { tma::wait_for_reads(me); });
    }

private:
    /// The row's place among the consumer's queries and heads. The head is negative if there is no such query.
    KITTENS_DEVICE position place_of(const query_tile& queries, int row) const {
        const int head = row / queries.per_head, query = row % queries.per_head;
        return {query, head < queries.heads && queries.first.query + query < queries.first.queries ? head : -1};
    }

    KITTENS_DEVICE void write_lse(const attention_work& work, const query_tile& queries, col_vector<64> lse) const {
        const int first_token = work.task.sequence.queries.start + queries.first.query;
        const auto write_one = [&](float value, position at) {
            const auto [query, head] = place_of(queries, at.row);
            if (at.col == 0 && head >= 0)
                given.outputs.lse[{queries.first.batch, queries.first.head + head, first_token + query}] = value;
            return value;
        };
        map(lse, write_one, lse, coordinates(wg));
    }

    template <class Staging>
    KITTENS_DEVICE void send(Staging& buffer, const attention_work& work, const query_tile& queries,
                             const output_tile& output) const {
        KITTENS_UNROLL
        for (int piece = 0; piece < Config.value_dim / cols; ++piece) {
            const auto rounded = convert<typename Staging::value_type>(wg, columns<cols>(output, piece));
            finish();
            sync(wg);
            store(wg, buffer, rounded);
            publish(wg);
            elect(wg, [&](const issuer& me) {
                const attention_sequence& of = work.task.sequence;
                const sequence_origin origin = given.schedule.batch.queries.origin(of.batch, of.queries);
                tma::store(
                    me, given.o.template at<Staging>(origin, queries.first.head, {queries.first.query, piece * cols}),
                    buffer);
            });
            sync(wg.my_warp());  // or the compiler takes the caller's loop for divergent
        }
    }

    KITTENS_DEVICE void write_part(const attention_work& work, const query_tile& queries, const output_tile& output,
                                   const softmax_totals<>& totals) const {
        given.splits.store(wg, work.task.part, output, totals, [&](int row) {
            const auto [query, head] = place_of(queries, row);
            return head < 0 ? -1 : (queries.first.query - work.queries[0].first.query + query) * queries.heads + head;
        });
    }
};

}  // namespace kittens::kernels

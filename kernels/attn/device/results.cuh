// How a consumer's results leave: to O and the LSE or, for a part of a split tile, to its slot.
#pragma once

#include <kittens/kernels/attn/config.cuh>
#include <kittens/kernels/attn/device/walk.cuh>

namespace kittens::kernels {

/// What a consumer writes with ordinary stores.
struct tile_results {
    const attention_parameters& given;
    warpgroup wg;

    /// Packed tokens outside all the sequences get what a query that sees no key does. `consumers` of each block call
    /// it.
    KITTENS_DEVICE void clear_unused_tokens(int consumers) const {
        const warp me = wg.my_warp();
        const int warps = 4 * consumers, index = this_block().index().x * warps + me.index() % warps;
        given.schedule.batch.queries.for_each_unused(index, this_block().grid().x * warps, [&](int token) {
            KITTENS_ROLLED
            for (int col = 8 * me.thread(); col < given.outputs.o.extents[3]; col += 8 * 32) {
                KITTENS_ROLLED
                for (int head = 0; head < given.packing.all_heads; ++head) given.outputs.write(0, head, token, col, {});
            }
        });
    }

    KITTENS_DEVICE void write_lse(const attention_work& work, const query_tile& in_work,
                                  const softmax_totals<>& totals) const {
        if (given.outputs.lse.data == nullptr) return;
        // Beside the tensor cores each read of shared memory is slow, so all are made at once.
        const query_tile queries{in_work.first, in_work.heads, given.packing.queries};
        const int first_token = work.task.sequence.queries.start + queries.first.query;
        schedule_fence();
        for_each_row(wg, totals.lse(), [&](int row, float lse) {
            const auto [query, head] = place_of(queries, row);
            if (head >= 0)
                given.outputs.lse[{queries.first.batch, queries.first.head + head, first_token + query}] = lse;
        });
    }

    template <class Tile, class Totals>
    KITTENS_DEVICE void write_part(const attention_work& work, const query_tile& queries, const Tile& output,
                                   const Totals& totals, int first_col = 0) const {
        const auto row_of = [&](int row) { return row_in_slot(work, queries, row); };
        given.splits.store(wg, work.task.part, output, totals, row_of, first_col);
    }

    KITTENS_DEVICE void write_part_totals(const attention_work& work, const query_tile& queries,
                                          const softmax_totals<>& totals) const {
        given.splits.store_totals(wg, work.task.part, totals, [&](int row) { return row_in_slot(work, queries, row); });
    }

private:
    static KITTENS_DEVICE int row_in_slot(const attention_work& work, const query_tile& queries, int row) {
        const auto [query, head] = place_of(queries, row);
        return head < 0 ? -1 : (queries.first.query - work.queries[0].first.query + query) * queries.heads + head;
    }

    /// The row's place among the consumer's queries and heads. The head is negative if there is no such query.
    static KITTENS_DEVICE position place_of(const query_tile& queries, int row) {
        const int head = row / queries.per_head, query = row % queries.per_head;
        return {query, head < queries.heads && queries.first.query + query < queries.first.queries ? head : -1};
    }
};

template <attention_config Config, attention_kind Kind>
struct result_writer {
    static constexpr int cols = out_cols(Config, Kind);

    using tile = shared_tile<std::conditional_t<Kind.q == dtype::fp16, fp16, bf16>, 64, cols>;
    using output_tile = reg_tile<float, 64, Config.value_dim>;

    const attention_parameters& given;
    warpgroup wg;
    tile& staging;

    /// All that does not need the output, so that it can run during the last product. Gives `write` its factor.
    KITTENS_DEVICE col_vector<64> begin(const attention_work& work, softmax_totals<> totals) const {
        const query_tile& queries = work.queries[wg.index()];
        if (given.sinks.data != nullptr && work.task.part.index == 0) {
            const auto sink_of = [&](position at) { return given.sinks[{queries[at.row].head}]; };
            col_vector<64> sinks;
            map(sinks, sink_of, coordinates(wg));
            totals.add_sink(sinks);
        }
        if constexpr (Kind.kv == dtype::e4m3) totals.factor *= work.v_scale;
        const tile_results direct{given, wg};
        is_part(work) ? direct.write_part_totals(work, queries, totals) : direct.write_lse(work, queries, totals);
        wait_for_staging();
        return totals.factor;
    }

    KITTENS_DEVICE void write(const attention_work& work, output_tile& output, const col_vector<64>& factor) const {
        const query_tile& queries = work.queries[wg.index()];
        output *= factor;
        if (is_part(work)) return tile_results{given, wg}.write_part(work, queries, output, nullptr);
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
    static KITTENS_DEVICE bool is_part(const attention_work& work) {
        return Config.cluster == 1 && work.task.part.parts > 1;
    }

    KITTENS_DEVICE void wait_for_staging() const {
        finish();
        sync(wg);
    }

    template <class Staging>
    KITTENS_DEVICE void send(Staging& buffer, const attention_work& work, const query_tile& queries,
                             const output_tile& output) const {
        KITTENS_UNROLL
        for (int piece = 0; piece < Config.value_dim / cols; ++piece) {
            const auto rounded = convert<typename Staging::value_type>(wg, columns<cols>(output, piece));
            if (piece > 0) wait_for_staging();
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
};

}  // namespace kittens::kernels

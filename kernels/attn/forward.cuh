// O = softmax(scale * Q * K^T) * V, and each row's log-sum-exp.
#pragma once

#include <kernels/attn/config.cuh>
#include <kernels/attn/softmax.cuh>

namespace kittens::detail {

template <class T, attention_config Config>
struct attention_forward {
    static_assert(why_invalid(Config) == nullptr, "kittens: change the attention_config; why_invalid(config) says how");
    static constexpr int dim = Config.head_dim, tile_q = Config.tile_q, tile_k = Config.tile_k;
    static constexpr int consumer_count = tile_q / 64;
    static constexpr bool q_in_registers = holds_queries(Config);

    using team = roles<producer<consumer_count == 3 ? 32 : 24>, consumers<consumer_count, consumer_registers(Config)>,
                       cluster_of<Config.cluster>>;
    using q_tile = shared_tile<T, 64, dim>;
    using kv_tile = shared_tile<T, tile_k, dim>;
    using out_relay = relay<team, T, out_cols(Config)>;
    using schedule = std::conditional_t<Config.causal, ramp_schedule, grid_schedule>;

    struct q_ring : ring<1, typename team::one_consumer, q_tile> {
        KITTENS_DEVICE q_ring() : q_ring::ring("q") {}
    };
    struct shared {
        ring<Config.stages, team, multicast<kv_tile>> kv{"kv"};  // K and V alternate
        q_ring q[consumer_count];  // one each, so that the first consumer's next queries need not wait for the last
        out_relay out;
    };

    // Tensors are [batch, head, token, dim].
    tensor_map<q_tile, 4> q;
    tensor_map<kv_tile, 4> k, v;
    tensor_map<typename out_relay::tile, 4> o;
    global_view<float, 3> lse;  // with no tokens if it is not wanted
    schedule tiles;             // a row for each head of each batch entry, a column for each cluster's queries
    divisor heads, heads_per_kv;
    int keys;
    int diagonal;  // if causal, query i sees the keys up to i + diagonal
    float scale_log2;
    bool fills_gpu;

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (fills_gpu) allow_dependent_launch();
        team::run([&](const issuer& me) { produce(me, memory, std::make_index_sequence<consumer_count>{}); },
                  [&](warpgroup wg) { consume(wg, memory); }, [&](courier me) { deliver(me, memory); });
    }

private:
    struct work {
        int batch, head, first_query;
        int last_block;  // keys go from this block down; queries that see no key get block 0, all masked
    };

    KITTENS_DEVICE int keys_seen_by(int query) const {
        return Config.causal ? clamp(query + diagonal + 1, 0, keys) : keys;
    }

    KITTENS_DEVICE work work_of(position tile, int consumer) const {
        const int rank = Config.cluster > 1 ? this_cluster().rank() : 0;
        const int seen = keys_seen_by((tile.col + 1) * Config.cluster * tile_q - 1);
        return {tile.row / heads, tile.row % heads, (tile.col * Config.cluster + rank) * tile_q + 64 * consumer,
                (seen - 1) / tile_k};
    }

    template <size_t... Consumer>
    KITTENS_DEVICE void produce(const issuer& me, shared& memory, std::index_sequence<Consumer...> /*all*/) const {
        auto kv = memory.kv.open_writer(me);
        typename q_ring::writer queries[] = {memory.q[Consumer].open_writer(me)...};
        int v_batch = -1, v_head = 0;  // V trails K by one block, across tiles too
        for (const position tile : my_tiles<team>(tiles)) {
            const work at = work_of(tile, 0);
            const int kv_head = at.head / heads_per_kv;
            kv.push(k.at({at.batch, kv_head, at.last_block * tile_k, 0}));
            KITTENS_UNROLL
            for (int index = 0; index < consumer_count; ++index) {
                queries[index].push(q.at({at.batch, at.head, at.first_query + 64 * index, 0}, cache_hint::evict_first));
                if (index == 0 && v_batch >= 0) kv.push(v.at({v_batch, v_head, 0, 0}));
            }
            KITTENS_ROLLED
            for (int block = at.last_block; block > 0; --block) {
                kv.push(k.at({at.batch, kv_head, (block - 1) * tile_k, 0}));
                kv.push(v.at({at.batch, kv_head, block * tile_k, 0}));
            }
            v_batch = at.batch, v_head = kv_head;
        }
        kv.push(v.at({v_batch, v_head, 0, 0}));
    }

    KITTENS_DEVICE void deliver(courier me, shared& memory) const {
        auto out = memory.out.open(me);
        for (const position tile : my_tiles<team>(tiles)) {
            const work at = work_of(tile, me.consumer());
            out.template deliver<dim>(o.at({at.batch, at.head, at.first_query, 0}));
        }
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        auto kv = memory.kv.open_reader(wg);
        auto queries = memory.q[wg.index()].open_reader(wg);
        auto out = memory.out.open(wg);
        const turnstile<team> turn(wg);
        online_softmax softmax(scale_log2);
        reg_tile<float, 64, tile_k> scores;
        reg_tile<T, 64, tile_k> weights;
        reg_tile<float, 64, dim> output;
        [[maybe_unused]] reg_tile<T, 64, dim> q_held;
        write_mode output_mode = write_mode::overwrite;

        auto list = my_tiles<team>(tiles);
        work at = work_of(*list, wg.index());
        const auto pop_queries = [&] {
            auto stage = queries.pop();
            if constexpr (q_in_registers) {
                load(wg, q_held, slot(stage));
                stage.release();
            }
            return stage;
        };
        auto query = pop_queries();
        auto next = kv.pop();  // a block of K or, at the very end, of V

        const auto start_scores = [&] {
            if constexpr (q_in_registers) {
                return mma(wg, scores, q_held, transposed(slot(next)), write_mode::overwrite);
            } else {
                return mma(wg, scores, slot(query), transposed(slot(next)), write_mode::overwrite);
            }
        };
        const auto take_scores = [&](int block) {
            next.release();
            if (!q_in_registers && block == 0) query.release();
            const int first_key = block * tile_k;
            if (first_key + tile_k > keys_seen_by(at.first_query)) {
                const auto keep = [&](int row) {
                    return column_range{0, keys_seen_by(at.first_query + row) - first_key};
                };
                mask(wg, scores, keep, -infinity);
            }
            return partial_rows(scores, maximum{});
        };
        const auto weigh = [&] {
            softmax.weigh(scores);
            weights = convert<T>(wg, scores);
            next = kv.pop();
        };
        // One turn multiplies this block's scores and the previous block's output. `admit` overlaps the second product.
        const auto multiply = [&](int block, auto&& admit) {
            turn.wait();
            const auto scoring = start_scores();
            const auto value = kv.pop();
            const auto mixing = mma(wg, output, weights, slot(value), output_mode);
            turn.pass();
            wait<1>(scoring);
            admit(take_scores(block));
            wait(mixing);
            value.release();
        };
        const auto start_rows = [&](const auto& peaks) { softmax.start(wg, peaks); };
        const auto write = [&](const work& done, const online_softmax& totals) {
            store(wg, along<2>(lse, {done.batch, done.head, done.first_query}), totals.finish(wg, output));
            out.send(output);
        };

        wait(start_scores());
        start_rows(take_scores(at.last_block));
        while (true) {
            weigh();
            output_mode = write_mode::overwrite;
            for (int block = at.last_block - 1; block >= 0; --block) {
                bool base_moved = false;
                multiply(block, [&](const auto& peaks) { base_moved = softmax.admit(wg, peaks); });
                if (base_moved) softmax.rescale(output);
                weigh();
                output_mode = write_mode::accumulate;
            }
            if ((++list).empty()) break;
            // The next tile's first scores share a turn with this tile's last output, so the tensor cores never drain.
            const work done = at;
            const online_softmax totals = softmax;
            at = work_of(*list, wg.index());
            query = pop_queries();
            multiply(at.last_block, start_rows);
            write(done, totals);
        }
        wait(mma(wg, output, weights, slot(next), output_mode));
        next.release();
        write(at, softmax);
    }
};

}  // namespace kittens::detail

// The forward pass over dense and packed tensors, which TMA loads and stores.
#pragma once

#include <kittens/kernels/attn/device/attend.cuh>
#include <kittens/kernels/attn/device/transposed_values.cuh>

namespace kittens::kernels {

template <attention_config Config, attention_kind Kind, class Variant>
struct attention_forward : attention_core<Config, Kind, Variant> {
    using core = attention_core<Config, Kind, Variant>;
    using core::consumer_count, core::is_fp8, core::tile_k;
    using team = typename core::team;
    using out_relay = relay<team, std::conditional_t<is_fp8, bf16, typename core::operand>, out_cols(Config, Kind)>;
    using bank = output_bank<Config.value_dim>;
    using q_ring = typename core::template q_ring<typename core::q_tile>;

    struct shared {
        ring<(Config.stages + 1) / 2, team, multicast<typename core::k_tile>> k{"k"};
        ring<Config.stages / 2, team, multicast<typename core::v_tile>> v{"v"};
        q_ring q[consumer_count];
        out_relay out;
        ring<4, warps<5 * consumer_count>, gathered<attention_work>> work{"work"};  // couriers read it too
    };

    token_map<typename core::q_tile> q;
    token_map<typename core::k_tile> k;
    std::conditional_t<is_fp8, tensor_map<typename core::v_tile, 4>, token_map<typename core::v_tile>>
        v;  // FP8 comes in the transposer's panels
    token_map<typename out_relay::tile> o;

    KITTENS_DEVICE void prepare(const issuer& me) const {
        tma::prefetch(me, k.map);
        tma::prefetch(me, q.map);
        if constexpr (!is_fp8) tma::prefetch(me, v.map);
    }

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (this->fills_gpu) allow_dependent_launch();
        team::run([&](const issuer& me) { produce(me, memory, std::make_index_sequence<consumer_count>{}); },
                  [&](warpgroup wg) { consume(wg, memory); }, [&](courier me) { deliver(me, memory); });
    }

private:
    template <class Map>
    KITTENS_DEVICE auto rows_in(const Map& map, const attention_work& at, int consumer, cache_hint hint) const {
        const sequence_origin origin = this->schedule.batch.queries.origin(at.sequence.batch, at.sequence.queries);
        return map.at(origin, at.head, {at.first_row + 64 * consumer, 0}, hint);
    }

    template <size_t... Consumer>
    KITTENS_DEVICE void produce(const issuer& me, shared& memory, std::index_sequence<Consumer...> /*all*/) const {
        auto works = memory.work.open_gatherer(me);
        typename q_ring::writer queries[] = {memory.q[Consumer].open_writer(me)...};
        auto keys = memory.k.open_writer(me);
        auto values = memory.v.open_writer(me);
        auto tasks = this->schedule.template open<team>();
        const token_axis& key_axis = this->schedule.batch.keys;

        int v_outer = -1, v_head = 0, v_key = 0;  // V trails K by one block, across tasks too
        const auto push_values = [&] {
            if constexpr (is_fp8) {
                values.push(v.at({v_outer + v_key / value_panel, v_head, 0, v_key % value_panel}));
            } else {
                values.push(v.at({v_outer, 0}, v_head, {v_key, 0}));
            }
        };
        while (true) {
            const attention_work at = this->next_work([&](attention_task& task) { return tasks.next(task); });
            works.push([&](attention_work& told) { told = at; });
            if (at.last_block < 0) break;
            const sequence_origin origin = key_axis.origin(at.sequence.batch, at.sequence.keys);
            const auto push_keys = [&](int block) { keys.push(k.at(origin, at.kv_head, {block * tile_k, 0})); };
            push_keys(at.last_block);
            KITTENS_UNROLL
            for (int index = 0; index < consumer_count; ++index) {
                queries[index].push(rows_in(q, at, index, cache_hint::evict_first));
                if (index == 0 && v_outer >= 0) push_values();
            }
            v_outer = is_fp8 ? first_panel(key_axis, at.sequence.batch, at.sequence.keys) : origin.outer;
            v_head = at.kv_head;
            KITTENS_ROLLED
            for (int block = at.last_block;;) {
                v_key = (is_fp8 ? 0 : origin.first_row) + block * tile_k;
                if (block == at.first_block) break;
                block = this->block_before(at, block);
                push_keys(block);
                push_values();
            }
        }
        if (v_outer >= 0) push_values();
    }

    KITTENS_DEVICE void deliver(courier me, shared& memory) const {
        auto works = memory.work.open_reader(me.my_warp());
        auto out = memory.out.open(me);
        while (true) {
            const auto work = works.pop();
            const attention_work at = slot(work);
            work.release();
            if (at.last_block < 0) return;
            out.template deliver<Config.value_dim>(rows_in(o, at, me.consumer(), cache_hint::normal));
        }
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        auto out = memory.out.open(wg);
        const auto write = [&](const attention_work& at, const auto& output, const col_vector<64>& row_lse) {
            const int first = at.first_row + 64 * wg.index();
            auto lse = along<2>(this->lse, {at.sequence.batch, at.head, at.sequence.queries.start + first});
            lse.extents[0] = this->lse.data == nullptr ? 0 : at.sequence.queries.length - first;
            store(wg, lse, row_lse);
            out.send(output);
        };
        if constexpr (is_fp8) {
            typename bank::vault vaults[2];
            this->attend(wg, memory, bank(vaults), write);
        } else {
            this->attend(wg, memory, nullptr, write);
        }
    }
};

}  // namespace kittens::kernels

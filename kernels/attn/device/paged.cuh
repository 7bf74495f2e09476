// The forward pass over a paged cache. The producer warpgroup gathers rows with cp.async, so any page size is as fast.
#pragma once

#include <kittens/kernels/attn/device/attend.cuh>
#include <kittens/kernels/attn/device/shares.cuh>

namespace kittens::kernels {

/// Where a paged call's results go: to o, or to a slot of the workspace for a task that is split.
struct paged_results {
    global_view<uint16_t, 4> o;      ///< [batch, head, token, dim], of q's type
    global_view<float, 3> part_o;    ///< [slot, row, dim]
    global_view<float, 2> part_lse;  ///< [slot, row]
};

template <attention_config Config, attention_kind Kind, class Variant>
struct paged_attention : attention_core<Config, Kind, Variant> {
    using core = attention_core<Config, Kind, Variant>;
    using core::consumer_count, core::tile_k;
    using team = typename core::team;
    using operand = typename core::operand;
    using cached = element_of<Kind.kv>;
    static constexpr bool widens = Kind.kv != Kind.q;

    struct narrow_tile {  // not a tile itself, as no tensor core reads it, and its reader needs no fence
        shared_tile<cached, tile_k, Config.head_dim> values;
    };
    struct narrow_ring : ring<narrow_stages, warps<4>, gathered<narrow_tile>> {
        KITTENS_DEVICE narrow_ring() : narrow_ring::ring("fp8") {}
    };
    struct shared {
        ring<(Config.stages + 1) / 2, team, gathered<typename core::k_tile>> k{"k"};
        ring<Config.stages / 2, team, gathered<typename core::v_tile>> v{"v"};
        typename core::template q_ring<gathered<typename core::q_tile>> q[consumer_count];
        std::conditional_t<widens, narrow_ring, char> narrow;
        ring<4, team, gathered<attention_work>> work{"work"};
        even_shares::progress progress;
    };

    global_view<const operand, 4> q;    // [batch, head, token, dim]
    global_view<const cached, 4> k, v;  // [page, head, token, dim]
    global_view<const int, 2> page_table;
    int page_shift;
    paged_results results;
    even_shares shares;

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (this->fills_gpu) allow_dependent_launch();
        team::run([&](warpgroup wg) { produce(wg, memory, std::make_index_sequence<consumer_count>{}); },
                  [&](warpgroup wg) { consume(wg, memory); });
    }

private:
    /// Where a tile's row lies in a tensor of [batch, head, token, ...], or null if it is past the sequence's end.
    template <class T, int Rank>
    KITTENS_DEVICE T* row_in(const global_view<T, Rank>& tensor, const attention_work& at, int row) const {
        if (at.first_row + row >= this->rows_of(at)) return nullptr;
        const attention_row of = this->row_of(at, row);
        return tensor.data + tensor.template offset<Rank>({of.batch, of.head, at.sequence.queries.start + of.query});
    }

    /// Keys that no row sees become zeros, so their slots and pages may hold anything.
    template <class Tile>
    KITTENS_DEVICE void gather(warpgroup wg, Tile& tile, const global_view<const cached, 4>& cache,
                               const attention_work& at, int block) const {
        const auto source = [&](int row) -> const cached* {
            const int key = block * tile_k + row;
            if (key < at.seen.begin || key >= at.seen.end) return nullptr;
            const int page = page_table.data[page_table.offset({at.sequence.batch, key >> page_shift})];
            require(page >= 0 && page < cache.extents[0], "page_table", page, "it must name one of k's pages");
            return cache.data + cache.offset({page, at.kv_head, key & ((1 << page_shift) - 1), 0});
        };
        load_rows_async(wg, tile, source, static_cast<int>(cache.extents[3]));
    }

    template <size_t... Consumer>
    KITTENS_DEVICE void produce(warpgroup wg, shared& memory, std::index_sequence<Consumer...> /*all*/) const {
        auto works = memory.work.open_gatherer(wg);
        decltype(memory.q[0].open_gatherer(wg)) queries[] = {memory.q[Consumer].open_gatherer(wg)...};
        auto keys = memory.k.open_gatherer(wg);
        auto values = memory.v.open_gatherer(wg);
        if constexpr (widens) {
            // K and V alternate in the narrow ring. Each is widened while the two after it are on their way.
            auto arriving = memory.narrow.open_gatherer(wg);
            auto arrived = memory.narrow.open_reader(wg);
            const auto widen_into = [&](auto& wide) {
                const auto stage = arrived.pop();
                wide.push([&](auto& tile) { convert(wg, tile, slot(stage).values); });
                stage.release();
            };
            bool started = false;
            for_each_block(wg, memory.progress, works, queries, [&](const attention_work& at, int block) {
                arriving.push([&](narrow_tile& tile) { gather(wg, tile.values, k, at, block); });
                if (started) widen_into(keys);
                arriving.push([&](narrow_tile& tile) { gather(wg, tile.values, v, at, block); });
                if (started) widen_into(values);
                started = true;
            });
            if (started) widen_into(keys), widen_into(values);
        } else {
            for_each_block(wg, memory.progress, works, queries, [&](const attention_work& at, int block) {
                keys.push([&](auto& tile) { gather(wg, tile, k, at, block); });
                values.push([&](auto& tile) { gather(wg, tile, v, at, block); });
            });
        }
    }

    /// Announces each task, calls `load_block` for its blocks, and loads its queries after the first.
    template <class Works, class Queries, class LoadBlock>
    KITTENS_DEVICE void for_each_block(warpgroup wg, even_shares::progress& progress, Works& works, Queries& queries,
                                       LoadBlock&& load_block) const {
        auto planned = this->schedule.template open<team>();
        const bool has_share = Config.tile_q == even_shares::tile && shares.crews > 0;
        if (has_share) shares.find_mine(wg, this->schedule, progress);
        const auto take = [&](attention_task& task) {
            return has_share ? shares.next(this->schedule, progress, task) : planned.next_planned(task);
        };
        while (true) {
            const attention_work* told = nullptr;
            works.push([&](attention_work& next) {
                elect(wg, [&](const issuer& /*me*/) { next = this->next_work(take); });
                told = &next;
            });
            const attention_work& at = *told;
            if (at.last_block < 0) return;
            KITTENS_ROLLED
            for (int block = at.last_block;; block = this->block_before(at, block)) {
                load_block(at, block);
                KITTENS_UNROLL
                for (int index = 0; index < consumer_count && block == at.last_block; ++index) {
                    const auto source = [&](int row) { return row_in(q, at, 64 * index + row); };
                    queries[index].push([&](auto& tile) { load_rows_async(wg, tile, source, int(q.extents[3])); });
                }
                if (block == at.first_block) break;
            }
        }
    }

    KITTENS_DEVICE void consume(warpgroup wg, shared& memory) const {
        this->attend(wg, memory, nullptr, [&](const attention_work& at, const auto& output, col_vector<64> row_lse) {
            const int first = 64 * wg.index(), dim = static_cast<int>(results.o.extents[3]);
            const auto in_slot = [&]<int Rank>(const global_view<float, Rank>& parts, int row) {
                const bool exists = at.first_row + first + row < this->rows_of(at);
                return exists ? parts.data + parts.template offset<Rank>({at.slot, first + row}) : nullptr;
            };
            if (at.slot >= 0) {
                store_rows(
                    wg, [&](int row) { return in_slot(results.part_o, row); }, output, dim);
            } else {
                const auto in_o = [&](int row) {
                    return reinterpret_cast<operand*>(row_in(results.o, at, first + row));
                };
                store_rows(wg, in_o, convert<operand>(wg, output), dim);
            }
            if (at.slot < 0 && this->lse.data == nullptr) return;
            const auto write_lse = [&](float value, position in_tile) {
                float* const target =
                    at.slot >= 0 ? in_slot(results.part_lse, in_tile.row) : row_in(this->lse, at, first + in_tile.row);
                if (in_tile.col == 0 && target != nullptr) *target = value;
                return value;
            };
            map(row_lse, write_lse, row_lse, coordinates(wg));
        });
    }
};

}  // namespace kittens::kernels

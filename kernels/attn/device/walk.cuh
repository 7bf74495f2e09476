// From a task to the blocks of keys that it visits.
#pragma once

#include <kittens/kernels/attn/config.cuh>
#include <kittens/kernels/attn/device/parameters.cuh>

namespace kittens::kernels {

/// What the producer tells the consumers about a task.
struct alignas(16) attention_work {
    /// Keys go from the last block down. Rows that see no key still get a block, all masked.
    int first_block, last_block;
    /// The keys that all the rows see, and those that a paged cache is sure to hold.
    column_range unmasked, cached;
    attention_task task;
    /// Each consumer's.
    query_tile queries[3];
    int kv_head;
    float scale, v_scale;
};

template <attention_config Config, attention_kind Kind, class Variant>
struct key_walk {
    using rule_set = score_rules<const Variant&>;
    static constexpr int tile_k = Config.tile_k, consumers = Config.tile_q / 64;
    static_assert(Config.cluster == 1 || !rule_set::has_covers,
                  "kittens: give a variant that has covers() a cluster of 1");

    const attention_parameters& given;
    rule_set rules;

    /// Works out the rest from `work.task`. The fences keep each stage's values out of the next one's registers, of
    /// which a producer may have only 24.
    KITTENS_DEVICE void describe(attention_work& work) const {
        schedule_fence();
        const attention_sequence& of = work.task.sequence;
        const int head = work.task.head_group * given.packing.heads, each = given.packing.queries.value();
        const int queries = Config.cluster * consumers * each, rank = Config.cluster > 1 ? this_cluster().rank() : 0;
        const query_tile all{{of.batch, head, work.task.tile * queries, of.queries.length, of.keys.length}};
        KITTENS_UNROLL
        for (int index = 0; index < consumers; ++index) {
            work.queries[index] = {all.first, given.packing.heads_from(head), given.packing.queries};
            work.queries[index].first.query += (rank * consumers + index) * each;
        }
        work.kv_head = head / given.heads_per_kv;
        schedule_fence();
        find_blocks(work, all, queries);
        schedule_fence();
        // A descale of 0 would turn a masked score, -inf, into NaN.
        work.scale = maximum{}(given.scale * descale(given.q_descale, work) * descale(given.k_descale, work), 1e-30f);
        work.v_scale = descale(given.v_descale, work);
    }

    /// The next block to visit after `block`, which is not the first.
    KITTENS_DEVICE int block_before(const attention_work& work, int block) const {
        --block;
        while (rule_set::has_covers && block > work.first_block && is_empty(work, block)) --block;
        return block;
    }

    /// Where the block lies in K and in V.
    KITTENS_DEVICE key_block find(warpgroup producer, const attention_work& work, int block) const {
        if (!is_paged()) return unpaged(work, block);
        const int batch = work.task.sequence.batch;
        return given.table.template find<tile_k>(producer, batch, work.kv_head, block * tile_k, work.cached);
    }
    KITTENS_DEVICE key_block unpaged(const attention_work& work, int block) const {
        const attention_sequence& of = work.task.sequence;
        return key_block::unpaged(given.schedule.batch.keys.origin(of.batch, of.keys), work.kv_head, block * tile_k);
    }

    /// A kernel that can take pages takes dense and packed keys too.
    KITTENS_DEVICE bool is_paged() const { return Kind.paged && given.table.pages.data != nullptr; }

    /// Whether the block to visit after `block` may come by cp.async: any of small pages, and else only the first.
    KITTENS_DEVICE bool may_gather_before(int block, int first_block) const {
        return is_paged() & (rule_set::has_covers | (given.k.box_rows == 0) | (block == first_block + 1));
    }

private:
    KITTENS_DEVICE bool is_empty(const attention_work& work, int block) const {
        const query_tile all{work.queries[0].first};
        const attention_row last = all[consumers * given.packing.queries.value() - 1];
        return rules.covers(all[0], last, {block * tile_k, (block + 1) * tile_k}) == coverage::empty;
    }

    static KITTENS_DEVICE float descale(const global_view<const float, 2>& scales, const attention_work& work) {
        if (Kind.kv != dtype::e4m3 || scales.data == nullptr) return 1;
        const float value = scales[{work.task.sequence.batch, work.kv_head}];
        require(value >= 0, "the sign of a descale", -1, "it must not be negative");
        return value;
    }

    KITTENS_DEVICE void find_blocks(attention_work& work, const query_tile& all, int queries) const {
        const column_range top = rules.visible(all[0]), bottom = rules.visible(all[queries - 1]);
        const int keys = work.task.sequence.keys.length;
        work.unmasked = {bottom.begin, top.end};
        if constexpr (rule_set::has_visible) {
            require_rising(all, queries);
            work.cached = {top.begin, bottom.end};
        } else if constexpr (Kind.paged) {  // more than the tile sees, so that its edge blocks are whole
            work.cached = {rules.visible(all[-all.first.query]).begin, keys};
        }
        int first = 0, last = 0;
        if (top.begin < bottom.end) {
            first = static_cast<int>(static_cast<unsigned>(top.begin) / tile_k);
            last = static_cast<int>(static_cast<unsigned>(bottom.end - 1) / tile_k);
        }
        if (Config.cluster == 1 && work.task.part.parts > 1) {
            const column_range mine = work.task.part.of(last + 1 - first);
            last = first + mine.end - 1, first += mine.begin;
        }
        // A part may have no block, and a tile that was dealt for a packed batch's padding no query.
        if (first > last || all.first.query >= all.first.queries) first = last = ceil_div(keys, tile_k);
        while (rule_set::has_covers && last > first && is_empty(work, last)) --last;
        while (rule_set::has_covers && first < last && is_empty(work, first)) ++first;
        work.first_block = first, work.last_block = last;
    }

    KITTENS_DEVICE void require_rising(const query_tile& all, int queries) const {
        for (int query = 1; query < queries; ++query) {
            const column_range before = rules.visible(all[query - 1]), now = rules.visible(all[query]);
            require(now.begin >= before.begin && now.end >= before.end, "the query", all[query].query,
                    "no end of visible() may fall from the one before");
        }
    }
};

}  // namespace kittens::kernels

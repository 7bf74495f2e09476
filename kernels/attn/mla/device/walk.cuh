// Which keys a latent task visits: its sequence's, through the page table, or those in its one query's list.
#pragma once

#include <kittens/kernels/attn/device/walk.cuh>
#include <kittens/kernels/attn/mla/device/config.cuh>

namespace kittens::kernels {

struct mla_work : attention_work {
    const int* list;

    KITTENS_DEVICE int listed_slot(int key) const { return key < task.sequence.keys.length ? list[key] : -1; }
};

template <mla_key Key>
struct mla_walk {
    static constexpr bool is_paired = Key.config.cluster > 1;

    const attention_parameters& given;

    KITTENS_DEVICE bool is_sparse() const { return !is_paired && given.key_slots.data != nullptr; }
    /// Otherwise only a sequence's last block is gathered.
    KITTENS_DEVICE bool gathers_all() const { return is_sparse() || given.k.box_rows == 0; }

    /// Works out the rest from `work.task`. Tiles that share their loads visit the same blocks, whatever they see.
    KITTENS_DEVICE void describe(mla_work& work) const {
        using walker = key_walk<mla_tile, attention_kind{Key.q, Key.cache, true}, plain_attention>;
        walker{given, {is_paired ? sliding_window{} : given.window, {}}}.describe(work);
        if (is_paired) work.unmasked = score_rules<>{given.window, {}}.visible(work.queries[0].first);
        const attention_sequence& of = work.task.sequence;
        if (is_sparse()) work.list = &given.key_slots[{of.batch, of.queries.start + work.task.tile, 0}];
    }

    /// This thread's entry of a list, for `find`. Ask a block ahead, as it takes a trip to DRAM.
    KITTENS_DEVICE int slot_in(warpgroup producer, const mla_work& work, int block) const {
        const int key = 64 * block + producer.thread() / 32 * 16 + producer.thread() % 16;
        return is_sparse() && block >= work.first_block ? work.listed_slot(key) : -1;
    }

    KITTENS_DEVICE key_block find(warpgroup producer, const mla_work& work, int block, int slot) const {
        const page_table& table = given.table;
        if (!is_sparse()) return table.find<64>(producer, work.task.sequence.batch, 0, 64 * block, work.cached);
        const int page = slot < 0 ? -1 : slot / table.page_size;
        require(page < table.page_count, "key_slots", slot, "it must name one of k's slots, or be negative");
        return {key_block::form::partial, page, slot % table.page_size, 0};
    }

    /// Whether either of this lane's two entries of the block is unused. Ask early, as it takes a trip to L2.
    KITTENS_DEVICE bool finds_gap(warp me, const mla_work& work, int block) const {
        const int key = 64 * block + me.thread();
        return is_sparse() && (work.listed_slot(key) | work.listed_slot(key + 32)) < 0;
    }

    KITTENS_DEVICE void mask(warpgroup wg, reg_tile<float, 64, 64>& scores, const mla_work& work, int block,
                             bool found_gap) const {
        score_rules<>{given.window, {}}.mask(wg, scores, work.queries[0], 64 * block, work.unmasked);
        if (!is_sparse() || !any(wg.my_warp(), found_gap)) return;
        // An unused entry's key is all zeros, so its score is finite.
        const auto penalty_of = [&](position at) { return work.listed_slot(64 * block + at.col) < 0 ? -infinity : 0; };
        row_vector<64> penalties;
        map(penalties, penalty_of, coordinates(wg));
        scores += penalties;
    }
};

}  // namespace kittens::kernels

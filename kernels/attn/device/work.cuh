// Turning a forward task into the blocks of keys that it visits.
#pragma once

#include <kittens/kernels/attn/config.cuh>
#include <kittens/kernels/attn/device/rules.cuh>
#include <kittens/kernels/attn/device/schedule.cuh>

namespace kittens::kernels {

/// What the producer tells the rest of its block about a task.
struct alignas(16) attention_work {
    /// Keys go from the last block down, which is negative once there is no more work. Rows that see no key still get
    /// a block, all masked.
    int first_block, last_block;
    /// The keys that all the rows see, and that any does, for all that `visible` says.
    column_range unmasked, seen;
    attention_sequence sequence;
    int head, kv_head, first_row;
    /// Negative for a task that is not split.
    int slot;
    bool takes_sink;
    float scale, v_scale;
};

/// The arguments that every forward kernel has.
template <class Variant>
struct attention_job {
    attention_rules<Variant> rules;
    attention_schedule schedule;
    divisor heads_per_kv;
    /// A tile's rows run through this many heads for each query.
    divisor packed_heads;
    float scale = 0;
    /// Each has no data if it is not given.
    global_view<const float, 2> q_descale, k_descale, v_descale;
    global_view<const float, 1> sinks;
    global_view<float, 3> lse;
    bool fills_gpu = true;
};

template <attention_config Config, attention_kind Kind, class Variant>
struct attention_walk : attention_job<Variant> {
    static constexpr int tile_k = Config.tile_k;

    /// `index` counts from the sequence's first row.
    KITTENS_DEVICE attention_row row_at(const attention_work& at, int index) const {
        const attention_sequence& of = at.sequence;
        const int query = Kind.paged ? index / this->packed_heads : index;
        return {of.batch, at.head + index - query * heads_packed(), query, of.queries.length, of.keys.length};
    }

    /// A tile's rows past the sequence's end repeat its last, so that variants are never asked about them.
    KITTENS_DEVICE attention_row row_of(const attention_work& at, int row) const {
        const int last = rows_of(at) - 1;
        return row_at(at, at.first_row + row < last ? at.first_row + row : last);
    }

    KITTENS_DEVICE int rows_of(const attention_work& at) const { return at.sequence.queries.length * heads_packed(); }

    KITTENS_DEVICE coverage covers(const attention_work& at, int block) const {
        if (attention_rules<Variant>::skips && block * tile_k >= at.sequence.keys.length) return coverage::empty;
        return this->rules.covers(row_of(at, 0), row_of(at, Config.tile_q - 1), {block * tile_k, (block + 1) * tile_k});
    }

    /// The next block to visit after `block`, which is not the first.
    KITTENS_DEVICE int block_before(const attention_work& at, int block) const {
        --block;
        if constexpr (attention_rules<Variant>::skips) {
            while (block > at.first_block && covers(at, block) == coverage::empty) --block;
        }
        return block;
    }

    /// `take(task)` is false once there is none left.
    template <class Take>
    KITTENS_DEVICE attention_work next_work(Take&& take) const {
        attention_task task;
        attention_work at{};
        at.last_block = -1;
        if (!take(task)) return at;
        at.sequence = task.sequence;
        at.head = task.head * heads_packed();
        at.kv_head = at.head / this->heads_per_kv;
        at.first_row = task.tile * Config.tile_q * Config.cluster;
        find_blocks(at, task);
        if constexpr (Config.cluster > 1) at.first_row += this_cluster().rank() * Config.tile_q;
        at.slot = task.keys.is_all() ? -1 : task.slot;
        at.takes_sink = this->sinks.data != nullptr && task.keys.from == 0;
        at.scale = this->scale * descale(this->q_descale, at) * descale(this->k_descale, at);
        at.v_scale = descale(this->v_descale, at);
        // A descale of 0 would turn a masked score, -inf, into NaN.
        if constexpr (Kind.kv == dtype::e4m3) at.scale = maximum{}(at.scale, 1e-30f);
        return at;
    }

private:
    KITTENS_DEVICE int heads_packed() const { return Kind.paged ? this->packed_heads.value() : 1; }

    static KITTENS_DEVICE float descale(const global_view<const float, 2>& scales, const attention_work& at) {
        if (Kind.kv != dtype::e4m3 || scales.data == nullptr) return 1;
        const float value = scales.data[scales.offset({at.sequence.batch, at.kv_head})];
        require(value >= 0, "the sign of a descale", -1, "it must not be negative");
        return value;
    }

    KITTENS_DEVICE void find_blocks(attention_work& at, const attention_task& task) const {
        constexpr int rows = Config.tile_q * Config.cluster;
        const column_range first = this->rules.visible(row_of(at, 0)), last = this->rules.visible(row_of(at, rows - 1));
        if constexpr (attention_rules<Variant>::bounds) require_rising(at, rows);
        at.unmasked = {last.begin, first.end};
        at.seen = {first.begin, last.end};
        at.first_block = at.last_block = 0;
        if (at.seen.begin < at.seen.end) {
            at.first_block = static_cast<int>(static_cast<unsigned>(at.seen.begin) / tile_k);
            at.last_block = static_cast<int>(static_cast<unsigned>(at.seen.end - 1) / tile_k);
        }
        if (Kind.paged && !task.keys.is_all()) {
            const column_range part = task.keys.of(at.last_block + 1 - at.first_block);
            at.last_block = at.first_block + part.end - 1;
            at.first_block += part.begin;
            if (part.begin == part.end) at.first_block = at.last_block = ceil_div(at.sequence.keys.length, tile_k);
        }
        if constexpr (attention_rules<Variant>::skips) {
            while (at.last_block > at.first_block && covers(at, at.last_block) == coverage::empty) --at.last_block;
            while (at.first_block < at.last_block && covers(at, at.first_block) == coverage::empty) ++at.first_block;
        }
    }

    KITTENS_DEVICE void require_rising(const attention_work& at, int rows) const {
        for (int row = 1; row < rows; ++row) {
            const column_range before = this->rules.visible(row_of(at, row - 1));
            const column_range now = this->rules.visible(row_of(at, row));
            require(now.begin >= before.begin && now.end >= before.end, "the query", row_of(at, row).query,
                    "no end of visible() may fall from the one before");
        }
    }
};

}  // namespace kittens::kernels

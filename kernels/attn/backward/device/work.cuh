// The backward pass's tasks. One owns a tile of keys of one KV head, and steps through the blocks of queries that see
// them, from the last down, and in each block through the group's heads.
#pragma once

#include <kittens/kernels/attn/backward/host/scratch.cuh>

namespace kittens::kernels {

/// Blocks take tasks from a counter, in an order in which a head's earlier keys come first. So a task that waits for
/// those waits for one that has started.
struct backward_schedule {
    int* taken = nullptr;
    /// That of a packed batch.
    attention_plan plan;
    /// A dense batch has a row for each KV head of each sequence. They go in bands, column by column. The last band
    /// is taller, which leaves the shortest causal tasks for the end.
    grid_schedule first_rows, last_rows;
    int first_row_count = 0;
    divisor kv_heads;

    KITTENS_DEVICE bool next(const attention_batch& batch, attention_task& task) const {
        const int index = atomic_add(taken, 1), later = index - first_rows.size();
        if (plan.tasks != nullptr) {
            task = plan.tasks[clamp(index, 0, plan.capacity - 1)];
            return index < plan.count->tasks;
        }
        if (later >= last_rows.size()) return false;
        const position at = later < 0 ? first_rows[index] : last_rows[later];
        const int row = later < 0 ? at.row : first_row_count + at.row;
        task.sequence = {row / kv_heads, {0, batch.queries.extent}, {0, batch.keys.extent}};
        task.head = row % kv_heads, task.tile = at.col;
        return true;
    }
};

/// What the producer tells the rest of its block about a task.
struct alignas(16) backward_work {
    /// `end_step` is 0 once there is no more work. Keys that no query sees still get a step, all masked.
    int first_step, end_step;
    /// The steps in which the window hides nothing.
    column_range unmasked{0, 0};
    attention_sequence sequence;
    int kv_head, first_key, last_block;
    /// Negative if no query sees the keys.
    int first_strip;
};

template <class Variant>
struct backward_job {
    attention_rules<Variant> rules;
    backward_schedule schedule;
    query_strips strips;
    divisor heads_per_kv;
    float scale = 0;
    bool deterministic = false, fills_gpu = true;
};

template <int TileQ, int TileK, class Variant>
struct backward_walk : backward_job<Variant> {
    using rule_set = attention_rules<Variant>;

    struct query_block {
        int head, first;
    };

    KITTENS_DEVICE query_block block_of(const backward_work& at, int step) const {
        const divisor& group = this->heads_per_kv;
        return {at.kv_head * group.value() + step % group, (at.last_block - step / group) * TileQ};
    }

    /// Rows past the sequence's end repeat its last, so that variants are never asked about them.
    static KITTENS_DEVICE attention_row row_of(const backward_work& at, query_block block, int row) {
        const int queries = at.sequence.queries.length, query = block.first + row;
        return {at.sequence.batch, block.head, query < queries ? query : queries - 1, queries, at.sequence.keys.length};
    }

    KITTENS_DEVICE coverage covers(const backward_work& at, query_block block, int first_key) const {
        const attention_row first = row_of(at, block, 0), last = row_of(at, block, TileQ - 1);
        const column_range keys{first_key, first_key + TileK};
        const column_range top = this->rules.visible(first), bottom = this->rules.visible(last);
        if (keys.end <= top.begin || keys.begin >= bottom.end) return coverage::empty;
        const coverage own = this->rules.covers(first, last, keys);
        return own == coverage::full && (keys.begin < bottom.begin || keys.end > top.end) ? coverage::partial : own;
    }

    /// The first step from `step` on that is not skipped, or else the end.
    KITTENS_DEVICE int step_from(const backward_work& at, int step) const {
        if constexpr (skips_steps) {
            while (step < at.end_step && covers(at, block_of(at, step), at.first_key) == coverage::empty) ++step;
        }
        return step;
    }

    /// How many tasks with earlier keys visit the block.
    KITTENS_DEVICE int visits_before(const backward_work& at, query_block block) const {
        const int first_tile = this->rules.visible(row_of(at, block, 0)).begin / TileK;
        int visits = at.first_key / TileK - first_tile;
        if constexpr (rule_set::skips) {
            for (int key = first_tile * TileK; key < at.first_key; key += TileK) {
                visits -= covers(at, block, key) == coverage::empty ? 1 : 0;
            }
        }
        return visits;
    }

    KITTENS_DEVICE backward_work next_work() const {
        attention_task task;
        backward_work at{};
        if (!this->schedule.next(this->strips.batch, task)) return at;
        at.sequence = task.sequence, at.kv_head = task.head, at.first_key = task.tile * TileK;
        const int queries = at.sequence.queries.length, keys = at.sequence.keys.length;
        const int last_key = at.first_key + TileK <= keys ? at.first_key + TileK - 1 : keys - 1;
        const column_range first = seers(at, at.first_key), last = seers(at, last_key);
        const int begin = clamp(first.begin, 0, queries), end = clamp(last.end, 0, queries);
        const int group = this->heads_per_kv.value();
        if (begin < end) {
            at.last_block = (end - 1) / TileQ;
            at.end_step = (at.last_block + 1 - begin / TileQ) * group;
            at.first_step = step_from(at, 0);
        }
        if (at.first_step == at.end_step) {
            at.first_step = 0, at.end_step = 1, at.first_strip = -1;
            return at;
        }
        at.first_strip = this->strips.first_of(at.sequence.batch, at.sequence.queries);
        if (at.first_key + TileK <= keys) {
            // Queries past the end need no mask, as their weights are 0.
            const int end_block = first.end >= queries ? at.last_block + 1 : clamp(first.end, 0, end) / TileQ;
            const int first_block = ceil_div(clamp(last.begin, 0, end), TileQ);
            at.unmasked = {(at.last_block + 1 - end_block) * group, (at.last_block + 1 - first_block) * group};
        }
        return at;
    }

    /// The queries whose window holds the key, perhaps outside the sequence.
    KITTENS_DEVICE column_range seers(const backward_work& at, int key) const {
        const int own_query = key + at.sequence.queries.length - at.sequence.keys.length;
        return {own_query - this->rules.window.right, own_query + this->rules.window.left + 1};
    }

private:
    static constexpr bool skips_steps = rule_set::bounds || rule_set::skips;
};

}  // namespace kittens::kernels

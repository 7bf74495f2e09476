// What the backward pass's kernels leave for each other in the workspace.
#pragma once

#include <kittens/kernels/attn/backward/device/tasks.cuh>

namespace kittens::kernels {

/// Numbers the runs of 128 tokens in all of a batch's sequences. Packed sequences leave some numbers unused.
struct token_runs {
    static constexpr int size = 128;

    divisor per_sequence;  // of a dense batch
    int count;

    static KITTENS_HOST_DEVICE token_runs of(const token_axis& tokens, int sequences) {
        const int each = ceil_div(tokens.extent, size);
        return {divisor(each > 0 ? each : 1), tokens.is_packed() ? tokens.extent / size + sequences : sequences * each};
    }

    KITTENS_DEVICE int first_of(const token_axis& tokens, int sequence, int start) const {
        return tokens.is_packed() ? static_cast<unsigned>(start) / size + sequence : sequence * per_sequence.value();
    }

    /// The last sequence that starts at or before the run, or else the first.
    KITTENS_DEVICE int sequence_of(const token_axis& tokens, int run) const {
        if (!tokens.is_packed()) return run / per_sequence;
        int low = 0;
        for (int high = static_cast<int>(tokens.starts.extents[0]) - 2; low < high;) {
            const int middle = (low + high + 1) / 2;
            first_of(tokens, middle, tokens.starts[{middle}]) <= run ? low = middle : high = middle - 1;
        }
        return low;
    }
};

/// FP32 sums of 64 rows each, for `ordered_sums`, with a counter for each consumer.
struct gradient_sums {
    float* values;
    int* counters;
    int cols;

    KITTENS_DEVICE sum_turn share(unsigned index, unsigned consumer, unsigned first_col) const {
        return {values + 64 * (uint64_t{index} * cols + first_col), counters + (2 * index + consumer),
                cols - int(first_col)};
    }
};

struct backward_workspace {
    /// A strip is 64 queries of one head, and a key slot 64 keys of one KV head. A run has two.
    static constexpr int strip_rows = 64;
    /// From this size on, the rounding of an LSE decides its query's probabilities.
    static constexpr float huge_lse = 0x1p18f;

    struct queue_counts {
        int taken, tasks;
    };

    /// With packed sequences, its tables are copies that the planner has made safe.
    attention_batch batch;
    token_runs query_runs, key_runs;
    /// One for each packed sequence.
    sequence_plan* plans;
    queue_counts* queue;
    backward_task* tasks;
    /// For each strip, its queries' bases, which are their LSE times log2(e), and then their deltas.
    float* statistics;
    /// dK and dV have room only if tiles can be split.
    gradient_sums dq, dk, dv;

    KITTENS_DEVICE int strip_of(const attention_sequence& at, int head, unsigned query) const {
        return 2 * (head * query_runs.count + query_runs.first_of(batch.queries, at.batch, at.queries.start)) +
               query / strip_rows;
    }
    KITTENS_DEVICE int key_slot_of(const attention_sequence& at, int kv_head, unsigned key) const {
        return 2 * (kv_head * key_runs.count + key_runs.first_of(batch.keys, at.batch, at.keys.start)) +
               key / strip_rows;
    }
};

}  // namespace kittens::kernels

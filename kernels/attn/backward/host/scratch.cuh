// What the backward pass keeps in its workspace. It is the same for every configuration and variant.
#pragma once

#include <kittens/kernels/attn/backward/host/problem.cuh>
#include <kittens/kernels/attn/host/scheduling.cuh>

namespace kittens::kernels {

/// The queries of every head, cut into strips of 64. Each sequence starts a new pair of strips, and has at least one.
struct query_strips {
    static constexpr int rows = 64;

    attention_batch batch;
    divisor heads;
    /// Strips for each head, and for each sequence of a dense batch.
    int count = 0;
    divisor per_sequence;
    int dim = 0;

    /// [head, 2, strip * rows]: the LSE times log2(e), or +inf if there is no such query or it sees no key, and the
    /// sum of dO * O.
    global_view<float, 3> statistics;
    /// dQ before scaling, as `deliver_sums` leaves it.
    float* sums = nullptr;
    /// One for each consumer's share of the sums, which is 0 until they are first written.
    int* counters = nullptr;

    KITTENS_DEVICE int first_of(int sequence, token_span queries) const {
        return batch.queries.is_packed() ? 2 * (queries.start / (2 * rows) + sequence)
                                         : sequence * per_sequence.value();
    }
    KITTENS_DEVICE float* sums_of(int strip, int head) const { return sums + index(strip, head) * int64_t{rows * dim}; }
    KITTENS_DEVICE int* counters_of(int strip, int head) const { return counters + 2 * int64_t{index(strip, head)}; }

    struct place {
        int sequence;
        token_span queries;
        /// It may lie outside the sequence.
        int first_query;
    };

    KITTENS_DEVICE place find(int strip) const {
        int low = 0;
        if (batch.queries.is_packed()) {
            for (int high = batch.size - 1; low < high;) {
                const int middle = (low + high + 1) / 2;
                first_of(middle, batch.queries.span(middle)) <= strip ? low = middle : high = middle - 1;
            }
        } else {
            low = strip / per_sequence;
        }
        const token_span queries = batch.queries.span(low);
        const int first = first_of(low, queries);
        return {low, queries, strip < first ? queries.length : (strip - first) * rows};
    }

private:
    KITTENS_DEVICE int index(int strip, int head) const { return head * count + strip; }
};

struct backward_scratch {
    workspace_layout layout;
    attention_plan plan;
    query_strips strips;
    /// How many tasks the blocks have taken.
    int* taken = nullptr;

    backward_scratch(const backward_problem& problem, void* workspace) : layout(workspace) {
        if (problem.is_empty()) return;
        constexpr int rows = query_strips::rows;
        const attention_batch& batch = problem.batch;
        const int per_sequence = 2 * ceil_div(batch.queries.extent, 2 * rows);
        const int count = batch.queries.is_packed() ? 2 * (batch.queries.extent / (2 * rows) + batch.size)
                                                    : batch.size * per_sequence;
        const int64_t all = int64_t{problem.heads} * count;
        plan = take_plan(layout, problem, batch.keys);
        taken = layout.take<int>(1);
        strips = {batch,
                  divisor(problem.heads),
                  count,
                  divisor(per_sequence),
                  problem.dim,
                  packed_view(layout.take<float>(all * 2 * rows), {problem.heads, 2, int64_t{count} * rows}),
                  layout.take<float>(all * rows * problem.dim),
                  layout.take<int>(all * 2)};
    }
};

}  // namespace kittens::kernels

// Plans a packed batch, whose lengths are known only on the device. One block does it.
#pragma once

#include <kittens/kernels/attn/backward/device/workspace.cuh>

namespace kittens::kernels {

struct backward_planner {
    using team = warps<8>;
    /// Sequences go longest tasks first, in classes that each span a factor of two.
    static constexpr int classes = 32;
    struct shared {
        int highest[team::threads];
        int64_t work[team::threads];
        int tasks[classes], placed[classes];
    };

    attention_batch given;
    backward_workspace space;
    backward_tiling tiling;
    bool fills_gpu;

    KITTENS_DEVICE void operator()(shared& memory) const {
        if (fills_gpu) allow_dependent_launch();
        const block all = this_block();
        const int me = all.thread(), each = ceil_div(given.size, team::threads);
        const column_range mine{clamp(me * each, 0, given.size), clamp((me + 1) * each, 0, given.size)};
        if (me < classes) memory.tasks[me] = memory.placed[me] = 0;
        copy_rising(memory, given.queries, space.batch.queries, mine);
        copy_rising(memory, given.keys, space.batch.keys, mine);

        int64_t work = 0;
        for (int index = mine.begin; index < mine.end; ++index) work += work_of(space.batch[index]);
        memory.work[me] = work;
        sync(all);
        work = 0;
        for (int other = 0; other < ceil_div(given.size, each); ++other) work += memory.work[other];

        for (int index = mine.begin; index < mine.end; ++index) {
            const attention_sequence at = space.batch[index];
            const auto copies = static_cast<int>(clamp(work / work_of(at), 1, 1 << 20));
            const int splits = space.plans[index].splits = tiling.splits_for(at.queries.length, at.keys.length, copies);
            atomic_add(&memory.tasks[class_of(at, splits)], tasks_of(at, splits));
        }
        sync(all);
        for (int index = mine.begin; index < mine.end; ++index) {
            const attention_sequence at = space.batch[index];
            sequence_plan& plan = space.plans[index];
            const int own = class_of(at, plan.splits);
            plan.first_task = tasks_from(memory, own + 1) + atomic_add(&memory.placed[own], tasks_of(at, plan.splits));
        }
        if (me == 0) space.queue->tasks = tasks_from(memory, 0);
    }

private:
    /// Raises each entry of cu_seqlens to the highest before it, so that sequences never overlap.
    static KITTENS_DEVICE void copy_rising(shared& memory, const token_axis& from, const token_axis& to,
                                           column_range mine) {
        const auto end_of = [&](int index) { return from.span(index).start + from.span(index).length; };
        const int me = this_block().thread();
        int* const copy = const_cast<int*>(to.starts.data);
        int highest = from.span(0).start;
        if (me == 0) copy[0] = highest;
        int own = highest;
        for (int index = mine.begin; index < mine.end; ++index) own = clamp(end_of(index), own, INT32_MAX);
        memory.highest[me] = own;
        sync(this_block());
        for (int other = 0; other < me && mine.begin < mine.end; ++other)
            highest = clamp(memory.highest[other], highest, INT32_MAX);
        for (int index = mine.begin; index < mine.end; ++index)
            copy[index + 1] = highest = clamp(end_of(index), highest, INT32_MAX);
        sync(this_block());
    }

    KITTENS_DEVICE int64_t work_of(const attention_sequence& at) const {
        return int64_t{tiling.tiles_of(at.keys.length)} * (steps_of(at).mean + 1) + 1;
    }
    KITTENS_DEVICE int tasks_of(const attention_sequence& at, int splits) const {
        return tiling.tiles_of(at.keys.length) * tiling.kv_heads * splits;
    }
    KITTENS_DEVICE int class_of(const attention_sequence& at, int splits) const {
        int bits = 0;
        for (int length = steps_of(at).longest / splits; length > 0; length /= 2) ++bits;
        return bits;
    }
    KITTENS_DEVICE backward_tiling::lengths steps_of(const attention_sequence& at) const {
        return at.keys.length == 0 ? backward_tiling::lengths{} : tiling.lengths_of(at.queries.length, at.keys.length);
    }
    static KITTENS_DEVICE int tasks_from(const shared& memory, int first_class) {
        int sum = 0;
        for (int index = first_class; index < classes; ++index) sum += memory.tasks[index];
        return sum;
    }
};

}  // namespace kittens::kernels

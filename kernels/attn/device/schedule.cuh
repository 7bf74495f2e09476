// The order in which workers take attention's tasks.
#pragma once

#include <kittens/kernels/attn/device/plan.cuh>

namespace kittens::kernels {

/// A dense batch is dealt out with no memory at all. Any other is taken from a plan, by whichever worker is free.
struct attention_schedule {
    enum class order { even, ramp, planned };

    order kind = order::even;
    attention_batch batch;
    // A row for each head of each batch entry, and a column for each tile.
    grid_schedule even;
    ramp_schedule ramp;
    divisor heads;
    /// If the first tiles cost the most, the last column's number; else 0.
    int mirror = 0;
    attention_plan plan;
    int workers = 0;

    /// One thread of each block reads its worker's tasks, and tells the others.
    class cursor {
    public:
        KITTENS_DEVICE cursor(const attention_schedule& of, int worker)
            : of_(of), even_(of.even.of(worker)), ramp_(of.ramp.of(worker)), first_(worker) {}

        /// False once there is none left.
        KITTENS_DEVICE bool next(attention_task& task) {
            if (of_.kind == order::planned) return next_planned(task);
            const bool is_even = of_.kind == order::even;
            if (is_even ? even_.empty() : ramp_.empty()) return false;
            const position at = is_even ? take(even_) : take(ramp_);
            const attention_sequence sequence{
                at.row / of_.heads, {0, of_.batch.queries.extent}, {0, of_.batch.keys.extent}};
            task = {sequence, at.row % of_.heads, of_.mirror == 0 ? at.col : of_.mirror - at.col, {0, 1, 1}, 1, 0};
            return true;
        }

        /// `next` for a schedule that is known to be planned. Workers are at most the plan's capacity.
        KITTENS_DEVICE bool next_planned(attention_task& task) {
            const int index = first_ >= 0 ? first_ : of_.workers + atomic_add(&of_.plan.count->taken, 1);
            first_ = -1;
            // Reading the task before knowing that it is one saves a trip to memory.
            task = of_.plan.tasks[clamp(index, 0, of_.plan.capacity - 1)];
            return index < of_.plan.count->tasks;
        }

    private:
        template <class List>
        static KITTENS_DEVICE position take(List& list) {
            const position at = *list;
            ++list;
            return at;
        }

        const attention_schedule& of_;
        decltype(std::declval<grid_schedule>().of(0)) even_;
        decltype(std::declval<ramp_schedule>().of(0)) ramp_;
        int first_;
    };

    template <class Team>
    KITTENS_DEVICE cursor open() const {
        return {*this, static_cast<int>(static_cast<unsigned>(this_block().index().x) / Team::cluster_size)};
    }
};

}  // namespace kittens::kernels

// Equal shares of work whose sizes only the device knows: stream-K over the steps of a batch, with no planning launch.
#pragma once

#include <kittens/base/math.cuh>
#include <kittens/exec/issuer.cuh>
#include <kittens/ops/map.cuh>

namespace kittens {

/// A task's part of an item that several share, and the slots of a workspace where their results meet.
struct split_part {
    int index = 0, parts = 1;
    /// It goes from `from / whole` of the way through the item to `to / whole`.
    int from = 0, to = 1, whole = 1;
    int first_slot = 0, later_slots = 0;

    KITTENS_HOST_DEVICE int slot(int part) const { return part == 0 ? first_slot : later_slots + part; }

    /// The same portion of `count` things, perhaps none of them. Parts that meet give ranges that meet.
    KITTENS_DEVICE column_range of(int count) const {
        const float each = static_cast<float>(count) * fast::reciprocal(static_cast<float>(whole));
        const auto bound = [&](int at) {
            return at == whole ? count : clamp(static_cast<int>(fmaf(static_cast<float>(at), each, 0.5f)), 0, count);
        };
        return {bound(from), bound(to)};
    }
};

/// Lays the steps of all items end to end, and gives each worker an equal run of them. The items come in segments of
/// equal cost, such as one sequence's heads. The workers of a group take the same steps of adjacent items, so that they
/// read the same or adjacent memory at about the same time.
class share_schedule {
public:
    /// Each worker adds them all up.
    static constexpr int most_segments = 1024;

    struct segment {
        int items, steps;
    };
    struct task {
        int segment, item;
        split_part part;
    };
    /// A worker's place. It belongs in shared memory, as a producer has few registers.
    struct progress {
        task current;
        int worker, share, left, segment, step;
    };

    /// Has no workers.
    share_schedule() = default;
    /// No share has fewer steps than `least_steps`, except the last.
    KITTENS_HOST_DEVICE explicit share_schedule(int groups, int group_size = 1, int least_steps = 1)
        : groups_(groups), group_size_(group_size), least_steps_(least_steps) {}

    KITTENS_HOST_DEVICE int workers() const { return groups_.value() * group_size_.value() * (least_steps_ > 0); }
    /// Only a share's first and last tasks can be parts.
    KITTENS_HOST_DEVICE int slots() const { return 2 * workers(); }

    template <class Segments>
    class range {
    public:
        struct sentinel {};
        KITTENS_DEVICE range begin() const { return *this; }
        KITTENS_DEVICE sentinel end() const { return {}; }
        KITTENS_DEVICE bool operator!=(sentinel /*end*/) const { return !empty(); }

        /// Finds the next task, so ask it before `*`.
        KITTENS_DEVICE bool empty() const {
            KITTENS_ROLLED
            while (at_.current.item < 0 && at_.left > 0) take_from(segments_(at_.segment));
            return at_.current.item < 0;
        }
        KITTENS_DEVICE const task& operator*() const { return at_.current; }
        KITTENS_DEVICE range& operator++() {
            at_.current.item = -1;
            return *this;
        }

    private:
        friend share_schedule;
        KITTENS_DEVICE range(const share_schedule& of, Segments segments, progress& at)
            : of_(of), segments_(segments), at_(at) {}

        KITTENS_DEVICE void take_from(segment next) const {
            if (at_.step >= of_.steps_of(next)) {
                at_.step -= of_.steps_of(next), ++at_.segment;
                return;
            }
            const int group = at_.worker / of_.group_size_, member = at_.worker % of_.group_size_;
            const auto steps = static_cast<unsigned>(next.steps), share = static_cast<unsigned>(at_.share);
            const int item = at_.step / steps * of_.group_size_.value() + member, from = at_.step % steps;
            const int to = clamp(from + at_.left, 0, next.steps);
            const int before = ceil_div<unsigned>(from, share), after = ceil_div<unsigned>(next.steps - to, share);
            const int first = member * of_.groups_.value() + group - before;
            if (item < next.items) {
                at_.current = {at_.segment,
                               item,
                               {before, before + 1 + after, from, to, next.steps, of_.workers() + first, first}};
            }
            at_.step += to - from, at_.left -= to - from;
        }

        const share_schedule& of_;
        Segments segments_;
        progress& at_;
    };

    /// The worker's tasks, for the thread that `elect(scope)` picks. `segments(index)` gives each of `count` segments,
    /// whose steps, with a group's items counted once, must add up to less than 2^30. Steps are at least 1.
    template <detail::tile_scope Scope, class Segments>
    KITTENS_DEVICE range<Segments> of(Scope scope, int worker, int count, Segments segments, progress& at) const {
        // With two returns, the compiler forgets which memory the range's pointers are in.
        if (least_steps_ != 0 && detail::warp_in(scope) == 0) find_start(worker, count, segments, at);
        return {*this, segments, at};
    }

private:
    template <class Segments>
    KITTENS_DEVICE void find_start(int worker, int count, const Segments& segments, progress& at) const {
        // Each lane adds up a run of segments, and the one whose run holds the share's start says so.
        const int lane = detail::lane(), each = ceil_div(count, 32), first = lane * each;
        int own = 0;
        KITTENS_ROLLED
        for (int index = first; index < first + each && index < count; ++index) own += steps_of(segments(index));
        int through = own;
        KITTENS_UNROLL
        for (int by = 1; by < 32; by *= 2) {
            const int earlier = detail::ptx::shuffle(through, (lane - by) & 31);
            through += lane >= by ? earlier : 0;
        }
        const int total = detail::ptx::shuffle(through, 31);
        const int share = clamp((total + groups_.value() - 1) / groups_, least_steps_, INT32_MAX);
        const int start = static_cast<int>(clamp(int64_t{worker / group_size_} * share, 0, total));
        if (start >= through - own && start < through) at.segment = first, at.step = start - (through - own);
        if (lane == 0)
            at.current.item = -1, at.worker = worker, at.share = share, at.left = clamp(total - start, 0, share);
        sync(this_warp());
    }

    KITTENS_DEVICE int steps_of(segment one) const {
        return (one.items + group_size_.value() - 1) / group_size_ * one.steps;
    }

    divisor groups_, group_size_;
    int least_steps_ = 0;
};

}  // namespace kittens

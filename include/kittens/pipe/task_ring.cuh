// A queue of tasks from the producer, which alone reads the schedule, to the rest of its block.
#pragma once

#include <kittens/pipe/ring.cuh>

namespace kittens {

/// A member of a kernel's shared storage. Task is a plain struct. It stays in shared memory while it is worked on, and
/// so costs its readers no registers. Each warp of Readers pops and releases every task.
template <class Task, class Readers, int Stages = 4>
class task_ring {
    struct entry {
        Task task;
        bool exists;
    };
    using entries = ring<Stages, Readers, gathered<entry>>;

public:
    /// Reports call it by `name`, a string literal.
    KITTENS_DEVICE task_ring(const char* name = "tasks") : ring_(name) {}  // NOLINT(google-explicit-constructor)

    /// A task, or the end of them all, which is false. Release either.
    class [[nodiscard]] handle {
    public:
        KITTENS_DEVICE explicit operator bool() const { return slot(stage_).exists; }
        KITTENS_DEVICE const Task& operator*() const { return slot(stage_).task; }
        KITTENS_DEVICE const Task* operator->() const { return &slot(stage_).task; }
        KITTENS_DEVICE void release(KITTENS_CALLER) const { stage_.release(where); }

    private:
        friend task_ring;
        KITTENS_DEVICE explicit handle(typename entries::stage&& stage) : stage_(std::move(stage)) {}
        typename entries::stage stage_;
    };

    /// Either `pop` each task, or iterate: a range-for releases each task at the end of its body.
    class reader {
    public:
        KITTENS_DEVICE handle pop(KITTENS_CALLER) { return handle(end_.pop(where)); }

        struct sentinel {};
        struct iterator {
            reader& from;
            handle current;

            KITTENS_DEVICE const Task& operator*() const { return *current; }
            KITTENS_DEVICE void operator++() { current.release(), current = from.pop(); }
            KITTENS_DEVICE bool operator!=(sentinel /*end*/) const {
                if (current) return true;
                current.release();
                return false;
            }
        };
        KITTENS_DEVICE iterator begin() { return {*this, pop()}; }
        KITTENS_DEVICE sentinel end() const { return {}; }

    private:
        friend task_ring;
        template <class Scope>
        KITTENS_DEVICE reader(entries& from, Scope scope) : end_(from.open_reader(scope)) {}
        typename entries::reader end_;
    };

    /// Scope is a warp, a warpgroup or `const issuer&`.
    template <class Scope>
    class writer {
    public:
        /// Waits for room, and calls `fill(task)` in one thread, always the same. That gives false if there is no task
        /// left, which ends the queue. Returns the task, which lasts until the next `push`, or else null.
        template <class Fill>
        KITTENS_DEVICE const Task* push(Fill&& fill) {
            const entry* pushed = nullptr;
            end_.push([&](entry& next) {
                if constexpr (detail::tile_scope<Scope>) {
                    elect(scope_, [&](const issuer& /*me*/) { next.exists = fill(next.task); });
                } else {
                    next.exists = fill(next.task);
                }
                pushed = &next;
            });
            // A real test of a shared pointer for null would make the compiler take the caller's loop for divergent.
            if (pushed == nullptr) __builtin_unreachable();
            return pushed->exists ? &pushed->task : nullptr;
        }

    private:
        friend task_ring;
        KITTENS_DEVICE writer(entries& to, Scope scope, detail::site where)
            : scope_(scope), end_(to.open_gatherer(scope, where)) {}
        Scope scope_;
        decltype(std::declval<entries&>().open_gatherer(std::declval<Scope>())) end_;
    };

    /// Each end is opened once. The writer pushes until it gets null.
    template <detail::tile_scope Scope>
    KITTENS_DEVICE writer<Scope> open_writer(Scope producer, KITTENS_CALLER) {
        return {ring_, producer, where};
    }
    KITTENS_DEVICE writer<const issuer&> open_writer(const issuer& me, KITTENS_CALLER) { return {ring_, me, where}; }
    template <detail::tile_scope Scope>
    KITTENS_DEVICE reader open_reader(Scope consumer) {
        return {ring_, consumer};
    }

private:
    entries ring_;
};

}  // namespace kittens

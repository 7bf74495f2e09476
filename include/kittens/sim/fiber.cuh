// A stack of its own for each simulated thread, and the switch between them.
#pragma once

#include <kittens/base/config.cuh>

#include <sys/mman.h>
#include <ucontext.h>

// Null unless the program has AddressSanitizer, which must be told of every change of stack.
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom, size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom, size_t* old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* start, size_t size);
}

namespace kittens::detail::sim {

/// A fiber without a stack stands for the host thread.
class fiber {
public:
    /// A stack is aligned to its size, so two addresses lie in the same one if their higher bits agree.
    static constexpr size_t stack_bytes = size_t{512} << 10;

    fiber() = default;
    fiber(const fiber&) = delete;
    fiber& operator=(const fiber&) = delete;
    ~fiber() {
        if (mapping_ == nullptr) return;
        forget_frames();
        munmap(mapping_, 2 * stack_bytes);
        if (has_guard_) __atomic_sub_fetch(&guards, 1, __ATOMIC_RELAXED);
    }

    /// Pages are committed as they are touched, and an overflow meets the guard.
    bool allocate_stack() {
        if (mapping_ != nullptr) return true;
        void* const memory = mmap(nullptr, 2 * stack_bytes, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (memory == MAP_FAILED) return false;
        mapping_ = static_cast<char*>(memory);
        char* const aligned = mapping_ + -reinterpret_cast<uintptr_t>(memory) % stack_bytes;
        // Stacks that all began at one offset in a page would compete for the same few cache sets.
        const size_t stagger = reinterpret_cast<uintptr_t>(aligned) / stack_bytes % 61 * 64;
        bottom_ = aligned + guard_bytes;
        size_ = stack_bytes - guard_bytes - stagger;
        has_guard_ = __atomic_load_n(&guards, __ATOMIC_RELAXED) < most_guards;
        if (has_guard_) __atomic_add_fetch(&guards, 1, __ATOMIC_RELAXED);
        return !has_guard_ || mprotect(aligned, guard_bytes, PROT_NONE) == 0;
    }

    bool holds(const void* pointer) const {
        return reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(bottom_) < size_;
    }

    /// Abandons whatever the fiber was doing. The next switch to it calls `entry`, which must not return.
    void restart(void (*entry)()) {
        if (entry_ == nullptr && mapping_ != nullptr) forget_frames();
        entry_ = entry;
    }

    [[gnu::noinline, gnu::no_sanitize_address]] void switch_to(fiber& next) {
        if (is_sanitized()) {
            next.resumed_by_ = this;
            __sanitizer_start_switch_fiber(&fake_stack_, next.bottom_, next.size_);
        }
#ifdef __x86_64__
        if (__builtin_setjmp(saved_) == 0) next.resume();
#else
        if (next.entry_ != nullptr) next.prepare(next.saved_);
        swapcontext(&saved_, &next.saved_);
#endif
        finish_switch();
    }

private:
#ifdef __x86_64__  // where the compiler's own jump saves the system call that swapcontext makes
    [[gnu::noinline, gnu::no_sanitize_address]] void resume() {
        if (entry_ == nullptr) __builtin_longjmp(saved_, 1);
        ucontext_t start;
        prepare(start);
        setcontext(&start);
    }

    void* saved_[5] = {};
#else
    ucontext_t saved_{};
#endif

    static bool is_sanitized() { return __sanitizer_start_switch_fiber != nullptr; }

    /// This is also how the host thread's fiber learns where its stack is.
    [[gnu::no_sanitize_address]] void finish_switch() {
        if (is_sanitized()) __sanitizer_finish_switch_fiber(fake_stack_, &resumed_by_->bottom_, &resumed_by_->size_);
    }

    void forget_frames() const {
        if (is_sanitized()) __asan_unpoison_memory_region(bottom_, size_);
    }

    [[gnu::noinline]] void prepare(ucontext_t& start) {
        getcontext(&start);
        start.uc_stack = {};
        start.uc_stack.ss_sp = const_cast<void*>(bottom_);
        start.uc_stack.ss_size = size_;
        start.uc_link = nullptr;
        starting = this;
        makecontext(&start, begin, 0);
    }

    static void begin() {
        starting->finish_switch();
        std::exchange(starting->entry_, nullptr)();
    }

    static constexpr size_t guard_bytes = size_t{64} << 10;
    static constexpr int most_guards = 16384;  // each takes two of the 65,530 mappings that Linux allows a process
    static inline int guards = 0;
    static inline thread_local fiber* starting = nullptr;

    char* mapping_ = nullptr;
    const void* bottom_ = nullptr;
    size_t size_ = 0;
    bool has_guard_ = false;
    void (*entry_)() = nullptr;
    fiber* resumed_by_ = nullptr;
    void* fake_stack_ = nullptr;
};

}  // namespace kittens::detail::sim

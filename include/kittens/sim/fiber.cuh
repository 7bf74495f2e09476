// A stack of its own for each simulated thread, and the switch between them.
#pragma once

#include <kittens/base/config.cuh>

#include <sys/mman.h>
#include <ucontext.h>

// swapcontext makes a system call at every switch, so it serves only where the compiler's own jump cannot.
#if !defined(__x86_64__) || defined(__SANITIZE_ADDRESS__)
#define KITTENS_SIM_UCONTEXT
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define KITTENS_SIM_UCONTEXT
#endif
#endif

namespace kittens::detail::sim {

/// A fiber without a stack stands for the host thread.
class fiber {
public:
    fiber() = default;
    fiber(const fiber&) = delete;
    fiber& operator=(const fiber&) = delete;
    ~fiber() {
        if (stack_ != nullptr) munmap(stack_, guard_bytes + stack_bytes);
    }

    /// Pages are committed as they are touched, and an overflow meets the guard.
    bool allocate_stack() {
        if (stack_ != nullptr) return true;
        void* const memory = mmap(nullptr, guard_bytes + stack_bytes, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        if (memory == MAP_FAILED) return false;
        stack_ = static_cast<char*>(memory);
        return mprotect(stack_, guard_bytes, PROT_NONE) == 0;
    }

    bool holds(const void* pointer) const {
        return reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(stack_) < guard_bytes + stack_bytes;
    }

    /// Abandons whatever the fiber was doing. The next switch to it calls `entry`, which must not return.
    void restart(void (*entry)()) { entry_ = entry; }

#ifdef KITTENS_SIM_UCONTEXT
    [[gnu::noinline]] void switch_to(fiber& next) {
        if (next.entry_ != nullptr) next.prepare(next.saved_);
        swapcontext(&saved_, &next.saved_);
    }

private:
    ucontext_t saved_{};
#else
    [[gnu::noinline]] void switch_to(fiber& next) {
        if (__builtin_setjmp(saved_) == 0) next.resume();
    }

private:
    [[gnu::noinline]] void resume() {
        if (entry_ == nullptr) __builtin_longjmp(saved_, 1);
        ucontext_t start;
        prepare(start);
        setcontext(&start);
    }

    void* saved_[5] = {};
#endif

    [[gnu::noinline]] void prepare(ucontext_t& start) {
        getcontext(&start);
        // Stacks that all began at one offset in a page would compete for the same few cache sets.
        const size_t stagger = reinterpret_cast<uintptr_t>(stack_) / guard_bytes % 61 * 64;
        start.uc_stack = {};
        start.uc_stack.ss_sp = stack_ + guard_bytes;
        start.uc_stack.ss_size = stack_bytes - stagger;
        start.uc_link = nullptr;
        makecontext(&start, std::exchange(entry_, nullptr), 0);
    }

    static constexpr size_t guard_bytes = size_t{64} << 10;
    static constexpr size_t stack_bytes = size_t{256} << 10;
    char* stack_ = nullptr;
    void (*entry_)() = nullptr;
};

}  // namespace kittens::detail::sim

// The simulator for programs that are compiled with hooks.specs, and the hooks that the compiler calls there before
// each plain access. They are ThreadSanitizer's, whose own runtime is not linked.
//
// Compile this file without those specs, and with -O2 -fwhole-program: that keeps the linker from replacing its parts
// of the standard library with a program's instrumented copies.
#define KITTENS_SIM_EXPORTED [[gnu::used]]
#include <kittens/sim/engine.cuh>

namespace kittens::detail::sim {
namespace {

/// What a frame pointer points to.
struct frame {
    const frame* caller;
    const void* return_address;
};

/// The thread whose access this is, or null if it is the host's or needs no check.
thread_state* observer_of(const void* pointer) {
    thread_state* const me = running;
    return me == nullptr || me->launch->ignores_hooks || is_private(*me, pointer) ? nullptr : me;
}

origin origin_of(const thread_state& me, frame hook) {
    origin from{me.where};
    for (const void*& caller : from.callers) {
        caller = hook.return_address;
        if (!me.context.holds(hook.caller)) break;
        hook = *hook.caller;
    }
    return from;
}

[[gnu::noinline]] void check_access(const void* pointer, size_t bytes, effect what, frame hook) {
    thread_state* const me = observer_of(pointer);
    if (me == nullptr || (what == effect::read && repeats_last_read(*me, pointer, bytes))) return;
    touch_through_pointer(*me, pointer, bytes, what, origin_of(*me, hook));
}

/// Most accesses are the host's, or to register tiles, which lie on the same stack as the hook's own frame.
[[gnu::always_inline]] inline void on_access(const void* pointer, size_t bytes, effect what, const void* hook) {
    if (__atomic_load_n(&launches_running, __ATOMIC_RELAXED) == 0) return;
    if ((reinterpret_cast<uintptr_t>(pointer) ^ reinterpret_cast<uintptr_t>(hook)) < fiber::stack_bytes) return;
    check_access(pointer, bytes, what, *static_cast<const frame*>(hook));
}

/// To PTX, a volatile access is a relaxed atomic one. The caller makes it once this has returned.
[[gnu::noinline]] void on_volatile(const void* pointer, int bytes, bool writes, const void* hook) {
    thread_state* const me = observer_of(pointer);
    if (me == nullptr) return;
    yield_before_atomic(*me);
    atomic_outcome outcome{0, writes, writes};
    if (!writes) memcpy(&outcome.old, pointer, std::min(bytes, 8));
    record_atomic(*me, {writes ? atomic_op::store : atomic_op::load, pointer, bytes, __ATOMIC_RELAXED}, outcome,
                  origin_of(*me, *static_cast<const frame*>(hook)));
}

[[gnu::noinline]] uint64_t on_atomic(const atomic_request& request, const void* hook) {
    thread_state* const me = observer_of(request.target);
    if (me == nullptr) return perform(request).old;
    return run_atomic(*me, request, origin_of(*me, *static_cast<const frame*>(hook)));
}

}  // namespace

// They are hidden, so that each shared library calls its own, and a real ThreadSanitizer elsewhere keeps its names.
#define HOOK extern "C" [[gnu::used, gnu::visibility("hidden")]]
#define FRAME __builtin_frame_address(0)

#define ACCESS_HOOKS(bytes)                                                                   \
    HOOK void __tsan_read##bytes(void* at) { on_access(at, bytes, effect::read, FRAME); }     \
    HOOK void __tsan_write##bytes(void* at) { on_access(at, bytes, effect::write, FRAME); }   \
    HOOK void __tsan_volatile_read##bytes(void* at) { on_volatile(at, bytes, false, FRAME); } \
    HOOK void __tsan_volatile_write##bytes(void* at) { on_volatile(at, bytes, true, FRAME); }

#define UPDATE_HOOK(bits, name, op, operand)                                                             \
    HOOK uint##bits##_t __tsan_atomic##bits##_##name(void* at, uint##bits##_t value, int order) {        \
        return on_atomic({atomic_op::op, at, (bits) / 8, order, static_cast<uint64_t>(operand)}, FRAME); \
    }

#define SWAP_HOOK(bits, name)                                                                                          \
    HOOK bool __tsan_atomic##bits##_##name(void* at, uint##bits##_t* expected, uint##bits##_t value, int order, int) { \
        const uint##bits##_t wanted = *expected;                                                                       \
        *expected = on_atomic({atomic_op::compare_and_swap, at, (bits) / 8, order, value, wanted}, FRAME);             \
        return *expected == wanted;                                                                                    \
    }

#define ATOMIC_HOOKS(bits)                                                 \
    HOOK uint##bits##_t __tsan_atomic##bits##_load(void* at, int order) {  \
        return on_atomic({atomic_op::load, at, (bits) / 8, order}, FRAME); \
    }                                                                      \
    UPDATE_HOOK(bits, store, store, value)                                 \
    UPDATE_HOOK(bits, exchange, exchange, value)                           \
    UPDATE_HOOK(bits, fetch_add, add, value)                               \
    UPDATE_HOOK(bits, fetch_sub, add, -uint64_t{value})                    \
    UPDATE_HOOK(bits, fetch_and, bit_and, value)                           \
    UPDATE_HOOK(bits, fetch_or, bit_or, value)                             \
    UPDATE_HOOK(bits, fetch_xor, bit_xor, value)                           \
    UPDATE_HOOK(bits, fetch_nand, nand, value)                             \
    SWAP_HOOK(bits, compare_exchange_strong)                               \
    SWAP_HOOK(bits, compare_exchange_weak)

ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)
ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)

HOOK void __tsan_read_range(void* at, size_t bytes) { on_access(at, bytes, effect::read, FRAME); }
HOOK void __tsan_write_range(void* at, size_t bytes) { on_access(at, bytes, effect::write, FRAME); }
HOOK void __tsan_vptr_update(void* at, void* /*table*/) { on_access(at, sizeof(void*), effect::write, FRAME); }

HOOK void __tsan_atomic_thread_fence(int order) {
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    if (running != nullptr) fence_memory(*running, order);
}
HOOK void __tsan_atomic_signal_fence(int /*order*/) {}
HOOK void __tsan_init() {}

}  // namespace kittens::detail::sim

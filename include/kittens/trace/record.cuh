// Recording when warps wait and work. On the GPU all of it is empty unless KITTENS_TRACED is defined.
#pragma once

#include <kittens/ptx/ptx.cuh>
#include <kittens/trace/log.cuh>

#ifdef KITTENS_SIMULATED
#include <kittens/sim/checked.cuh>
#define KITTENS_TRACE_CALL [[gnu::noinline, gnu::no_sanitize_thread]] inline  // the logs are no part of the kernel
#elif defined(KITTENS_TRACED)
#include <kittens/ptx/checked.cuh>
#define KITTENS_TRACE_CALL KITTENS_DEVICE
#endif

namespace kittens {
namespace detail::trace {

#ifdef KITTENS_RECORDS_TRACES

struct launch_logs {
    target to;
    warp_log unused;  // has no recorder; the other blocks read it, so that none need branch
};

KITTENS_DEVICE uint32_t block_number() {
    const grid_index block = ptx::block_index(), grid = ptx::grid_size();
    return (static_cast<uint32_t>(block.z) * grid.y + block.y) * grid.x + block.x;
}

KITTENS_DEVICE warp_log* my_log() {
    launch_logs& logs = ptx::module_variable<launch_logs>();
    const uint32_t block = block_number();
    return block < logs.to.blocks ? logs.to.log_of(block, ptx::thread_index() / 32) : &logs.unused;
}

KITTENS_DEVICE bool records(const warp_log* log) { return log->recorder == 1 + ptx::thread_index() % 32u; }

KITTENS_TRACE_CALL uint32_t now() { return ptx::cycles(); }

/// Notes something that lasted from `begin` until now. It takes no branch, which would serialise WGMMAs in flight.
KITTENS_TRACE_CALL void record(kind what, uint32_t begin, uint32_t subject = 0, const char* name = nullptr) {
#ifdef KITTENS_SIMULATED
    if (ptx::module_variable<launch_logs>().to.blocks == 0) return;
#endif
    const uint32_t end = ptx::cycles();
    warp_log* const log = my_log();
    const uint32_t count = log->count;
    const bool mine = records(log), fits = mine & (count < ptx::module_variable<launch_logs>().to.capacity);
    uint64_t* const words = reinterpret_cast<uint64_t*>(log + 1 + count);
    ptx::store_if(mine, log, uint64_t{log->recorder} << 32 | (count + 1));
    ptx::store_if(fits, words, uint64_t{end} << 32 | begin);
    ptx::store_if(fits, words + 1, uint64_t{subject} << 32 | static_cast<uint32_t>(what));
    if (name == nullptr) return;
    uint64_t text[name_length / 8] = {};
    bool ended = false;
    KITTENS_UNROLL
    for (int index = 0; index < name_length; ++index) {
        ended = ended || name[index] == '\0';
        if (!ended) text[index / 8] |= uint64_t{static_cast<unsigned char>(name[index])} << index % 8 * 8;
    }
    ptx::store_if(fits, words + 2, text[0]);
    ptx::store_if(fits, words + 3, text[1]);
}

/// Every thread calls these two, first and last. The lane that `elect` picks records, since producers run in it.
KITTENS_TRACE_CALL void enter_block(const target& to) {
    ptx::module_variable<launch_logs>().to = to;
    if (block_number() >= to.blocks) return;
    if (ptx::elect()) {
        *my_log() = {0, 1 + ptx::thread_index() % 32u, ptx::cycles(), 0, ptx::nanoseconds(), 0};
    }
    ptx::sync_warp();
}
KITTENS_TRACE_CALL void leave_block() {
    if (ptx::module_variable<launch_logs>().to.blocks == 0) return;
    warp_log* const log = my_log();
    if (!records(log)) return;
    log->last_cycle = ptx::cycles();
    log->last_nanosecond = ptx::nanoseconds();
}

#else

KITTENS_DEVICE uint32_t now() { return 0; }
KITTENS_DEVICE void record(kind /*what*/, uint32_t /*begin*/, uint32_t /*subject*/ = 0,
                           const char* /*name*/ = nullptr) {}

#endif

}  // namespace detail::trace

/// Shows its own lifetime in a trace, under `name`, for each warp whose elected thread makes it.
class trace_span {
public:
    template <size_t Size>
    KITTENS_DEVICE explicit trace_span(const char (&name)[Size]) : name_(name), begin_(detail::trace::now()) {
        static_assert(Size <= detail::trace::name_length + 1, "kittens: give a span a name of at most 16 bytes");
    }
    trace_span(const trace_span&) = delete;
    trace_span& operator=(const trace_span&) = delete;
    KITTENS_DEVICE ~trace_span() { detail::trace::record(detail::trace::kind::span, begin_, 0, name_); }

private:
    const char* name_;
    uint32_t begin_;
};

}  // namespace kittens

#undef KITTENS_TRACE_CALL

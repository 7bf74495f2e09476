#include <kittens/check/labels.cuh>
#include <tools/profiler/core/timeline.cuh>
#include <tools/profiler/device/device.cuh>

#include <algorithm>

namespace kittens::profiler::detail {
namespace {

namespace trace = kittens::detail::trace;

struct raw_log {
    int warp;
    trace::warp_log header;
    std::vector<trace::event> events;
};

std::string name_in(const trace::event& event) {
    const auto* const text = reinterpret_cast<const char*>(event.name);
    return {text, strnlen(text, trace::name_length)};
}

std::string barrier_name(const trace::event& event) {
    using kittens::detail::check::barrier_use;
    const std::string name = name_in(event).empty() ? "" : " " + name_in(event);
    const auto use = static_cast<barrier_use>(event.begin);
    if (use == barrier_use::semaphore) return "semaphore" + name;
    return "ring" + name + (use == barrier_use::ring_full ? ": a filled stage" : ": a free stage");
}

std::string interval_name(const trace::event& event, std::map<uint32_t, std::string>& barriers) {
    if (event.what == trace::kind::span) return name_in(event);
    if (event.what == trace::kind::mbarrier) return barriers.try_emplace(event.subject, "mbarrier").first->second;
    if (event.what == trace::kind::named_barrier) return "named barrier " + std::to_string(event.subject);
    return event.what == trace::kind::turn ? "turnstile" : event.what == trace::kind::relay ? "relay" : "tensor cores";
}

std::vector<raw_log> download_block(const trace::target& logs, uint32_t block) {
    std::vector<raw_log> warps;
    for (uint32_t warp = 0; warp < trace::target::warps; ++warp) {
        raw_log log{static_cast<int>(warp), {}, {}};
        device::copy(&log.header, logs.log_of(block, warp), sizeof(log.header));
        if (log.header.recorder == 0) break;
        log.events.resize(std::min(log.header.count, logs.capacity));
        device::copy(log.events.data(), logs.log_of(block, warp) + 1,
                     std::ssize(log.events) * int64_t{sizeof(trace::event)});
        warps.push_back(std::move(log));
    }
    return warps;
}

block_timeline timeline_of(const std::vector<raw_log>& logs) {
    block_timeline block;
    std::map<uint32_t, std::string> barriers;
    const trace::warp_log *earliest = &logs[0].header, *longest = earliest;
    const auto cycles_of = [](const trace::warp_log* log) { return log->last_cycle - log->first_cycle; };
    for (const raw_log& log : logs) {
        if (static_cast<int32_t>(log.header.first_cycle - earliest->first_cycle) < 0) earliest = &log.header;
        if (cycles_of(&log.header) > cycles_of(longest)) longest = &log.header;
        for (const trace::event& event : log.events) {
            if (event.what == trace::kind::barrier) barriers[event.subject] = barrier_name(event);
        }
    }
    block.first_nanosecond = earliest->first_nanosecond;
    block.nanoseconds_per_cycle =
        static_cast<double>(longest->last_nanosecond - longest->first_nanosecond) / std::max(cycles_of(longest), 1u);

    const auto since_start = [&](uint32_t cycle) { return static_cast<double>(cycle - earliest->first_cycle); };
    bool has_roles = false;
    for (const raw_log& log : logs) {
        warp_timeline& warp = block.warps.emplace_back();
        warp.warp = log.warp;
        warp.begin = since_start(log.header.first_cycle);
        warp.dropped = log.header.count - static_cast<uint32_t>(log.events.size());
        warp.end = since_start(warp.dropped > 0 ? log.events.back().end : log.header.last_cycle);
        for (const trace::event& event : log.events) {
            if (event.what == trace::kind::role) {
                const std::string role = name_in(event);
                warp.role = role == "consumer" || role == "courier" ? role + " " + std::to_string(event.subject) : role;
                has_roles = true;
            } else if (event.what != trace::kind::barrier) {
                warp.intervals.push_back({since_start(event.begin), since_start(event.end),
                                          event.what != trace::kind::span, interval_name(event, barriers)});
            }
        }
    }
    std::erase_if(block.warps, [&](const warp_timeline& warp) {
        return has_roles && warp.intervals.empty() && !warp.role.starts_with("consumer");
    });
    return block;
}

}  // namespace

std::vector<block_timeline> read_timelines(trace::target first, int launches) {
    std::vector<block_timeline> blocks;
    trace::supply again{first, launches};
    for (int launch = 0; launch < launches; ++launch) {
        const trace::target logs = again.take();
        for (uint32_t block = 0; block < logs.blocks; ++block) {
            const std::vector<raw_log> warps = download_block(logs, block);
            if (warps.empty()) continue;
            blocks.push_back(timeline_of(warps));
            blocks.back().launch = launch;
            blocks.back().block = static_cast<int>(block);
        }
    }
    return blocks;
}

}  // namespace kittens::profiler::detail

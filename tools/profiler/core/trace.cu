// The trace command: one recorded call, as a file for Perfetto and as each role's shares of time.
#include <tools/profiler/core/bench.cuh>
#include <tools/profiler/core/report.cuh>
#include <tools/profiler/core/selection.cuh>
#include <tools/profiler/core/shapes.cuh>
#include <tools/profiler/core/timeline.cuh>
#include <tools/profiler/device/device.cuh>

#include <iostream>

namespace kittens::profiler::detail {
namespace {

constexpr int most_traced_launches = 4;

std::vector<block_timeline> record_call(const request& asked, const bench& data, const start_function& start) {
    using kittens::detail::trace::supply;
    kittens::detail::trace::target logs{nullptr, static_cast<uint32_t>(asked.blocks),
                                        static_cast<uint32_t>(asked.events)};
    const int64_t bytes =
        int64_t{sizeof(*logs.logs)} * most_traced_launches * logs.blocks * logs.warps * (logs.capacity + 1);
    const auto memory = device::allocate(bytes);
    logs.logs = reinterpret_cast<decltype(logs.logs)>(memory.get());
    device::fill_bytes(logs.logs, 0, bytes);

    // The other copies go first, which warms the code and leaves this one's inputs out of L2.
    for (int copy = 1; copy < data.copies(); ++copy) check(start({copy}));
    data.poison_outputs();
    supply::of_thread() = {logs, most_traced_launches};
    device::run_marked(start);
    const int launches = most_traced_launches - std::exchange(supply::of_thread(), {}).launches;
    data.check_outputs();
    return read_timelines(logs, launches);
}

/// In the Chrome trace format: a process for each block, and a thread for each warp.
void write_perfetto(std::ostream& out, const std::vector<block_timeline>& blocks, row about) {
    const bool timed = !device::is_simulated() && std::all_of(blocks.begin(), blocks.end(), [](const auto& block) {
        return block.nanoseconds_per_cycle > 0;
    });
    uint64_t origin = UINT64_MAX;
    for (const block_timeline& block : blocks) origin = std::min(origin, block.first_nanosecond);
    about["version"] = 1;
    about["nanosecond_means"] = timed ? "a nanosecond" : device::is_simulated() ? "a step of the simulator" : "a cycle";
    out << std::fixed << R"({"displayTimeUnit":"ns","otherData":)" << to_json(about) << R"(,"traceEvents":[)";

    const char* separator = "\n";
    for (const block_timeline& block : blocks) {
        const double scale = (timed ? block.nanoseconds_per_cycle : 1) / 1000;
        const double offset = timed ? static_cast<double>(block.first_nanosecond - origin) / 1000 : 0;
        const auto begin_event = [&](const char* phase, int warp, const std::string& name) -> std::ostream& {
            return out << std::exchange(separator, ",\n") << R"({"ph":")" << phase << R"(","pid":)"
                       << &block - blocks.data() + 1 << R"(,"tid":)" << (&block - blocks.data() + 1) * 100 + warp
                       << R"(,"name":)" << to_json(name);
        };
        const auto label = [&](const char* what, int warp, const std::string& text) {
            begin_event("M", warp, what) << R"(,"args":{"name":)" << to_json(text) << "}}";
        };
        const auto slice = [&](int warp, const char* category, const std::string& name, double begin, double end) {
            begin_event("X", warp, name) << R"(,"cat":")" << category << R"(","ts":)" << offset + begin * scale
                                         << R"(,"dur":)" << (end - begin) * scale << '}';
        };
        label("process_name", 0, "launch " + std::to_string(block.launch) + ", block " + std::to_string(block.block));
        for (const warp_timeline& warp : block.warps) {
            label("thread_name", warp.warp, warp.role + ", warp " + std::to_string(warp.warp));
            slice(warp.warp, "role", warp.role, warp.begin, warp.end);
            for (const interval& one : warp.intervals) {
                slice(warp.warp, one.is_wait ? "wait" : "span", one.name, one.begin, one.end);
            }
        }
    }
    out << "\n]}\n";
}

struct role_totals {
    struct total {
        double cycles = 0, count = 0;
    };
    double cycles = 0, waiting = 0, warps = 0;
    /// By whether it is a span, and by name.
    std::map<std::pair<bool, std::string>, total> activities;
};

void report_shares(report& results, const std::vector<block_timeline>& blocks, const row& about) {
    std::map<std::pair<int, std::string>, role_totals> roles;
    for (const block_timeline& block : blocks) {
        for (const warp_timeline& warp : block.warps) {
            role_totals& role = roles[{block.launch, warp.role}];
            role.cycles += warp.end - warp.begin;
            ++role.warps;
            for (const interval& one : warp.intervals) {
                role_totals::total& total = role.activities[{!one.is_wait, one.name}];
                total.cycles += one.end - one.begin;
                ++total.count;
                role.waiting += one.is_wait ? one.end - one.begin : 0;
            }
        }
    }
    for (const auto& entry : roles) {
        const role_totals& role = entry.second;
        const auto add = [&](const char* activity, const std::string& name, double cycles, const row& count) {
            row cells = about;
            cells["launch"] = entry.first.first;
            cells["role"] = entry.first.second;
            cells["share"] = cycles / role.cycles;
            cells["cycles"] = cycles / role.warps;
            cells["count"] = count;
            cells["activity"] = activity;
            cells["name"] = name;
            results.add(cells);
        };
        add("work", "", role.cycles - role.waiting, nullptr);
        for (const auto& [what, total] : role.activities) {
            add(what.first ? "span" : "wait", what.second, total.cycles, total.count / role.warps);
        }
    }
}

}  // namespace

bool trace_command(const request& asked) {
    const std::vector<shape> shapes = shapes_of(asked);
    if (shapes.size() > 1) throw usage_error("trace takes one shape, not " + std::to_string(shapes.size()));
    if (!device::is_simulated() && !asked.subject->is_shipped() && !asked.subject->traced) {
        throw usage_error("trace needs a tracing build; compile this program with -DKITTENS_TRACED");
    }
    const plan described = plan_for(asked, shapes[0]);
    const std::optional<size_t> only = single_variant(asked, described, "trace");
    const std::string device_name = device::name(), path = asked.save.empty() ? "trace.json" : asked.save;
    report results(asked.format, "--output", asked.output);
    std::ofstream file = open_output("--save", path);

    const bench data(described, asked.seed, true);
    const variant& chosen = described.variants[only ? *only : default_variant(described)];
    const std::vector<block_timeline> blocks = record_call(asked, data, start_of(asked, chosen));
    if (blocks.empty()) throw std::runtime_error("nothing was recorded; only kernels that `launch` starts are traced");

    row about = row_for(asked, described.values, chosen.configuration);
    about["device"] = device_name;
    write_perfetto(file, blocks, about);
    if (!file.flush()) throw std::runtime_error("--save: cannot write " + path + ": " + strerror(errno));
    shape constants = described.values;
    for (const setting& one : chosen.configuration) constants[one.name];
    results.factor_out({constants});
    report_shares(results, blocks, about);
    results.finish();

    uint32_t dropped = 0;
    for (const block_timeline& block : blocks) {
        for (const warp_timeline& warp : block.warps) dropped = std::max(dropped, warp.dropped);
    }
    if (dropped > 0)
        std::cerr << "note: the trace ends early; --events " << asked.events + dropped << " holds all of it\n";
    if (device::is_simulated())
        std::cerr << "note: this is the CPU simulator; it shows the order of events, not their times\n";
    std::cerr << "wrote " << path << "; open it at ui.perfetto.dev\n";
    return true;
}

}  // namespace kittens::profiler::detail

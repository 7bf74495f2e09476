// From the command line to a request, and from its outcome to an exit status.
#include <tools/profiler/core/names.cuh>
#include <tools/profiler/core/request.cuh>

#include <CLI/CLI.hpp>

namespace kittens::profiler::detail {
namespace {

constexpr int exit_failure = 1, exit_misuse = 2;

void add_output_flags(CLI::App& app, request& asked) {
    app.add_option("--format", asked.format, "table, csv or json")->capture_default_str();
    app.add_option("--output", asked.output, "Write the results to this file");
    if (!asked.subject->is_shipped()) return;
    app.add_option("--cache", asked.build.cache, "Where compiled kernels are kept [$XDG_CACHE_HOME/kittens]");
}

void add_selection_flags(CLI::App& app, const operation_family& family, request& asked) {
    const auto add_list = [&](const std::string& name, const std::string& help, const char* type, const char* group) {
        app.add_option(flag_for(name), asked.given[name], help)->delimiter(',')->type_name(type)->group(group);
    };
    const char *shapes = "Shapes (a list gives every combination)", *filters = "Configurations";
    for (const parameter& one : family.parameters) {
        const std::string choices = one.choices.empty() ? "" : ": " + joined(one.choices);
        add_list(one.name, one.help + choices + " [" + one.fallback + "]", one.choices.empty() ? "INT" : "NAME",
                 shapes);
    }
    CLI::Option* const file =
        app.add_option("--shapes", asked.shapes_file, "A CSV file, with a column for any of these");
    file->group(shapes);
    std::vector<std::string> presets;
    for (const preset& one : family.presets) presets.push_back(one.name);
    if (!presets.empty()) app.add_option("--preset", asked.preset, joined(presets))->group(shapes)->excludes(file);

    for (const std::string& name : family.setting_names) add_list(name, "Only these values", "INT", filters);
    if (!asked.subject->is_shipped()) return;
    app.add_flag("--prebuilt", asked.prebuilt, "Only those in the compiled library")->group(filters);
    app.add_flag("--device-asserts", asked.build.device_asserts, "Compile with `require` as a device assert");
    app.add_option("--jobs", asked.jobs, "Compilations at a time [every core]")->check(CLI::Range(1, 256));
}

void add_seed_flag(CLI::App& app, request& asked) {
    app.add_option("--seed", asked.seed, "Of the random inputs")->check(CLI::NonNegativeNumber)->capture_default_str();
}

void add_timing_flags(CLI::App& app, request& asked) {
    add_seed_flag(app, asked);
    app.add_flag("--all", asked.all, "Every valid configuration that passes the filters");
    app.add_flag("--sustained", asked.sustained, "Measure under steady load, not in rested bursts");
    app.add_option("--timeout", asked.timeout_seconds, "Seconds after which a configuration is taken to hang")
        ->check(CLI::Range(1, 86400))
        ->capture_default_str();
}

void add_list_flags(CLI::App& app, request& asked) {
    if (!asked.subject->is_shipped()) return;
    app.add_flag("--invalid", asked.invalid, "Also list the invalid ones, with the reason");
    CLI::Option* const compile = app.add_flag("--compile", asked.compile, "Compile them into the cache; needs no GPU");
    app.add_flag("--traced", asked.build.traced, "Compile them for trace")->needs(compile);
}

void add_run_flags(CLI::App& app, request& asked) {
    add_timing_flags(app, asked);
    app.add_flag("--once", asked.once, "One launch, in the NVTX range \"kittens\", for ncu")->excludes("--sustained");
    if (!asked.subject->is_shipped()) return;
    app.add_flag("--no-baseline", asked.no_baseline, "Leave cuBLASLt out");
    app.add_option("--tuning", asked.tuning, "Load this file from tune first");
}

void add_tune_flags(CLI::App& app, request& asked) {
    add_timing_flags(app, asked);
    app.add_option("--times", asked.times, "Write every configuration's time to this CSV file");
    if (asked.subject->is_shipped()) app.add_option("--save", asked.save, "Write the choices, for load_tuning");
}

void add_trace_flags(CLI::App& app, request& asked) {
    add_seed_flag(app, asked);
    app.add_option("--save", asked.save, "The file for Perfetto [trace.json]");
    app.add_option("--blocks", asked.blocks, "How many blocks record")->check(CLI::Range(1, 32))->capture_default_str();
    app.add_option("--events", asked.events, "Room in each warp's log")
        ->check(CLI::Range(1, 1 << 20))
        ->capture_default_str();
}

struct command {
    const char *name, *summary;
    void (*add_flags)(CLI::App&, request&);
    bool (*obey)(const request&);
};

constexpr command commands[] = {
    {"list", "List configurations; needs no GPU", add_list_flags, list_command},
    {"run", "Verify and time", add_run_flags, run_command},
    {"tune", "Find the fastest configuration", add_tune_flags, tune_command},
    {"trace", "Show where the time goes inside a kernel", add_trace_flags, trace_command},
};

/// CLI11 would say only that a subcommand is required.
void check_subcommands(const CLI::App* app, int argc, char** argv) {
    for (int index = 1; index < argc && argv[index][0] != '-'; ++index) {
        std::vector<std::string> names;
        for (const CLI::App* one : app->get_subcommands(nullptr)) names.push_back(one->get_name());
        if (names.empty()) return;
        app = app->get_subcommand(choose_name(index == 1 ? "the command" : "the operation", argv[index], names));
    }
}

int obey_command_line(int argc, char** argv, const program& subject) {
    request asked;
    asked.subject = &subject;
    bool (*obey)(const request&) = doctor_command;
    CLI::App app(subject.is_shipped() ? "Lists, times, tunes and traces Kittens kernels" : subject.families[0].name);
    app.require_subcommand(1)->ignore_case();
    for (const command& one : commands) {
        CLI::App* const parent = app.add_subcommand(one.name, one.summary);
        if (subject.is_shipped()) parent->require_subcommand(1);
        for (const operation_family& family : subject.families) {
            CLI::App* const leaf = subject.is_shipped() ? parent->add_subcommand(family.name, family.summary) : parent;
            leaf->require_subcommand(0);
            add_selection_flags(*leaf, family, asked);
            one.add_flags(*leaf, asked);
            add_output_flags(*leaf, asked);
            leaf->callback([&] { obey = one.obey, asked.family = &family; });
        }
    }
    if (subject.is_shipped())
        add_output_flags(*app.add_subcommand("doctor", "Check the GPU, driver and toolkit"), asked);

    check_subcommands(&app, argc, argv);
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? 0 : exit_misuse;
    }
    asked.format = choose_name("--format", asked.format, {"table", "csv", "json"});
    asked.build.traced |= obey == trace_command;
    return obey(asked) ? 0 : exit_failure;
}

}  // namespace

int main_for_program(int argc, char** argv, const program& subject) {
    try {
        return obey_command_line(argc, argv, subject);
    } catch (const std::exception& error) {
        fprintf(stderr, "error: %s\n", error.what());
        return dynamic_cast<const usage_error*>(&error) == nullptr ? exit_failure : exit_misuse;
    }
}

}  // namespace kittens::profiler::detail

// Attention's parameters and configurations.
#include <kittens/kernels/attn/host/check.cuh>
#include <kittens/kernels/attn/host/cost.cuh>
#include <kittens/kernels/attn/host/kernels.cuh>
#include <tools/profiler/shipped/attention_data.cuh>
#include <tools/profiler/shipped/families.cuh>

namespace kittens::profiler::detail {
namespace {

namespace library = kittens::kernels;

settings settings_of(attention_config config) { return named_settings(library::attention_tuning(), config); }

attention_kind attention_kind_of(plan& to) {
    for (const auto& [name, like] :
         {std::pair{"keys", "queries"}, {"kv_heads", "heads"}, {"value_dim", "dim"}, {"kv_dtype", "dtype"}}) {
        if (to.text(name) == "0" || to.text(name) == "auto") to.values[name] = to.text(like);
    }
    return {dtype_named(to.text("dtype")), dtype_named(to.text("kv_dtype")), to.number("page_size") > 0};
}

library::attention_problem problem_of(const attention_data& data, call which) {
    library::attention_problem problem;
    check(library::check_attention(data.arguments(which), {which.stream}, true, problem));
    return problem;
}

variant attention_variant(const std::shared_ptr<attention_data>& data, attention_config config) {
    if (const char* reason = why_invalid(config, data->kind)) return {settings_of(config), reason};
    if (config.head_dim < data->dim || config.value_dim < data->value_dim) {
        return {settings_of(config), "tile_dim and tile_value_dim must be at least dim and value_dim"};
    }
    if (config.cluster > 1 && data->is_packed) return {settings_of(config), "packed sequences need a cluster of 1"};
    attention_config deeper = config;
    ++deeper.stages;
    const bool promising = config.tile_k >= 64 && (config.tile_q > 64 || data->has_few_queries()) &&
                           (config.stages == 4 || why_invalid(deeper, data->kind) != nullptr);
    const auto start = [data, config](call which, const library::launchable<library::attention_parameters>& kernel) {
        return library::start_attention(problem_of(*data, which), data->options(which), config, kernel);
    };
    return shipped_variant(settings_of(config), library::attention_kernels(), library::key_for(data->kind, config),
                           promising, start);
}

void describe_attention(plan& to) {
    const auto data = std::make_shared<attention_data>(to, attention_kind_of(to));
    const int64_t larger = library::widens(data->kind) ? std::max(data->dim, data->value_dim) : 0;
    const auto smallest = [&](int64_t dim) { return library::tile_dim_for(int(std::max(dim, larger)), data->kind); };
    for (const int dim : to.values_of("tile_dim", {smallest(data->dim)})) {
        for (const int value_dim : to.values_of("tile_value_dim", {smallest(data->value_dim)})) {
            for (const int tile_q : to.values_of("tile_q", {64, 128, 192})) {
                for (const int tile_k : to.values_of("tile_k", range_of(16, 256, 16))) {
                    attention_config too_deep{dim, value_dim, tile_q, tile_k, 4};
                    while (why_invalid(too_deep, data->kind) == nullptr) ++too_deep.stages;
                    for (const int stages : to.values_of("stages", range_of(2, too_deep.stages))) {
                        for (const int cluster : to.values_of("cluster", {1, 2})) {
                            to.variants.push_back(
                                attention_variant(data, {dim, value_dim, tile_q, tile_k, stages, cluster}));
                        }
                    }
                }
            }
        }
    }
    // The host call may take a kernel for larger dimensions.
    for (const auto& one : library::attention_kernels()) {
        const auto is_it = [all = settings_of(one.key.config)](const variant& listed) {
            return listed.configuration == all;
        };
        if (!one.key.serves(data->kind) || std::any_of(to.variants.begin(), to.variants.end(), is_it)) continue;
        to.variants.push_back(attention_variant(data, one.key.config));
    }
    const auto can_split = [data] { return library::split_slots(problem_of(*data, {})) > 0; };
    to.choose = [=] { return settings_of(library::choose_kernel(problem_of(*data, {}), can_split()).key.config); };
    to.estimate = [=](const settings& all) {
        const auto config = library::config_from<attention_config>(values_in(all));
        return library::best_strategy(problem_of(*data, {}), config, can_split()).cycles;
    };
    to.tuning_line = [data](const settings& all) {
        return tuning_text(library::attention_tuning(), library::tuning_line_of(problem_of(*data, {})), all);
    };
}

}  // namespace

operation_family attention_family() {
    return {"attn",
            "Attention's forward pass",
            {{"batch", "Sequences", "4"},
             {"queries", "In each sequence", "4096", {}, 1, true},
             {"keys", "In each sequence; 0 means as many as queries", "0", {}, 0},
             {"heads", "Of q", "16"},
             {"kv_heads", "Of k and v; 0 means heads", "0", {}, 0},
             {"dim", "The head dimension", "128"},
             {"value_dim", "That of v; 0 means dim", "0", {}, 0},
             {"dtype", "The type of q", "bf16", {"bf16", "fp16", "e4m3"}},
             {"kv_dtype", "The type of k and v", "auto", {"auto", "bf16", "fp16", "e4m3"}},
             {"mask", "Which keys a query sees", "full", {"full", "causal"}},
             {"page_size", "Of a paged cache; 0 means none", "0", {}, 0},
             {"window", "The keys that a query sees up to its own; 0 means all", "0", {}, 0},
             {"sequences", "How they lie in q", "dense", {"dense", "packed"}},
             {"decoding", "More sequences, of one query each, that make a packed, mixed step", "0", {}, 0}},
            setting_names(kernels::attention_tuning()),
            attention_presets(),
            describe_attention};
}

}  // namespace kittens::profiler::detail

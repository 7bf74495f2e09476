// Attention's parameters and configurations.
#include <kittens/kernels/attn/host/cost.cuh>
#include <kittens/kernels/attn/host/prebuilt/candidate.cuh>
#include <tools/profiler/shipped/attention_data.cuh>
#include <tools/profiler/shipped/attention_start.cuh>
#include <tools/profiler/shipped/families.cuh>

namespace kittens::profiler::detail {
namespace {

namespace library = kittens::kernels;

settings settings_of(attention_config config) {
    return {{"tile_dim", config.head_dim}, {"tile_value_dim", config.value_dim},
            {"tile_q", config.tile_q},     {"tile_k", config.tile_k},
            {"stages", config.stages},     {"cluster", config.cluster}};
}
attention_config attention_config_of(const settings& all) {
    return {int(all[0].value), int(all[1].value), int(all[2].value),
            int(all[3].value), int(all[4].value), int(all[5].value)};
}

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

recipe attention_recipe(const std::shared_ptr<attention_data>& data, attention_config config) {
    const attention_kind kind = data->kind;
    const std::string arguments = "<attention_config" + braced(settings_of(config)) + ", attention_kind{" +
                                  source_of(kind.q) + ", " + source_of(kind.kv) + (kind.paged ? ", true" : "") +
                                  "}, plain_attention>";
    const auto start = [=](call which, const loaded_stand_in& loaded) {
        return start_attention(problem_of(*data, which), data->options(which), config, loaded);
    };
    if (kind.paged)
        return recipe_for("kittens/kernels/attn/device/paged.cuh", "paged_attention" + arguments, "", start);
    return recipe_for("kittens/kernels/attn/device/forward.cuh", "attention_forward" + arguments,
                      "kernel::q_tile, kernel::k_tile, kernel::v_tile, kernel::out_relay::tile", start);
}

variant attention_variant(const std::shared_ptr<attention_data>& data, attention_config config) {
    if (const char* reason = why_invalid(config, data->kind)) return {settings_of(config), reason};
    if (config.head_dim < data->dim || config.value_dim < data->value_dim) {
        return {settings_of(config), "tile_dim and tile_value_dim must be at least dim and value_dim"};
    }
    attention_config deeper = config;
    ++deeper.stages;
    const bool promising = config.tile_k >= 64 && (config.tile_q > 64 || data->kind.paged) &&
                           (config.stages == 4 || why_invalid(deeper, data->kind) != nullptr);
    variant made{settings_of(config), "", {}, attention_recipe(data, config), promising};
    for (const library::attention_candidate& one : library::prebuilt_attention()) {
        if (one.kind != data->kind || one.config != config || made.prebuilt) continue;
        made.prebuilt = [data, &one](call which) { return one.start(problem_of(*data, which), data->options(which)); };
        made.searched = true;
    }
    return made;
}

/// The smallest that a kernel can have.
int tile_dim_for(int64_t dim, attention_kind kind) {
    return dim > 64 && dim <= 96 && kind.kv != dtype::e4m3 ? 96 : static_cast<int>(clamp(round_up(dim, 64), 64, 256));
}

void describe_attention(plan& to) {
    const auto data = std::make_shared<attention_data>(to, attention_kind_of(to));
    const bool widens = data->kind.kv != data->kind.q;
    const int64_t larger = widens ? std::max(data->dim, data->value_dim) : 0;
    for (const int dim : to.values_of("tile_dim", {tile_dim_for(std::max(data->dim, larger), data->kind)})) {
        for (const int value_dim :
             to.values_of("tile_value_dim", {tile_dim_for(std::max(data->value_dim, larger), data->kind)})) {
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
    for (const library::attention_candidate& one : library::prebuilt_attention()) {
        const auto is_it = [all = settings_of(one.config)](const variant& listed) {
            return listed.configuration == all;
        };
        if (one.kind != data->kind || std::any_of(to.variants.begin(), to.variants.end(), is_it)) continue;
        to.variants.push_back(attention_variant(data, one.config));
    }
    to.choose = [data] {
        const library::attention_candidate* const chosen = library::choose_candidate(problem_of(*data, {}));
        return chosen == nullptr ? settings{} : settings_of(chosen->config);
    };
    to.estimate = [data](const settings& all) {
        return library::estimated_cycles(attention_config_of(all), problem_of(*data, {}));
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
             {"page_size", "Of a paged cache; 0 means none", "0", {}, 0}},
            {"tile_dim", "tile_value_dim", "tile_q", "tile_k", "stages", "cluster"},
            attention_presets(),
            describe_attention};
}

}  // namespace kittens::profiler::detail

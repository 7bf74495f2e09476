// The GEMM's parameters and configurations.
#include <kittens/kernels/gemm/host/check.cuh>
#include <kittens/kernels/gemm/host/cost.cuh>
#include <kittens/kernels/gemm/host/plan.cuh>
#include <kittens/kernels/gemm/host/start.cuh>
#include <tools/profiler/device/device.cuh>
#include <tools/profiler/host/cublaslt.cuh>
#include <tools/profiler/shipped/families.cuh>
#include <tools/profiler/shipped/gemm_data.cuh>

namespace kittens::profiler::detail {
namespace {

namespace library = kittens::kernels;

// In the order of their enums.
const std::vector<std::string>& summing_names() {
    static const std::vector<std::string> names{"direct", "promoted", "block", "fine", "auto"};
    return names;
}
const std::vector<std::string>& grouping_names() {
    static const std::vector<std::string> names{"batch", "contiguous", "masked", "ragged"};
    return names;
}

template <class Enum>
Enum enum_named(const std::vector<std::string>& names, const std::string& name) {
    return static_cast<Enum>(std::find(names.begin(), names.end(), name) - names.begin());
}

settings settings_of(gemm_config config) { return named_settings(library::gemm_tuning(), config); }

gemm_kind gemm_kind_of(plan& to) {
    const dtype a = dtype_named(to.text("dtype"));
    if (to.text("b_dtype") == "auto") to.values["b_dtype"] = to.text("dtype");
    if (to.text("summing") == "auto") to.values["summing"] = size_of(a) == 1 ? "block" : "direct";
    return {a,
            dtype_named(to.text("b_dtype")),
            dtype_named(to.text("d_dtype")),
            enum_named<gemm_summing>(summing_names(), to.text("summing")),
            to.text("layout")[0] == 't',
            to.text("layout")[1] == 'n'};
}

library::gemm_problem problem_of(const gemm_data& data, call which) {
    library::gemm_problem problem;
    check(library::check_gemm(data.arguments(which), data.options(which), {.summing = data.kind.summing}, problem));
    if (problem.kind == data.kind) return problem;
    throw std::runtime_error(std::string("at this size the arguments read as ") +
                             library::kind_name(problem.kind).text);
}

/// A registered kernel's key if one serves, and otherwise that of the least kernel that would.
library::gemm_key key_for(gemm_config config, gemm_kind kind) {
    const library::gemm_key exact = library::exact_key(config, kind);
    const library::gemm_plan found = library::find_plan(exact);
    return found.entry != nullptr ? found.entry->key : exact;
}

variant gemm_variant(const std::shared_ptr<gemm_data>& data, gemm_config config) {
    const char* reason = why_invalid(config, data->kind);
    if (reason == nullptr) reason = library::why_unsuited(config, data->by);
    if (reason != nullptr) return {settings_of(config), reason};
    const library::gemm_key key = key_for(config, data->kind);
    const auto start = [data, key, config](call which, const library::gemm_launcher& kernel) {
        library::gemm_key planned = key;
        planned.config = config;
        return start_gemm(problem_of(*data, which), planned, kernel);
    };
    const bool promising = data->fills(config) && library::has_promising_stages(config, data->kind);
    return shipped_variant(settings_of(config), library::gemm_kernels(), key, promising, start);
}

/// Adds a tile's variants, up to the first that has too many stages.
void add_tile(plan& to, const std::shared_ptr<gemm_data>& data, gemm_config tile, const std::vector<int>& streams) {
    for (const int split : to.values_of("split", {1, 2, 4, 8})) {
        gemm_config too_deep{tile.tile_m, tile.tile_n, 2, 1, split, tile.swap};
        while (why_invalid(too_deep, data->kind) == nullptr) ++too_deep.stages;
        for (const int stages : to.values_of("stages", range_of(2, too_deep.stages))) {
            for (const int cluster : to.values_of("cluster", {1, 2})) {
                for (const int stream_k : streams) {
                    to.variants.push_back(
                        gemm_variant(data, {tile.tile_m, tile.tile_n, stages, cluster, split, tile.swap, stream_k}));
                }
            }
        }
    }
}

void describe_gemm(plan& to) {
    const auto data =
        std::make_shared<gemm_data>(to, gemm_kind_of(to), enum_named<grouping>(grouping_names(), to.text("grouping")));
    // Flags that named one configuration before there were `swap` and `stream_k` still do.
    const bool is_named = !to.values_of("cluster", {}).empty() && !to.values_of("split", {}).empty();
    const std::vector<int> either = range_of(0, is_named ? 0 : 1);
    for (const int swap : to.values_of("swap", either)) {
        const std::vector<int> heights{64, 128}, widths = range_of(16, 256, 16);
        for (const int tile_m : swap == 0 || is_named ? to.values_of("tile_m", swap == 0 ? heights : widths) : widths) {
            for (const int tile_n :
                 swap == 0 || is_named ? to.values_of("tile_n", swap == 0 ? widths : heights) : heights) {
                add_tile(to, data, {.tile_m = tile_m, .tile_n = tile_n, .swap = swap},
                         to.values_of("stream_k", either));
            }
        }
    }
    to.choose = [data] {
        const library::gemm_plan chosen = library::choose_plan(problem_of(*data, {}));
        return serves(chosen.key, library::exact_key({}, data->kind)) ? settings_of(chosen.key.config) : settings{};
    };
    to.estimate = [data](const settings& all) {
        const auto config = library::config_from<gemm_config>(values_in(all));
        library::gemm_key key = key_for(config, data->kind);
        key.config = config;
        return library::estimated_cycles(key, problem_of(*data, {}));
    };
    to.tuning_line = [data](const settings& all) {
        return tuning_text(library::gemm_tuning(), library::tuning_line_of(problem_of(*data, {})), all);
    };
    if (!data->is_dense() || device::is_simulated()) return;
    to.baseline = [data] { return cublaslt_gemm(data->kind, [data](call which) { return data->arguments(which); }); };
}

}  // namespace

operation_family gemm_family() {
    return {"gemm",
            "d[m, n] = a[m, k] @ b[n, k]^T",
            {{"m", "Rows, of each group", "4096", {}, 1, true},
             {"n", "Columns", "4096", {}, 1, true},
             {"k", "The length of each sum", "4096", {}, 1, true},
             {"dtype", "The type of a", "e4m3", {"e4m3", "e5m2", "bf16", "fp16"}},
             {"b_dtype", "The type of b", "auto", {"auto", "e4m3", "e5m2", "bf16", "fp16"}},
             {"d_dtype", "The type of d", "bf16", {"bf16", "fp16", "fp32"}},
             {"summing", "As in gemm_summing", "auto", summing_names()},
             {"layout", "Whether a and b, as [m, k] and [k, n], are transposed", "nt", {"nt", "nn", "tn", "tt"}},
             {"grouping", "How the groups lie", "batch", grouping_names()},
             {"groups", "How many", "1"}},
            setting_names(library::gemm_tuning()),
            gemm_presets(),
            describe_gemm};
}

}  // namespace kittens::profiler::detail

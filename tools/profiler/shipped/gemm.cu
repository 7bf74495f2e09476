// The GEMM's parameters and configurations.
#include <kittens/kernels/gemm/host/check.cuh>
#include <kittens/kernels/gemm/host/cost.cuh>
#include <kittens/kernels/gemm/host/prebuilt/candidate.cuh>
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

settings settings_of(gemm_config config) {
    return {{"tile_m", config.tile_m},
            {"tile_n", config.tile_n},
            {"stages", config.stages},
            {"cluster", config.cluster},
            {"split", config.split}};
}
gemm_config gemm_config_of(const settings& all) {
    return {int(all[0].value), int(all[1].value), int(all[2].value), int(all[3].value), int(all[4].value)};
}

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
    check(library::check_gemm(data.arguments(which), {which.stream}, false, problem));
    if (problem.kind == data.kind) return problem;
    throw std::runtime_error(std::string("at this size the arguments read as ") +
                             library::kind_name(problem.kind).text);
}

template <dtype Inputs, dtype Result, bool ATransposed>
status start_gemm_as(const library::gemm_problem& problem, gemm_config config, const loaded_stand_in& loaded) {
    constexpr gemm_kind kind{Inputs, Inputs, Result, gemm_summing::direct, ATransposed};
    library::gemm_kernel<gemm_config{}, kind, no_epilogue> object{};
    KITTENS_TRY(library::fill_gemm(object, config, loaded.tiles.of, problem));
    return loaded.kernel.launch(object, problem.where.of(object.work.workers * library::cluster_blocks(config)));
}

/// To TMA's plain loads and stores, types of one size are alike.
template <dtype Result>
status start_gemm_to(const library::gemm_problem& problem, gemm_config config, const loaded_stand_in& loaded) {
    if (size_of(problem.kind.a) == 1) return start_gemm_as<dtype::e4m3, Result, false>(problem, config, loaded);
    return problem.kind.a_transposed ? start_gemm_as<dtype::bf16, Result, true>(problem, config, loaded)
                                     : start_gemm_as<dtype::bf16, Result, false>(problem, config, loaded);
}

recipe gemm_recipe(const std::shared_ptr<gemm_data>& data, gemm_config config) {
    const gemm_kind kind = data->kind;
    const std::string type = "gemm_kernel<gemm_config" + braced(settings_of(config)) + ", gemm_kind{" +
                             source_of(kind.a) + ", " + source_of(kind.b) + ", " + source_of(kind.d) +
                             ", gemm_summing::" + summing_names()[static_cast<int>(kind.summing)] +
                             (kind.a_transposed ? ", true" : ", false") + (kind.b_transposed ? ", true" : ", false") +
                             "}, no_epilogue>";
    const auto start = kind.d == dtype::fp32 ? start_gemm_to<dtype::fp32> : start_gemm_to<dtype::bf16>;
    return recipe_for(
        "kittens/kernels/gemm/device/kernel.cuh", type, "kernel::a_tile, kernel::b_tile, kernel::out_relay::tile",
        [=](call which, const loaded_stand_in& loaded) { return start(problem_of(*data, which), config, loaded); });
}

/// Whether it has the most stages that fit, that leave room for the whole result, or that leave half of the SM free.
bool has_promising_stages(gemm_config config, gemm_kind kind) {
    gemm_config deeper = config;
    ++deeper.stages;
    const auto sends_whole = [&](gemm_config one) { return library::out_cols(one, kind) == library::part_cols(one); };
    const auto takes_half = [&](gemm_config one) {
        return one.tile_m == 64 && 2 * (library::ring_bytes(one, kind) + library::share_bytes(one)) <= max_shared_bytes;
    };
    return why_invalid(deeper, kind) != nullptr || (takes_half(config) && !takes_half(deeper)) ||
           (config.split == 1 && sends_whole(config) && !sends_whole(deeper));
}

variant gemm_variant(const std::shared_ptr<gemm_data>& data, gemm_config config) {
    if (const char* reason = why_invalid(config, data->kind)) return {settings_of(config), reason};
    if (config.cluster > 1 && library::splits_rows(data->by)) {
        return {settings_of(config), "groups that divide the rows need a cluster of 1"};
    }
    variant made{settings_of(config),
                 "",
                 {},
                 gemm_recipe(data, config),
                 data->fills(config) && has_promising_stages(config, data->kind)};
    for (const library::gemm_candidate& one : library::prebuilt_gemms()) {
        if (one.kind != data->kind || one.config != config || one.epilogue != library::epilogue_choice::none) continue;
        made.prebuilt = [data, &one](call which) { return one.start(problem_of(*data, which)); };
        made.searched = true;
    }
    return made;
}

void describe_gemm(plan& to) {
    const auto data =
        std::make_shared<gemm_data>(to, gemm_kind_of(to), enum_named<grouping>(grouping_names(), to.text("grouping")));
    for (const int tile_m : to.values_of("tile_m", {64, 128})) {
        for (const int tile_n : to.values_of("tile_n", range_of(16, 256, 16))) {
            for (const int split : to.values_of("split", {1, 2, 4, 8})) {
                gemm_config too_deep{tile_m, tile_n, 2, 1, split};
                while (why_invalid(too_deep, data->kind) == nullptr) ++too_deep.stages;
                for (const int stages : to.values_of("stages", range_of(2, too_deep.stages))) {
                    for (const int cluster : to.values_of("cluster", {1, 2})) {
                        to.variants.push_back(gemm_variant(data, {tile_m, tile_n, stages, cluster, split}));
                    }
                }
            }
        }
    }
    to.choose = [data] {
        library::gemm_problem problem = problem_of(*data, {});
        const library::gemm_candidate* const chosen = library::choose_candidate(problem);
        return chosen != nullptr && chosen->kind == data->kind ? settings_of(chosen->config) : settings{};
    };
    to.estimate = [data](const settings& all) {
        return library::estimated_cycles(gemm_config_of(all), problem_of(*data, {}));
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
            {"tile_m", "tile_n", "stages", "cluster", "split"},
            gemm_presets(),
            describe_gemm};
}

}  // namespace kittens::profiler::detail

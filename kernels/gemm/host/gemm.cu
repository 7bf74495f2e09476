// The GEMM host call.
#include <kittens/kernels/gemm/host/check.cuh>
#include <kittens/kernels/gemm/host/cost.cuh>
#include <kittens/kernels/gemm/host/prebuilt/candidate.cuh>
#include <kittens/kernels/registry/source.cuh>

namespace kittens {

const kernels::gemm_candidates& kernels::prebuilt_gemms() {
    static const gemm_candidates all = [] {
        gemm_candidates list;
        for (const auto add : {add_block_scaled, add_tensor_scaled, add_sixteen_bit, add_fused}) add(list);
        return list;
    }();
    return all;
}

kernels::tuning_line kernels::tuning_line_of(const gemm_problem& problem) {
    const gemm_kind kind = problem.kind;
    const int layout = (kind.a_transposed ? 2 : 0) + (kind.b_transposed ? 1 : 0);
    return {{int(kind.a), int(kind.b), int(kind.d), int(kind.summing), layout, int(problem.by)},
            {problem.groups, problem.expected_m, problem.n, problem.k}};
}

const kernels::tuning_format& kernels::gemm_tuning() {
    static constexpr const char* summings[] = {"direct", "promoted", "block", "fine"};
    static constexpr const char* layouts[] = {"nt", "nn", "tt", "tn"};
    static constexpr const char* groupings[] = {"batch", "contiguous", "masked", "ragged", "along_k"};
    const auto judge = [](const tuning_line& line) {
        const std::vector<int>& of = line.kind;
        const gemm_kind kind{dtype(of[0]), dtype(of[1]), dtype(of[2]), gemm_summing(of[3]), of[4] >= 2, of[4] % 2 != 0};
        const auto config = config_from<gemm_config>(line.config);
        if (config.cluster > 1 && splits_rows(grouping(of[5])))
            return "groups that divide the rows need a cluster of 1";
        return why_invalid(config, kind);
    };
    static const tuning_format format{"gemm",
                                      {{"a", dtype_names},
                                       {"b", dtype_names},
                                       {"d", dtype_names},
                                       {"summing", summings},
                                       {"layout", layouts},
                                       {"grouping", groupings}},
                                      {{"groups"}, {"m"}, {"n"}, {"k"}},
                                      {{"tile_m"}, {"tile_n"}, {"stages"}, {"cluster"}, {"split"}},
                                      judge,
                                      [](const tuning_line& /*line*/) { return status{}; }};
    return format;
}

namespace {

std::optional<gemm_config> tuned_config(const kernels::gemm_problem& problem) {
    using namespace kernels;
    if (!has_tuning() || !problem.where.fills_gpu || problem.epilogue != epilogue_choice::none) return {};
    const auto values = tuned_values(gemm_tuning(), tuning_line_of(problem));
    return values ? std::optional(config_from<gemm_config>(*values)) : std::nullopt;
}

const kernels::gemm_candidate* cheapest_for(const kernels::gemm_problem& problem) {
    const kernels::gemm_candidate* cheapest = nullptr;
    double least = HUGE_VAL;
    const std::optional<gemm_config> tuned = tuned_config(problem);
    for (const kernels::gemm_candidate& candidate : kernels::prebuilt_gemms()) {
        if (candidate.kind != problem.kind || candidate.epilogue != problem.epilogue) continue;
        const double cycles = kernels::estimated_cycles(candidate.config, problem);
        if (candidate.config == tuned && cycles < HUGE_VAL) return &candidate;
        if (cycles < least) cheapest = &candidate, least = cycles;
    }
    return cheapest;
}

}  // namespace

const kernels::gemm_candidate* kernels::choose_candidate(gemm_problem& problem) {
    const gemm_candidate* const chosen = cheapest_for(problem);
    if (chosen != nullptr || problem.kind.summing != gemm_summing::direct || size_of(problem.kind.a) != 1)
        return chosen;
    problem.kind.summing = gemm_summing::promoted;  // fast_accum only permits the shorter sums
    return cheapest_for(problem);
}

status gemm(const gemm_arguments& arguments, const call_options& options) {
    kernels::gemm_problem problem;
    KITTENS_TRY(kernels::check_gemm(arguments, options, false, problem));
    const kernels::gemm_candidate* const chosen = kernels::choose_candidate(problem);
    if (chosen != nullptr) return chosen->start(problem);
    return {status_code::invalid_argument,
            "arguments: they are %s%s, which is not compiled in; build it with gemm<Config, Kind>",
            kernels::kind_name(problem.kind).text,
            problem.epilogue == kernels::epilogue_choice::none ? "" : ", with an epilogue"};
}

}  // namespace kittens

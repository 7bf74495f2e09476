// The GEMM host calls, and the ways to their plan: the cost model, the tuning file, and a search of all configurations.
#include <kittens/kernels/gemm/four_bit/host/calls.cuh>
#include <kittens/kernels/gemm/host/check.cuh>
#include <kittens/kernels/gemm/host/cost.cuh>
#include <kittens/kernels/gemm/host/plan.cuh>
#include <kittens/kernels/gemm/host/prebuilt/shares.cuh>
#include <kittens/kernels/gemm/host/recent_plans.cuh>
#include <kittens/kernels/gemm/host/start.cuh>

namespace kittens::kernels {
namespace {

/// `fast_accum` only permits the shorter sums, and the library has them for e4m3 alone.
gemm_key key_for(gemm_config config, const gemm_problem& problem) {
    gemm_kind kind = problem.kind;
    if (kind.summing == gemm_summing::direct && (kind.a == dtype::e5m2 || kind.b == dtype::e5m2))
        kind.summing = gemm_summing::promoted;
    return exact_key(config, kind, problem.pair_run > 0, problem.reach());
}

gemm_kind kind_of(const tuning_line& line) {
    const std::vector<int>& of = line.kind;
    return {dtype(of[0]), dtype(of[1]), dtype(of[2]), gemm_summing(of[3]), of[4] >= 2, of[4] % 2 != 0};
}

gemm_plan tuned_plan(const gemm_problem& problem) {
    if (!has_tuning() || !problem.where.fills_gpu || problem.batch_invariant) return {};
    const auto values = tuned_values(gemm_tuning(), tuning_line_of(problem));
    if (!values) return {};
    const auto config = config_from<gemm_config>(*values);
    if (!can_run(config, problem)) return {};
    return find_plan(exact_key(config, problem.kind, problem.pair_run > 0, problem.reach()));
}

/// Keeps the key, with stream-K or without, if that is quicker than `least`.
bool improves(gemm_key key, const gemm_problem& problem, double& least, gemm_key& best) {
    const double before = least;
    for (; key.config.stream_k >= 0; --key.config.stream_k) {
        const double time = estimated_cycles(key, problem);
        if (time < least || (time == least && least < before)) least = time, best = key;
    }
    return least < before;
}

gemm_plan cheapest_plan(const gemm_problem& problem, double& least) {
    const gemm_key wanted = key_for({}, problem);
    gemm_plan plan;
    for (const gemm_registry::entry& one : gemm_kernels()) {
        if (serves(one.key, wanted) && improves(one.key, problem, least, plan.key)) plan.entry = &one;
    }
    return plan;
}

}  // namespace

gemm_registry& gemm_kernels() {
    static gemm_registry all{add_direct_gemms, add_block_gemms, add_other_fp8_gemms, add_paired_gemms};
    return all;
}

gemm_plan find_plan(const gemm_key& wanted) {
    gemm_plan plan;
    for (const gemm_registry::entry& one : gemm_kernels()) {
        gemm_key key = one.key;
        key.config.stream_k &= wanted.config.stream_k;
        if (key.config != wanted.config || !serves(key, wanted)) continue;
        if (plan.entry == nullptr || key.kind.summing < plan.key.kind.summing || key.inputs < plan.key.inputs)
            plan = {&one, key};
    }
    return plan;
}

gemm_plan choose_plan(const gemm_problem& problem) {
    if (const gemm_plan tuned = tuned_plan(problem); tuned.entry != nullptr) return tuned;
    double least = HUGE_VAL;
    return recent_plan({problem, gemm_kernels()}, [&] { return cheapest_plan(problem, least); });
}

bool has_promising_stages(gemm_config config, gemm_kind kind) {
    gemm_config deeper = config;
    ++deeper.stages;
    const auto stages_whole_part = [&](gemm_config one) { return staging_cols(one, kind) >= part_cols(sum_cols(one)); };
    return why_invalid(deeper, kind) != nullptr || (takes_half(config, kind) && !takes_half(deeper, kind)) ||
           (config.split == 1 && stages_whole_part(config) && !stages_whole_part(deeper));
}

std::optional<gemm_key> better_kernel(const gemm_problem& problem) {
    double least = HUGE_VAL;
    cheapest_plan(problem, least);
    least *= 0.99;  // less is within the model's error
    gemm_key best{};
    bool found = false;
    gemm_kind staged = key_for({}, problem).kind;
    staged.d = dtype::bf16;
    for (const int swap : {0, 1}) {
        for (const int height : {64, 128}) {
            for (int cols = 16; cols <= 256; cols += 16) {
                for (const auto [cluster, split] : {position{1, 1}, {2, 1}, {1, 2}, {1, 4}, {1, 8}}) {
                    gemm_key key = key_for(
                        {swap ? cols : height, swap ? height : cols, 2, cluster, split, swap, split == 1}, problem);
                    for (; why_invalid_key(key) == nullptr; ++key.config.stages) {
                        if (has_promising_stages(key.config, staged)) found |= improves(key, problem, least, best);
                    }
                }
            }
        }
    }
    return found ? std::optional(best) : std::nullopt;
}

tuning_line tuning_line_of(const gemm_problem& problem) {
    const gemm_kind kind = problem.kind;
    const int layout = (kind.a_transposed ? 2 : 0) + (kind.b_transposed ? 1 : 0);
    return {{int(kind.a), int(kind.b), int(kind.d), int(kind.summing), layout, int(problem.by)},
            {problem.groups, problem.expected_m, problem.n, problem.k}};
}

const tuning_format& gemm_tuning() {
    static constexpr const char* layouts[] = {"nt", "nn", "tt", "tn"};
    static const tuning_format format{
        .operation = "gemm",
        .kind = {{"a", dtype_names},
                 {"b", dtype_names},
                 {"d", dtype_names},
                 {"summing", summing_names},
                 {"layout", layouts},
                 {"grouping", grouping_names}},
        .shape = {{"groups"}, {"m"}, {"n"}, {"k"}},
        .config = {{"tile_m"}, {"tile_n"}, {"stages"}, {"cluster"}, {"split"}, {"swap", {}, 0}, {"stream_k", {}, 0}},
        .why_invalid =
            [](const tuning_line& line) {
                const auto config = config_from<gemm_config>(line.config);
                const char* const reason = why_invalid(config, kind_of(line));
                return reason != nullptr ? reason : why_unsuited(config, grouping(line.kind[5]));
            },
        .prepare =
            [](const tuning_line& line) {
                const gemm_key key = exact_key(config_from<gemm_config>(line.config), kind_of(line));
                return find_plan(key).entry != nullptr || why_invalid_key(key) != nullptr ? status{}
                                                                                          : gemm_kernels().prepare(key);
            }};
    return format;
}

}  // namespace kittens::kernels

namespace kittens {

status gemm(const gemm_arguments& arguments, const call_options& options) {
    if (arguments.packed_b.given()) return kernels::four_bit_gemm(arguments, options);
    kernels::gemm_problem problem;
    KITTENS_TRY(kernels::check_gemm(arguments, options, {}, problem));
    const kernels::gemm_plan plan = kernels::choose_plan(problem);
    return kernels::start_gemm(problem, plan.key, plan.entry->kernel);
}

status gemm_workspace(const gemm_arguments& arguments, size_t& bytes, const call_options& options) {
    if (arguments.packed_b.given()) return kernels::four_bit_workspace(arguments, bytes, options);
    kernels::gemm_problem problem;
    KITTENS_TRY(kernels::check_gemm(arguments, options, {.has_data = false}, problem));
    const gemm_config config = kernels::choose_plan(problem).key.config;
    const bool streams = config.stream_k != 0 && problem.by == kernels::grouping::batch;
    bytes = streams ? kernels::workspace_for(config, kernels::shares_of(config, problem)) : 0;
    return {};
}

status prepare(const gemm_arguments& arguments, const call_options& options) {
    if (arguments.packed_b.given()) return kernels::prepare_four_bit(arguments, options);
    kernels::gemm_problem problem;
    KITTENS_TRY(kernels::check_gemm(arguments, options, {.has_data = false}, problem));
    const std::optional<kernels::gemm_key> better = kernels::better_kernel(problem);
    return better ? kernels::gemm_kernels().prepare(*better) : status{};
}

}  // namespace kittens

// The host calls for 4-bit weights, and the ways to their plan: the cost model, the tuning file, and a search.
#include <kittens/kernels/gemm/four_bit/device/kernel.cuh>
#include <kittens/kernels/gemm/four_bit/device/pack_kernel.cuh>
#include <kittens/kernels/gemm/four_bit/host/calls.cuh>
#include <kittens/kernels/gemm/four_bit/host/plan.cuh>
#include <kittens/kernels/gemm/four_bit/host/start.cuh>
#include <kittens/kernels/gemm/host/recent_plans.cuh>

namespace kittens::kernels {
namespace {

/// MXFP4 models are trained in BF16, so only the small tiles take it with FP16 too.
constexpr four_bit_key tile_key(int tile_m, int tile_n, int split = 1, int cluster = 1) {
    four_bit_key key{{.tile_m = tile_m, .tile_n = tile_n, .cluster = cluster, .split = split, .stream_k = 1}};
    if (tile_m > 64) key.main_loops -= main_loop_for(dtype::fp16, weight_format::mxfp4);
    return key;
}
/// The largest tiles have registers for only two main loops.
constexpr four_bit_key only_for(dtype a, four_bit_key key) {
    return key.main_loops = main_loop_for(a, weight_format::int4) | main_loop_for(a, weight_format::mxfp4), key;
}
constexpr four_bit_key for_swiglu(four_bit_key key) { return key.paired = true, key; }
constexpr four_bit_key for_fp8(four_bit_key key) { return key.requantizes = true, key; }

template <four_bit_key... Keys>
void add_prebuilt(four_bit_registry& all) {
    (all.add<four_bit_kernel<with_usual_stages(Keys)>>(with_usual_stages(Keys)), ...);
}

/// For decoding. Half of an SM has registers for only one main loop.
template <dtype A>
void add_half_sm(four_bit_registry& all) {
    constexpr four_bit_key key{
        {.step = 128, .stages = 7, .split = 2}, false, false, main_loop_for(A, weight_format::int4)};
    all.add<four_bit_kernel<key>>(key);
}

four_bit_plan tuned_plan(const four_bit_problem& problem) {
    const gemm_problem& shared = problem.gemm;
    if (!has_tuning() || !shared.where.fills_gpu || shared.batch_invariant) return {};
    const auto values = tuned_values(four_bit_tuning(), tuning_line_of(problem));
    if (!values) return {};
    const four_bit_key key = exact_key(config_from<four_bit_config>(*values), problem);
    return estimated_cycles(key, problem) < HUGE_VAL ? find_plan(key) : four_bit_plan{};
}

/// Keeps the key's quickest use, if that is quicker than `least`.
bool improves(four_bit_key key, const four_bit_problem& problem, double& least, four_bit_key& best) {
    const double before = least;
    for_each_use(key.config, [&](four_bit_config use) {
        key.config = use;
        const double cycles = estimated_cycles(key, problem);
        if (cycles < least) least = cycles, best = key;
    });
    return least < before;
}

four_bit_plan cheapest_plan(const four_bit_problem& problem, double& least) {
    four_bit_plan plan;
    for (const four_bit_registry::entry& one : four_bit_kernels()) {
        if (serves(one.key, exact_key({}, problem)) && improves(one.key, problem, least, plan.key)) plan.entry = &one;
    }
    return plan;
}

four_bit_key key_of(const tuning_line& line) {
    return {.config = config_from<four_bit_config>(line.config),
            .main_loops = main_loop_for(dtype(line.kind[0]), weight_format(line.kind[1] + 1))};
}

}  // namespace

four_bit_registry& four_bit_kernels() {
    static four_bit_registry all{
        add_prebuilt<tile_key(16, 128, 4), for_fp8(tile_key(64, 128, 2)), tile_key(128, 128),
                     only_for(dtype::bf16, tile_key(256, 128, 1, 2)), only_for(dtype::fp16, tile_key(256, 128, 1, 2)),
                     for_swiglu(tile_key(16, 256, 2)), for_fp8(for_swiglu(tile_key(64, 256))),
                     only_for(dtype::bf16, for_swiglu(tile_key(128, 256)))>,
        add_half_sm<dtype::bf16>, add_half_sm<dtype::fp16>};
    return all;
}

four_bit_plan find_plan(const four_bit_key& wanted) {
    for (const four_bit_registry::entry& one : four_bit_kernels()) {
        four_bit_key key = one.key;
        key.config.stream_k &= wanted.config.stream_k;
        key.config.split = std::min(key.config.split, wanted.config.split);
        if (key.config == wanted.config && serves(key, wanted)) {
            return {&one, key};
        }
    }
    return {};
}

four_bit_plan choose_plan(const four_bit_problem& problem) {
    if (const four_bit_plan tuned = tuned_plan(problem); tuned.entry != nullptr) return tuned;
    plan_inputs inputs(problem.gemm, four_bit_kernels());
    inputs.format = problem.b.header.format, inputs.block_words = packed_layout::of(problem.b.header).block_words;
    double least = HUGE_VAL;
    return recent_plan(inputs, [&] { return cheapest_plan(problem, least); });
}

std::vector<four_bit_key> promising_keys(const four_bit_key& wanted) {
    std::vector<four_bit_key> keys;
    for (int tile_m = 16; tile_m <= 256; tile_m += 16) {
        for (const int tile_n : {128, 256}) {
            for (int split = 0; split <= 8; ++split) {  // 0 stands for a cluster that shares A
                const four_bit_config config{.tile_m = tile_m,
                                             .tile_n = tile_n,
                                             .cluster = split == 0 ? 2 : 1,
                                             .split = std::max(split, 1),
                                             .stream_k = split <= 1 ? 1 : 0};
                const four_bit_key key =
                    with_usual_stages({config, wanted.paired, wanted.requantizes, wanted.main_loops});
                if (why_invalid_key(key) == nullptr) keys.push_back(key);
            }
        }
    }
    return keys;
}

tuning_line tuning_line_of(const four_bit_problem& problem) {
    const gemm_problem& shared = problem.gemm;
    const packed_header& header = problem.b.header;
    return {{int(shared.kind.a), int(header.format) - 1, int(shared.by)},
            {shared.groups, shared.expected_m, shared.n, shared.k, header.scale_span}};
}

const tuning_format& four_bit_tuning() {
    static constexpr const char* formats[] = {"int4", "mxfp4"};
    static constexpr const char* groupings[] = {"batch", "contiguous", "masked", "ragged"};
    static const tuning_format format{
        .operation = "gemm_4bit",
        .kind = {{"a", dtype_names}, {"format", formats}, {"grouping", groupings}},
        .shape = {{"groups"}, {"m"}, {"n"}, {"k"}, {"scale_span"}},
        .config = {{"tile_m"}, {"tile_n"}, {"step"}, {"stages"}, {"cluster"}, {"split"}, {"stream_k"}},
        .why_invalid =
            [](const tuning_line& line) {
                const char* const reason = why_invalid_key(key_of(line));
                return reason != nullptr ? reason : why_unsuited(as_gemm(key_of(line)).config, grouping(line.kind[2]));
            },
        .prepare =
            [](const tuning_line& line) {
                return find_plan(key_of(line)).entry != nullptr ? status{} : four_bit_kernels().prepare(key_of(line));
            }};
    return format;
}

status four_bit_gemm(const gemm_arguments& arguments, const call_options& options) {
    four_bit_problem problem;
    KITTENS_TRY(check_four_bit(arguments, options, {}, problem));
    const four_bit_plan plan = choose_plan(problem);
    if (plan.entry == nullptr) return refuse_argument("d", "it has more than 2^30 tiles");
    return start_four_bit(problem, plan.key, plan.entry->kernel);
}

status four_bit_workspace(const gemm_arguments& arguments, size_t& bytes, const call_options& options) {
    four_bit_problem problem;
    KITTENS_TRY(check_four_bit(arguments, options, {.has_data = false}, problem));
    const four_bit_key key = choose_plan(problem).key;
    const gemm_config config = as_gemm(key).config;
    const bool streams = config.stream_k != 0 && problem.gemm.by == grouping::batch;
    bytes = streams ? workspace_for(config, shares_of(config, in_steps_of(key.config, problem.gemm))) : 0;
    return {};
}

status prepare_four_bit(const gemm_arguments& arguments, const call_options& options) {
    four_bit_problem problem;
    KITTENS_TRY(check_four_bit(arguments, options, {.has_data = false}, problem));
    double least = HUGE_VAL;
    cheapest_plan(problem, least);
    least *= 0.97;  // less is within the model's error
    four_bit_key best;
    bool found = false;
    for (const four_bit_key& key : promising_keys(exact_key({}, problem))) {
        found |= improves(key, problem, least, best);
    }
    return found ? four_bit_kernels().prepare(best) : status{};
}

}  // namespace kittens::kernels

namespace kittens {

status packed_weights_bytes(const pack_arguments& arguments, size_t& bytes) {
    kernels::pack_problem problem;
    KITTENS_TRY(kernels::check_pack(arguments, {.has_data = false}, problem));
    bytes = 4 * kernels::packed_words(problem.header);
    return {};
}

status pack_weights(const pack_arguments& arguments, packed_weights& packed, const call_options& options) {
    using namespace kernels;
    placement where;
    pack_problem problem;
    KITTENS_TRY(place(options, where));
    KITTENS_TRY(check_pack(arguments, {}, problem));
    const packed_header& header = problem.header;
    KITTENS_TRY(check_packed_memory("packed", packed, header));
    KITTENS_TRY(launch(pack_kernel{header, typed<const uint8_t>(problem.codes), typed<const uint8_t>(problem.zero),
                                   typed<const void>(problem.scale), static_cast<uint32_t*>(packed.data)},
                       where.of(where.sms)));
    packed.header = header;
    return {};
}

}  // namespace kittens

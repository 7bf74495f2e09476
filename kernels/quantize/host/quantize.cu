// The quantisation host call.
#include <kittens/kernels/quantize/device/kernel.cuh>
#include <kittens/kernels/quantize/host/plan.cuh>
#include <kittens/kernels/quantize/host/start.cuh>

namespace kittens {
namespace kernels {
namespace {

constexpr quantize_key usual_key(dtype x, dtype q) { return {x, q, {.warpgroups = x == dtype::fp32 ? 2 : 3}}; }

template <dtype Q>
void add_prebuilt(quantize_registry& all) {
    all.add<quantize_kernel<usual_key(dtype::bf16, Q)>>(usual_key(dtype::bf16, Q));
    all.add<quantize_kernel<usual_key(dtype::fp16, Q)>>(usual_key(dtype::fp16, Q));
    all.add<quantize_kernel<usual_key(dtype::fp32, Q)>>(usual_key(dtype::fp32, Q));
}

quantize_key key_of(const tuning_line& line) {
    return {dtype(line.kind[0]), dtype(line.kind[1]), config_from<quantize_config>(line.config)};
}

}  // namespace

quantize_registry& quantize_kernels() {
    static quantize_registry all{add_prebuilt<dtype::e4m3>, add_prebuilt<dtype::e5m2>};
    return all;
}

const tuning_format& quantize_tuning() {
    static const tuning_format format{
        .operation = "quantize",
        .kind = {{"x", dtype_names}, {"q", dtype_names}, {"block_rows"}, {"block_cols"}},
        .shape = {{"groups"}, {"rows"}, {"cols"}},
        .config = {{"warpgroups"}},
        .why_invalid = [](const tuning_line& line) { return why_invalid_quantize(key_of(line)); },
        .prepare = [](const tuning_line& line) { return quantize_kernels().prepare(key_of(line)); }};
    return format;
}

tuning_line tuning_line_of(const quantize_problem& problem) {
    const int64_t* const extents = problem.x.extents;
    return {{int(problem.x_type), int(problem.q_type), problem.block_rows, problem.block_cols},
            {int(extents[0]), int(extents[1]), int(extents[2])}};
}

const quantize_registry::entry& choose_kernel(const quantize_problem& problem) {
    const quantize_key usual = usual_key(problem.x_type, problem.q_type);
    if (has_tuning() && problem.where.fills_gpu) {
        if (const auto tuned = tuned_values(quantize_tuning(), tuning_line_of(problem))) {
            const auto* const found = quantize_kernels().find({usual.x, usual.q, config_from<quantize_config>(*tuned)});
            if (found != nullptr) return *found;
        }
    }
    return *quantize_kernels().find(usual);
}

}  // namespace kernels

status quantize(const quantize_arguments& arguments, const call_options& options) {
    kernels::quantize_problem problem;
    KITTENS_TRY(kernels::check_quantize(arguments, options, problem));
    return kernels::start_quantize(problem, kernels::choose_kernel(problem).kernel);
}

}  // namespace kittens

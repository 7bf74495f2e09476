// The attention host call.
#include <kernels/attn/choice.cuh>
#include <kernels/attn/launch.cuh>
#include <kernels/common/prebuilt.cuh>

namespace kittens {

namespace {

template <class T>
status run_as(const attention_arguments& arguments, const call_options& options) {
    detail::attention_problem<T> problem;
    KITTENS_TRY(detail::check_attention(arguments, options, problem));
    return detail::run_cheapest<detail::prebuilt_attention>(
        [&](attention_config config) { return detail::estimated_cycles(config, problem.shape, problem.where.sms); },
        [&]<attention_config Config>() { return detail::launch_attention<Config>(problem); });
}

}  // namespace

status attention(const attention_arguments& arguments, const call_options& options) {
    if (arguments.q.type == dtype::bf16) return run_as<bf16>(arguments, options);
    if (arguments.q.type == dtype::fp16) return run_as<fp16>(arguments, options);
    return {status_code::invalid_argument, "q: the type is %s; it must be bf16 or fp16",
            detail::name_of(arguments.q.type)};
}

}  // namespace kittens

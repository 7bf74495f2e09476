// The quantisation host call.
#include <kittens/kernels/quantize/launch.cuh>

namespace kittens {

namespace {

template <class X, class Q>
status run_as(const quantize_arguments& arguments, const call_options& options) {
    detail::quantize_problem<X, Q> problem;
    KITTENS_TRY(detail::check_quantize(arguments, options, problem));
    return detail::launch_quantize<detail::quantize_kernel<X, Q>>(problem);
}

template <class X>
status run_from(const quantize_arguments& arguments, const call_options& options) {
    if (arguments.q.type == dtype::e4m3) return run_as<X, e4m3>(arguments, options);
    if (arguments.q.type == dtype::e5m2) return run_as<X, e5m2>(arguments, options);
    return {status_code::invalid_argument, "q: the type is %s; it must be e4m3 or e5m2",
            detail::name_of(arguments.q.type)};
}

}  // namespace

status quantize(const quantize_arguments& arguments, const call_options& options) {
    if (arguments.x.type == dtype::bf16) return run_from<bf16>(arguments, options);
    if (arguments.x.type == dtype::fp16) return run_from<fp16>(arguments, options);
    if (arguments.x.type == dtype::fp32) return run_from<float>(arguments, options);
    return {status_code::invalid_argument, "x: the type is %s; it must be bf16, fp16 or fp32",
            detail::name_of(arguments.x.type)};
}

}  // namespace kittens

// The host call that appends to a cache.
#include <kittens/kernels/append/device/kernel.cuh>
#include <kittens/kernels/append/host/check.cuh>

namespace kittens {

status append_to_cache(const append_arguments& arguments, const call_options& options) {
    using namespace kernels;
    placement where;
    append_parameters given{};
    KITTENS_TRY(place(options, where));
    KITTENS_TRY(append_checker(arguments, given).check());
    const int pieces = given.tensors[0].pieces + given.tensors[1].pieces + given.tensors[2].pieces;
    if (given.tokens == 0 || pieces == 0) return {};

    const int all_warps = where.sms * append_kernel<bf16>::team::consumer_warps;
    given.warps_per_token = divisor(clamp(all_warps / given.tokens, 1, ceil_div(pieces, 32)));
    given.fills_gpu = where.fills_gpu;
    const launch_options grid = where.of(std::min(where.sms, given.tokens * given.warps_per_token.value()));
    return arguments.k.type == dtype::bf16 ? launch(append_kernel<bf16>{given}, grid)
                                           : launch(append_kernel<fp16>{given}, grid);
}

}  // namespace kittens

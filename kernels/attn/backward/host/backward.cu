// The backward pass's host calls, and its kernels for BF16.
#include <kittens/kernels/attn/backward/host/prebuilt.cuh>

namespace kittens {

status attention_backward_workspace(const attention_arguments& forward, const attention_gradients& gradients,
                                    size_t& bytes, const call_options& options) {
    kernels::backward_problem problem;
    KITTENS_TRY(kernels::check_backward(forward, gradients, options, false, problem));
    bytes = kernels::backward_scratch(problem, nullptr).layout.bytes();
    return {};
}

status attention_backward(const attention_arguments& forward, const attention_gradients& gradients,
                          const call_options& options) {
    kernels::backward_problem problem;
    KITTENS_TRY(kernels::check_backward(forward, gradients, options, true, problem));
    return problem.kind.q == dtype::fp16 ? kernels::start_prebuilt_backward<fp16>(problem, options)
                                         : kernels::start_prebuilt_backward<bf16>(problem, options);
}

}  // namespace kittens

// The backward kernels for FP16.
#include <kittens/kernels/attn/backward/prebuilt.cuh>

namespace kittens::detail {

template status start_prebuilt_backward<fp16>(const backward_problem&, const call_options&);

}  // namespace kittens::detail

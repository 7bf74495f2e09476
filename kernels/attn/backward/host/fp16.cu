// The backward kernels for FP16.
#include <kittens/kernels/attn/backward/host/prebuilt.cuh>

namespace kittens::kernels {

template status start_prebuilt_backward<fp16>(const backward_problem&, const call_options&);

}  // namespace kittens::kernels

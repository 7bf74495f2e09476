// What came after the first release of attention's backward pass.
#include <kittens/kernels/attn/backward.cuh>

namespace api::gradients {

using namespace kittens;

status through_the_lse(const attention_arguments& forward, tensor t, const call_options& options) {
    const merge_attention_backward_arguments merge{
        .o_parts = t, .lse_parts = t, .dout = t, .dout_parts = t, .dlse_parts = t, .dlse = t};
    KITTENS_TRY(merge_attention_backward(merge, options));
    return attention_backward(forward, {.dout = t, .dq = t, .dk = t, .dv = t, .dlse = t}, options);
}

}  // namespace api::gradients

// An inference engine's step: one plan for all the layers, and bits that do not depend on the batch.
#include <kittens/kernels/c/kittens.h>
#include <kittens/kernels/attn/attention.cuh>

namespace api::attention_serving {

using namespace kittens;

status step(attention_arguments arguments, const call_options& options, int layers) {
    arguments.batch_invariant = true;
    KITTENS_TRY(prepare(arguments, options));
    for (int layer = 0; layer < layers; ++layer) {
        arguments.reuse_plan = layer > 0;
        KITTENS_TRY(attention(arguments, options));
    }
    return {};
}

int step_in_c(kittens_attention_arguments c) {
    c.batch_invariant = c.reuse_plan = 1;
    return kittens_attention_prepare(&c);
}

}  // namespace api::attention_serving

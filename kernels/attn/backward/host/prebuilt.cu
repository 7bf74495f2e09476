// The backward kernels that are built into the library.
#include <kittens/kernels/attn/backward/device/kernel.cuh>
#include <kittens/kernels/attn/backward/host/plan.cuh>

namespace kittens::kernels {
namespace {

template <dtype Type, bool ChangesScores, attention_backward_config... Configs>
void add(backward_registry& all) {
    (all.add<attention_backward_kernel<backward_key_of(Type, ChangesScores, Configs)>>(
         backward_key_of(Type, ChangesScores, Configs)),
     ...);
}

template <dtype Type>
void add_type(backward_registry& all) {
    using config = attention_backward_config;
    add<Type, false, config{64}, config{128}, config{192, 128}, config{256}>(all);
    add<Type, true, config{64}, config{128}, config{256}>(all);
}

}  // namespace

void add_prebuilt_backward(backward_registry& all) { add_type<dtype::bf16>(all), add_type<dtype::fp16>(all); }

}  // namespace kittens::kernels

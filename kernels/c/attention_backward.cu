// The C functions of attention's backward pass.
#include <kittens/kernels/attn/backward.cuh>
#include <kittens/kernels/c/attention.cuh>

namespace kittens::kernels {

template <>
size_t first_size<kittens_attention_backward_arguments>() {
    return 536;
}

/// Runs `call(forward, gradients)`.
template <class Call>
static status with_gradients(const kittens_attention_backward_arguments& c, Call&& call) {
    kittens_attention_arguments forward{};
    KITTENS_TRY(read_struct("forward", c.forward, forward));
    return call(from_c(forward), attention_gradients{from_c(c.dout), from_c(c.dq), from_c(c.dk), from_c(c.dv),
                                                     from_c(c.dsinks), c.deterministic != 0});
}

static status start_c_backward(const kittens_attention_backward_arguments& c, const call_options& options) {
    return with_gradients(c, [&](const auto&... both) { return attention_backward(both..., options); });
}

}  // namespace kittens::kernels

KITTENS_LAUNCHING_CALL(kittens_attention_backward, kittens_attention_backward_arguments,
                       kittens::kernels::start_c_backward)

int kittens_attention_backward_workspace(const kittens_attention_backward_arguments* arguments, size_t* bytes) {
    using namespace kittens;
    return kernels::query_with(arguments, bytes, [](const auto& c, size_t& needed, const call_options& options) {
        return kernels::with_gradients(
            c, [&](const auto&... both) { return attention_backward_workspace(both..., needed, options); });
    });
}

// The C functions of attention's backward pass.
#include <kittens/kernels/attn/backward.cuh>
#include <kittens/kernels/c/attention.cuh>

namespace kittens::kernels {

template <>
size_t first_size<kittens_attention_backward_arguments>() {
    return 536;
}

template <>
size_t first_size<kittens_merge_attention_backward_arguments>() {
    return 600;
}

/// Runs `call(forward, gradients)`.
template <class Call>
static status with_gradients(const kittens_attention_backward_arguments& c, Call&& call) {
    kittens_attention_arguments forward{};
    KITTENS_TRY(read_struct("forward", c.forward, forward));
    return call(from_c(forward), attention_gradients{from_c(c.dout), from_c(c.dq), from_c(c.dk), from_c(c.dv),
                                                     from_c(c.dsinks), c.deterministic != 0, from_c(c.dlse)});
}

static status start_c_backward(const kittens_attention_backward_arguments& c, const call_options& options) {
    return with_gradients(c, [&](const auto&... both) { return attention_backward(both..., options); });
}

static status start_c_merge_backward(const kittens_merge_attention_backward_arguments& c, const call_options& options) {
    return merge_attention_backward({from_c(c.o_parts), from_c(c.lse_parts), from_c(c.dout), from_c(c.dout_parts),
                                     from_c(c.dlse_parts), from_c(c.dlse)},
                                    options);
}

}  // namespace kittens::kernels

KITTENS_LAUNCHING_CALL(kittens_merge_attention_backward, kittens_merge_attention_backward_arguments,
                       kittens::kernels::start_c_merge_backward)
KITTENS_LAUNCHING_CALL(kittens_attention_backward, kittens_attention_backward_arguments,
                       kittens::kernels::start_c_backward)

int kittens_attention_backward_workspace(const kittens_attention_backward_arguments* arguments, size_t* bytes) {
    using namespace kittens;
    return kernels::query_with(arguments, bytes, [](const auto& c, size_t& needed, const call_options& options) {
        return kernels::with_gradients(
            c, [&](const auto&... both) { return attention_backward_workspace(both..., needed, options); });
    });
}

int kittens_attention_backward_prepare(const kittens_attention_backward_arguments* arguments) {
    using namespace kittens;
    return kernels::call_with(arguments, [](const auto& c, const call_options& options) {
        return kernels::with_gradients(c, [&](const auto&... both) { return prepare(both..., options); });
    });
}

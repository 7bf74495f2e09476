// The C functions of attention's forward pass.
#include <kittens/kernels/c/attention.cuh>

namespace kittens::kernels {

template <>
size_t first_size<kittens_merge_attention_arguments>() {
    return 408;
}

static status start_c_attention(const kittens_attention_arguments& c, const call_options& options) {
    return attention(from_c(c), options);
}

static status start_c_merge(const kittens_merge_attention_arguments& c, const call_options& options) {
    return merge_attention({from_c(c.o_parts), from_c(c.lse_parts), from_c(c.o), from_c(c.lse)}, options);
}

}  // namespace kittens::kernels

KITTENS_LAUNCHING_CALL(kittens_attention, kittens_attention_arguments, kittens::kernels::start_c_attention)
KITTENS_LAUNCHING_CALL(kittens_merge_attention, kittens_merge_attention_arguments, kittens::kernels::start_c_merge)

int kittens_attention_workspace(const kittens_attention_arguments* arguments, size_t* bytes) {
    return kittens::kernels::query_with(arguments, bytes, [](const auto& c, size_t& needed, const auto& options) {
        return kittens::attention_workspace(kittens::kernels::from_c(c), needed, options);
    });
}

int kittens_attention_prepare(const kittens_attention_arguments* arguments) {
    return kittens::kernels::call_with(arguments, [](const auto& c, const auto& options) {
        return kittens::prepare(kittens::kernels::from_c(c), options);
    });
}

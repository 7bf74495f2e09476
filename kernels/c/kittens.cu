// The C interface, over the C++ host calls.
#include <kernels/c/kittens.h>
#include <kernels/attn/attention.cuh>
#include <kernels/gemm/gemm.cuh>
#include <kernels/quantize/quantize.cuh>
#include <kittens/base/math.cuh>
#include <kittens/host/launch.cuh>

namespace kittens {
namespace {

static_assert(KITTENS_KERNEL_FAULT == static_cast<int>(status_code::kernel_fault) &&
              KITTENS_INT32 == static_cast<int>(dtype::int32) &&
              KITTENS_SWIGLU == static_cast<int>(activation::swiglu));

thread_local status last_result;

int remember(const status& result) {
    last_result = result;
    return static_cast<int>(result.code());
}

tensor from_c(const kittens_tensor& given) {
    tensor result;
    result.data = given.data;
    result.type = static_cast<dtype>(given.type);
    result.rank = given.rank;
    memcpy(result.extents, given.extents, sizeof(result.extents));
    memcpy(result.strides, given.strides, sizeof(result.strides));
    return result;
}

template <class Arguments, class Call>
int call_with(const Arguments* given, Call&& call) {
    if (given == nullptr) return remember({status_code::invalid_argument, "arguments: the pointer is null"});
    if (given->size != sizeof(Arguments)) {
        return remember({status_code::invalid_argument, "size: it is %zu; it must be the struct's sizeof, %zu",
                         given->size, sizeof(Arguments)});
    }
    const auto max_sms = static_cast<int>(clamp(given->max_sms, INT32_MIN, INT32_MAX));
    return remember(call(*given, call_options{static_cast<cudaStream_t>(given->stream), max_sms}));
}

}  // namespace
}  // namespace kittens

using kittens::from_c;

int kittens_gemm(const kittens_gemm_arguments* arguments) {
    return kittens::call_with(arguments, [](const kittens_gemm_arguments& c, const kittens::call_options& options) {
        const kittens::gemm_groups groups{from_c(c.m_indices), from_c(c.masked_m), from_c(c.offsets),
                                          from_c(c.k_offsets), c.expected_m};
        return kittens::gemm({.a = from_c(c.a),
                              .b = from_c(c.b),
                              .d = from_c(c.d),
                              .a_scale = from_c(c.a_scale),
                              .b_scale = from_c(c.b_scale),
                              .fast_accum = c.fast_accum != 0,
                              .accumulate = c.accumulate != 0,
                              .groups = groups,
                              .bias = from_c(c.bias),
                              .activation = static_cast<kittens::activation>(c.activation),
                              .residual = from_c(c.residual),
                              .d_scale = from_c(c.d_scale)},
                             options);
    });
}

int kittens_quantize(const kittens_quantize_arguments* arguments) {
    return kittens::call_with(arguments, [](const kittens_quantize_arguments& c, const kittens::call_options& options) {
        return kittens::quantize({from_c(c.x), from_c(c.q), from_c(c.scale), c.block_rows, c.block_cols}, options);
    });
}

int kittens_attention(const kittens_attention_arguments* arguments) {
    return kittens::call_with(
        arguments, [](const kittens_attention_arguments& c, const kittens::call_options& options) {
            const auto scale = c.scale == 0 ? std::nullopt : std::optional(c.scale);
            return kittens::attention(
                {from_c(c.q), from_c(c.k), from_c(c.v), from_c(c.o), from_c(c.lse), c.causal != 0, scale}, options);
        });
}

int kittens_synchronize(void* stream) {
    return kittens::remember(kittens::synchronize(static_cast<cudaStream_t>(stream)));
}

const char* kittens_last_error(void) { return kittens::last_result.message(); }

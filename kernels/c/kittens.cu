// The C interface, over the C++ host calls.
#include <kittens/kernels/c/kittens.h>
#include <kittens/base/math.cuh>
#include <kittens/host/launch.cuh>
#include <kittens/kernels/attn/attention.cuh>
#include <kittens/kernels/attn/backward.cuh>
#include <kittens/kernels/c/growth.cuh>
#include <kittens/kernels/gemm/gemm.cuh>
#include <kittens/kernels/quantize/quantize.cuh>
#include <kittens/kernels/tuning/tuning.cuh>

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

template <class T>
std::optional<T> value_if(bool given, T value) {
    return given ? std::optional(value) : std::nullopt;
}

attention_arguments from_c(const kittens_attention_arguments& c) {
    return {
        .q = from_c(c.q),
        .k = from_c(c.k),
        .v = from_c(c.v),
        .o = from_c(c.o),
        .lse = from_c(c.lse),
        .causal = c.causal != 0,
        .scale = value_if(c.scale != 0, c.scale),
        .window = {value_if(c.has_window_left != 0, c.window_left), value_if(c.has_window_right != 0, c.window_right)},
        .softcap = value_if(c.softcap != 0, c.softcap),
        .alibi_slopes = from_c(c.alibi_slopes),
        .sinks = from_c(c.sinks),
        .cu_seqlens_q = from_c(c.cu_seqlens_q),
        .cu_seqlens_k = from_c(c.cu_seqlens_k),
        .page_table = from_c(c.page_table),
        .seq_lens = from_c(c.seq_lens),
        .q_descale = from_c(c.q_descale),
        .k_descale = from_c(c.k_descale),
        .v_descale = from_c(c.v_descale)};
}

/// Each struct's size in its first release. These never change.
constexpr size_t first_size(const kittens_gemm_arguments& /*c*/) { return 1192; }
constexpr size_t first_size(const kittens_quantize_arguments& /*c*/) { return 320; }
constexpr size_t first_size(const kittens_attention_arguments& /*c*/) { return 1416; }
constexpr size_t first_size(const kittens_attention_backward_arguments& /*c*/) { return 536; }
constexpr size_t first_size(const kittens_merge_attention_arguments& /*c*/) { return 408; }

template <class Arguments>
status read_struct(const char* name, const Arguments* given, Arguments& c) {
    KITTENS_TRY(detail::read_c_struct(name, given, first_size(c), c));
    if constexpr (requires { c.reserved; }) {
        if (c.reserved != 0) return {status_code::invalid_argument, "reserved: it is %d; it must be 0", c.reserved};
    }
    return {};
}

template <class Arguments, class Call>
int call_with(const Arguments* given, Call&& call) {
    Arguments c{};
    if (const status read = read_struct("arguments", given, c); !read.ok()) return remember(read);
    const auto max_sms = static_cast<int>(clamp(c.max_sms, INT32_MIN, INT32_MAX));
    call_options options{static_cast<cudaStream_t>(c.stream), max_sms};
    if constexpr (requires { c.workspace; })
        options.workspace = c.workspace, options.workspace_bytes = c.workspace_bytes;
    return remember(call(c, options));
}

template <class Call>
int call_backward(const kittens_attention_backward_arguments* given, Call&& call) {
    return call_with(given, [&](const kittens_attention_backward_arguments& c, const call_options& options) -> status {
        kittens_attention_arguments forward{};
        KITTENS_TRY(read_struct("forward", c.forward, forward));
        const attention_gradients gradients{from_c(c.dout), from_c(c.dq),     from_c(c.dk),
                                            from_c(c.dv),   from_c(c.dsinks), c.deterministic != 0};
        return call(from_c(forward), gradients, options);
    });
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

int kittens_attention_workspace(const kittens_attention_arguments* arguments, size_t* bytes) {
    if (bytes == nullptr)
        return kittens::remember({kittens::status_code::invalid_argument, "bytes: the pointer is null"});
    return kittens::call_with(arguments,
                              [&](const kittens_attention_arguments& c, const kittens::call_options& options) {
                                  return kittens::attention_workspace(from_c(c), *bytes, options);
                              });
}

int kittens_attention(const kittens_attention_arguments* arguments) {
    return kittens::call_with(arguments,
                              [](const kittens_attention_arguments& c, const kittens::call_options& options) {
                                  return kittens::attention(from_c(c), options);
                              });
}

int kittens_attention_backward_workspace(const kittens_attention_backward_arguments* arguments, size_t* bytes) {
    if (bytes == nullptr)
        return kittens::remember({kittens::status_code::invalid_argument, "bytes: the pointer is null"});
    return kittens::call_backward(arguments, [&](const auto& forward, const auto& gradients, const auto& options) {
        return kittens::attention_backward_workspace(forward, gradients, *bytes, options);
    });
}

int kittens_attention_backward(const kittens_attention_backward_arguments* arguments) {
    return kittens::call_backward(arguments, [](const auto&... all) { return kittens::attention_backward(all...); });
}

int kittens_merge_attention(const kittens_merge_attention_arguments* arguments) {
    return kittens::call_with(arguments, [](const kittens_merge_attention_arguments& c,
                                            const kittens::call_options& options) {
        return kittens::merge_attention({from_c(c.o_parts), from_c(c.lse_parts), from_c(c.o), from_c(c.lse)}, options);
    });
}

int kittens_load_tuning(const char* path) { return kittens::remember(kittens::load_tuning(path)); }

int kittens_synchronize(void* stream) {
    return kittens::remember(kittens::synchronize(static_cast<cudaStream_t>(stream)));
}

const char* kittens_last_error(void) { return kittens::last_result.message(); }

// The C interface.
#include <kernels/c/kittens.h>
#include <tests/kernels/attention_call.cuh>
#include <tests/kernels/gemm_call.cuh>
#include <tests/kernels/streams.cuh>

#include <thread>

namespace kittens::test {
namespace {

using CInterface = device_test;

kittens_tensor to_c(const device_tensor& source) {
    const tensor& view = source.view();
    kittens_tensor result{view.data, static_cast<int32_t>(view.type), view.rank, {}, {}};
    std::copy_n(view.extents, view.rank, result.extents);
    std::copy_n(view.strides, view.rank, result.strides);
    return result;
}

kittens_gemm_arguments to_c(const gemm_call& call) {
    kittens_gemm_arguments result{};
    result.size = sizeof(result);
    result.a = to_c(call.a);
    result.b = to_c(call.b);
    result.d = to_c(call.d);
    result.a_scale = to_c(call.a_scale);
    result.b_scale = to_c(call.b_scale);
    return result;
}

kittens_attention_arguments to_c(const attention_call& call) {
    kittens_attention_arguments result{};
    result.size = sizeof(result);
    result.q = to_c(call.q);
    result.k = to_c(call.k);
    result.v = to_c(call.v);
    result.o = to_c(call.o);
    result.lse = to_c(call.lse);
    result.causal = call.host.size.causal ? 1 : 0;
    result.scale = call.host.scale.value_or(0);
    return result;
}

status from_c(int code) { return {static_cast<status_code>(code), "%s", kittens_last_error()}; }

TEST_F(CInterface, RunsAGemmOnAStream) {
    const own_stream stream;
    const gemm_call call(integer_inputs({130, 200, 272}));
    kittens_gemm_arguments arguments = to_c(call);
    arguments.stream = stream.get();
    arguments.max_sms = int64_t{1} << 40;
    ASSERT_TRUE(succeeded(from_c(kittens_gemm(&arguments))));
    ASSERT_EQ(kittens_synchronize(stream.get()), KITTENS_OK);
    EXPECT_TRUE(call.is_right());
}

TEST_F(CInterface, Quantises) {
    const host_tensor values = normal_tensor(dtype::bf16, {130, 200}, 1);
    const scaled_matrix wanted = quantised(values, dtype::e4m3, 1);
    const device_tensor x(values), q(dtype::e4m3, values.extents), scale(dtype::fp32, wanted.scales.extents);
    const kittens_quantize_arguments arguments{sizeof(arguments), nullptr, 0, to_c(x), to_c(q), to_c(scale), 1, 128};
    ASSERT_TRUE(completed(from_c(kittens_quantize(&arguments))));
    EXPECT_TRUE(q.download().values == wanted.data.values);
    EXPECT_TRUE(scale.download().values == wanted.scales.values);
}

TEST_F(CInterface, RunsAttentionWithAndWithoutItsOptions) {
    for (const bool with_options : {false, true}) {
        attention_inputs inputs = normal_inputs({.queries = 70, .keys = 140, .heads = 2, .causal = with_options});
        if (with_options) inputs.scale = 0.2f;
        const attention_call call(inputs);
        const kittens_attention_arguments arguments = to_c(call);
        EXPECT_TRUE(call.ends_right(from_c(kittens_attention(&arguments))));
    }
}

TEST_F(CInterface, RefusesANullPointerAWrongSizeAndANegativeLimit) {
    gemm_call call(integer_inputs({8, 16, 128}));
    EXPECT_TRUE(refused(from_c(kittens_gemm(nullptr)), "arguments: the pointer is null"));
    EXPECT_TRUE(refused(from_c(kittens_attention(nullptr)), "arguments: the pointer is null"));
    kittens_gemm_arguments arguments = to_c(call);
    arguments.size = 0;
    EXPECT_TRUE(call.was_refused(from_c(kittens_gemm(&arguments)), "size: it is 0"));
    arguments = to_c(call);
    arguments.max_sms = -(int64_t{1} << 32);  // 0, if it were cut to an int
    EXPECT_TRUE(call.was_refused(from_c(kittens_gemm(&arguments)), "max_sms: "));
}

TEST_F(CInterface, KeepsTheLastMessageOfEachThread) {
    ASSERT_EQ(kittens_gemm(nullptr), KITTENS_INVALID_ARGUMENT);
    std::thread([] { EXPECT_STREQ(kittens_last_error(), ""); }).join();
    EXPECT_STRNE(kittens_last_error(), "");
    ASSERT_EQ(kittens_synchronize(nullptr), KITTENS_OK);
    EXPECT_STREQ(kittens_last_error(), "");
}

}  // namespace
}  // namespace kittens::test
